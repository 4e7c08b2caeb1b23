"""Prints Extra-P's predictions as JSON: predict.py EXPORT VALUE..."""

import json
import sys
import warnings

import numpy
from extrap.fileio.file_reader.json_file_reader import JsonFileReader
from extrap.modelers.model_generator import ModelGenerator


def predictions(export: str, values: list[float], falling: bool) -> dict[str, float]:
    experiment = JsonFileReader().read_experiment(export)
    generator = ModelGenerator(experiment)
    search = getattr(generator.modeler, "single_parameter_modeler", generator.modeler)
    search.allow_negative_exponents = falling
    generator.model_all()
    at = numpy.array(values)[:, None] if len(values) > 1 else values[0]
    return {
        path.name.split("->")[-1]: float(numpy.ravel(model.hypothesis.function.evaluate(at))[0])
        for (path, metric), model in generator.models.items()
        if metric.name == "time"
    }


def main() -> None:
    warnings.simplefilter("ignore")
    export, values = sys.argv[1], [float(value) for value in sys.argv[2:]]
    print(json.dumps([predictions(export, values, falling) for falling in (False, True)]))


if __name__ == "__main__":
    main()
