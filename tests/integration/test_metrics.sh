#!/bin/bash
# The metrics page passes promtool, and an odd name stays text wherever it goes.
# packages: curl prometheus python3
source "$(dirname "$0")/../support/script.sh"

write_npy() {
    printf '\x93NUMPY\x01\x00\x76\x00%-117s\n' \
        "{'descr': '<f4', 'fortran_order': False, 'shape': (2, 2), }"
    head -c 16 /dev/zero
}

name='a "b" \n %s%n {c=d} $(e) é'
write_npy >"$work/a.npy"
start_daemon --device cpu --metrics 127.0.0.1:0 --state-dir "$work/state"
expect 0 "" gemmctl put "$name" "$work/a.npy"
expect 1 "not printable" gemmctl put $'a\ngemmd: forged\e[2J' "$work/a.npy"
! grep -E $'^gemmd: forged|\e' "$work/output" "$work/log" || fail "a name was printed as it came"
stop_daemon

start_daemon --device cpu --metrics 127.0.0.1:0 --state-dir "$work/state"
expect 0 "/$name: 1 tensor" cat "$work/log"
expect 0 "" gemmctl matmul "$work/a.npy" "@$name" -o "$work/d.npy"
expect 1 "absent" gemmctl rm absent

url=http://$(sed -n 's/.*metrics on //p' "$work/log")
curl --silent --show-error --fail --noproxy '*' "$url/metrics" >"$work/page"
expect 0 "" promtool check metrics <"$work/page"
grep -qxF "gemmd_tenant_problems_total{tenant=\"uid-$UID\"} 1" "$work/page" || fail "not 1 problem"
grep -qxF "gemmd_sets 1" "$work/page" || fail "not 1 set"
gemmctl stats --json | python3 -c '
import json, sys
stats = json.load(sys.stdin)
assert (stats["sessions"] > 0, stats["problems"], stats["launches"]) == (True, 1, 1), stats
assert stats["tensor_bytes"] > 0 and len(stats["devices"]) == 2, stats'

echo "the tables of docs/operations.md have every metric, and no other"
python3 - "$work/page" "$source_dir/docs/operations.md" <<'PYTHON'
import re, sys

page, manual = (open(path).read() for path in sys.argv[1:])
served = set(re.findall(r"^# TYPE (\w+)", page, re.M))
documented = {
    prefix + figure + ("_total" if counter else "")
    for prefix, rows in re.findall(r"^\| `(gemmd_(?:\w+_)?)`.*\n((?:\|.*\n)+)", manual, re.M)
    for row in rows.splitlines()
    for figure, counter in re.findall(r"`(\w+)[^`]*`( \+)?", row.split("|")[1])
}
assert served and served == documented, served ^ documented
PYTHON
stop_daemon
