"""Runs `measured.py` under pat and py-spy, and prints rows of the table. `run` prepares its folder."""

import json
import statistics
import subprocess
import sys
from collections import Counter
from pathlib import Path

MEASURED = [sys.executable, "-B", str(Path(__file__).with_name("measured.py"))]
PAT_RUN = "PAT_RT_EXPDIR_NAME=experiment pat_run"
DEPTHS = [5, 20, 50]


def output(prefix: str, *command: str) -> str:
    done = subprocess.run(
        ["env", *prefix.split(), *command], capture_output=True, text=True, check=False
    )
    if done.returncode != 0:
        sys.exit(done.stderr)
    return done.stdout


def by_pat() -> tuple[dict[str, float], Counter[str]]:
    """The program's own seconds, and the samples of each function with its callees."""
    seconds = json.loads(output(PAT_RUN, *MEASURED, "shares"))
    report = json.loads(output("pat_report -O calltree -f json experiment"))
    rows = report["tables"][0]["rows"]
    called = [row for row in rows if row["path"][-2:-1] == ["shares"]]
    return seconds, Counter({row["path"][-1]: round(row["inclusive_samples"]) for row in called})


def by_py_spy() -> Counter[str]:
    # Its exit status is at times that of a failed wait for the program, so only its file counts.
    subprocess.run(
        ["py-spy", "record", "--format=raw", "--output=stacks", "--", *MEASURED, "shares"],
        check=False,
        stdout=subprocess.DEVNULL,
    )
    samples: Counter[str] = Counter()
    for line in Path("stacks").read_text().splitlines():
        stack, count = line.rsplit(" ", 1)
        names = [frame.split(" ")[0] for frame in stack.split(";")]
        if "shares" in names[:-1]:
            samples[names[names.index("shares") + 1]] += int(count)
    return samples


def row(work: str, tool: str, figure: str) -> None:
    print(work, tool, figure, sep="\t")


def compare_shares() -> None:
    seconds, ours = by_pat()
    for tool, samples in ("pat", ours), ("py-spy", by_py_spy()):
        error = max(
            abs(samples[name] / samples.total() - own / sum(seconds.values()))
            for name, own in seconds.items()
        )
        figure = f"{100 * error:.1f} points ({samples.total()} samples)"
        row("The largest error in the shares of five Python functions", tool, figure)


def added(job: str, depth: int, settings: str = "") -> float:
    """The median of what Python's frames add to the job's figure, in pairs of runs."""

    def figure(switch: int) -> float:
        prefix = f"PAT_RT_PYTHON={switch} {settings} {PAT_RUN}"
        return float(output(prefix, *MEASURED, job, str(depth)))

    return statistics.median(figure(1) - figure(0) for _ in range(3))


def compare_costs() -> None:
    depths = ", ".join(map(str, DEPTHS))
    samples = (f"{added('gaps', depth, 'PAT_RT_INTERVAL=1000') / 1000:.0f}" for depth in DEPTHS)
    row(f"What {depths} Python frames add to a sample", "pat", f"{', '.join(samples)} µs")
    calls = (f"{added('calls', depth):.0f}" for depth in DEPTHS)
    row(f"What {depths} Python frames add to an mpi4py call", "pat", f"{', '.join(calls)} ns")


compare_shares()
compare_costs()
