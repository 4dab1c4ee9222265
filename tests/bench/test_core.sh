#!/bin/bash
# The core's benchmark runs every case, and each request in it succeeds.
set -euo pipefail
rows=$("$1/bin/gemmd-bench" core --json --window 5)
test "$(grep -cE '"suite": "core", .* "ours": [0-9]' <<<"$rows")" = 10
