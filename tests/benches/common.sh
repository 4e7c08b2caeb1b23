#!/usr/bin/env bash
# What the benchmarks' scripts share. Each prints rows of work, tool and figure, with tabs between.
# PAT_BENCH_COMMANDS names a folder with the commands to measure; without it they are built.
# PAT_BENCH_BASELINE may name another pat_report, to read the same experiments.
set -euo pipefail
here=$(realpath "$(dirname "$0")")
top=$(realpath "$here/../../..")
baseline=${PAT_BENCH_BASELINE:+$(realpath "$PAT_BENCH_BASELINE")}
export baseline

need() { "$top/tests/setup/install-packages" "$@"; }
build() { cargo build --quiet --release --locked --manifest-path "$top/Cargo.toml" "$@"; }

# Puts pat's commands on the PATH, and goes to a folder that is removed at the end.
prepare() {
    [[ -v PAT_BENCH_COMMANDS ]] || build -p pat-report --bins
    PATH=$(realpath "${PAT_BENCH_COMMANDS:-$top/target/release}"):$PATH
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    cd "$scratch"
    export XDG_CACHE_HOME=$PWD OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
}

row() { printf '%s\t%s\t%s\n' "$@"; }
quietly() { "$@" 2>log || { cat log >&2 && false; }; }
mpirun() { quietly mpirun.openmpi --allow-run-as-root --oversubscribe -n "$@"; }
median() { sort -g | awk '{ all[NR] = $1 } END { print all[int(NR / 2) + 1] }'; }
# Usage: calculate FORMAT EXPRESSION
calculate() { awk "BEGIN { printf \"$1\", $2 }"; }
# Sets `seconds` and `megabytes` to what a command takes. Its output goes to the file `output`.
take_time() {
    command time -o used -f '%e %M' "$@" >output
    # shellcheck disable=SC2034 # The caller reads them.
    read -r seconds megabytes < <(awk '{ printf "%s %.0f\n", $1, $2 * 1024e-6 }' used)
}
# The seconds in the row OVERHEAD of an experiment.
stated_overhead() {
    pat_report -f json -T -O profile -s aggr_th=max "$1" | jq '[.tables[0].rows[] | select(.path == ["OVERHEAD"]).time] | add // 0'
}
