#!/bin/bash
# The sharing suite runs every case at a small scale, and its rows become tables and charts.
# packages: python3
set -euo pipefail
bench=$1/bin/gemmd-bench
here=$(dirname "$0")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"$bench" sharing --json --device cpu --scale 32 --clients 3 --rounds 2 --window 20 >"$work/rows"
python3 - "$work/rows" "$("$bench" sharing --list)" <<'PYTHON'
import json, sys

rows = {row["case"]: row for row in map(json.loads, open(sys.argv[1]))}
assert set(rows) == set(sys.argv[2].split()) - {"sweep"} | {"sweep-1", "sweep-2", "sweep-3"}, rows
for name, row in rows.items():
    assert row["ours"] > 0, row
    if name != "crowd":
        assert row["least"] <= row["ours"] <= row["most"], row
    if "remote" in name:
        assert row["peer_least"] <= row["peer"] <= row["peer_most"] and row["ratio"] > 0, row
    else:
        assert row["peer"] is None, row
assert "peer missing: MPS" in rows["shared"]["note"] and rows["shared"]["batch"] >= 1
ragged = rows["neighbour-ragged"]
assert ragged["ours"] == max(ragged["ragged_m_p99_us"], ragged["ragged_k_p99_us"]), ragged
PYTHON

cp -r "$here/../../docs" "$here/../../README.md" "$work"
PYTHONDONTWRITEBYTECODE=1 "$here/page/render.py" --root "$work" "$work/rows"
grep -q '^| .shared. .* no peer ' "$work/docs/performance.md"
grep -q '^| .neighbour-ragged. ' "$work/docs/performance.md"
grep -q '>curve-remote<' "$work/docs/charts/sharing.svg"
grep -q '>gemmd<' "$work/docs/charts/sweep.svg"

status=0
"$bench" sharing no-such-case 2>"$work/error" || status=$?
test "$status" = 2
grep -q "no case 'no-such-case'" "$work/error"
