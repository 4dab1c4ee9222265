#!/bin/bash
# The sharing suite runs every case at a small scale, and its rows become tables and charts.
# packages: python3
set -euo pipefail
bench=$1/bin/gemmd-bench
here=$(dirname "$0")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"$bench" sharing --json --device cpu --scale 32 --clients 3 --rounds 1 --window 30 >"$work/rows"
python3 - "$work/rows" "$("$bench" sharing --list)" <<'PYTHON'
import json, sys

rows = {row["case"]: row for row in map(json.loads, open(sys.argv[1]))}
assert set(rows) == set(sys.argv[2].split()) - {"sweep"} | {"sweep-1", "sweep-2", "sweep-3"}, rows
for name, row in rows.items():
    assert row["ours"] > 0, row
    if "remote" in name:
        assert row["peer"] > 0 and row["ratio"] > 0, row
    else:
        assert row["peer"] is None, row
assert "peer missing: MPS" in rows["shared"]["note"] and rows["shared"]["batch"] >= 1
PYTHON

cp "$here/../../docs/performance.md" "$work/page.md"
PYTHONDONTWRITEBYTECODE=1 "$here/page/render.py" --page "$work/page.md" "$work/rows"
grep -q '^| .shared. .* no peer ' "$work/page.md"
grep -q '>curve-remote<' "$work/charts/sharing.svg"
grep -q '>gemmd<' "$work/charts/sweep.svg"

status=0
"$bench" sharing no-such-case 2>"$work/error" || status=$?
test "$status" = 2
grep -q "no case 'no-such-case'" "$work/error"
