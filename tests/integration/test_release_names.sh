#!/bin/bash
# All that a release declared or named is still there: in its header, flags, config keys, figures,
# symbols and wire fields.
# packages: curl jq
# shellcheck source=tests/support/script.sh
source "$(dirname "$0")/../support/script.sh"
tools=$source_dir/tests/releases

cd "$work"
"$tools/names" "$build" >today
"$tools/declarations" "$source_dir/client/include/gemmd.h" >>today
expect 0 "" gemmctl keygen server.key

for release in "$source_dir"/tests/integration/release-*; do
    awk '!/^#/ { for (i = 2; i <= NF; i++) print $1, $i }' "$release/names" >pinned
    "$tools/declarations" "$release/gemmd.h" >>pinned
    comm -23 <(sort -u pinned) <(sort -u today) >lost
    [[ ! -s lost ]] || fail "${release##*/} had: $(cat lost)"
done
expect 0 "the config is valid" gemmd --check-config --config "$source_dir/tests/integration/release-0.1/gemmd.conf"

echo "libgemmd exports what its header and Python's loans declare, and no more"
nm --dynamic --defined-only "$build/lib/libgemmd.so" | awk '$2 == "T" { sub(/@.*/, ""); print $3 }' | sort |
    diff - <(cc -E -P -I "$source_dir" "$source_dir/client/lib/api/loans.h" "$source_dir/client/include/gemmd.h" |
        grep -oP '\bgemmd_\w+(?=\()' | sort -u)
