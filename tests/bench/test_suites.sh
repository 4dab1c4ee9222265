#!/bin/bash
# The suites in Python run at a small scale, and their rows become tables, charts and headlines.
# Those that must start transformers in several processes are too slow for this.
# packages: python3-venv
set -euo pipefail
# shellcheck source=tests/python/environment.sh
source "$(dirname "$0")/../python/environment.sh"
bench=$1/bin/gemmd-bench
if [[ $(ldd "$1/lib/libgemmd.so.0") =~ lib[at]san ]]; then
    echo "Python cannot load a library that was built with this sanitizer"
    exit 77
fi
PATH=$(dirname "$python"):$PATH
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

run() {
    "$bench" "$@" --json --device cpu >>"$work/rows"
}
quick=(--scale 64 --rounds 2 --window 1 --clients 2)
run served "${quick[@]}"
run layers "${quick[@]}" moe-qwen3-1 moe-host moe-shared mlp-1
run search "${quick[@]}" top10-1 top10-shared remote-1
run quantised "${quick[@]}" int4-1 fp8-blocks-1 moe-oss-mxfp4-1
run blas --scale 16 --rounds 1 --extras gram-4096
run sets --scale 200 --rounds 1 tensors-14000
run checkpoint --scale 1000

"$python" - "$work/rows" <<'PYTHON'
import json, sys

rows = {row["case"]: row for row in map(json.loads, open(sys.argv[1]))}
assert len(rows) == 24, list(rows)
for name, row in rows.items():
    assert "figures" in row or 0 < row["least"] <= row["ours"] <= row["most"], row
    if name.startswith(("array", "moe-qwen3", "moe-oss", "mlp", "gram")):
        assert row["ratio"] == row["peer"] / row["ours"], row
    if name.startswith("served"):
        assert row["peer"] is None and "peer missing" in row["note"], row
sides = rows["gram-4096"]["sides"]
assert sides["always"]["problems"] > sides["plain"]["problems"] == 0, sides
PYTHON

render() {
    PYTHONDONTWRITEBYTECODE=1 "$root/tests/bench/page/render.py" --root "$work" "$@"
}
cp -r "$root/docs" "$root/README.md" "$work"
render
diff -r "$root/docs" "$work/docs" # The pages say what docs/figures.jsonl does.
diff "$root/README.md" "$work/README.md"

"$bench" core --json --window 1 >>"$work/rows"
render "$work/rows"
page=$work/docs/performance.md
grep -q '^| .served-chain. .* no peer ' "$page"
grep -q '^| .shared-deep. | [0-9.,]* (.*–.*) |$' "$page"
grep -q '^| .top10-1. .* PyTorch ' "$page"
grep -q '^| .gram-4096. ' "$page"
grep -q '^| .gemmctl warm.: time, s | [0-9]' "$page"
grep -q '^| .mixtral-up. | [0-9]' "$page" # A row that was not measured again stays.
grep -q '>array-4096<' "$work/docs/charts/served.svg"
grep -q '^| 14 programs on the same weights' "$work/README.md"
test "$(grep -c '^| A list of 256' "$work/README.md")" = 0 # It has no peer now.
