#!/bin/bash
# All that release 0.1 named is still there: flags, config keys, figures, symbols and wire fields.
# packages: curl jq
# shellcheck source=tests/support/script.sh
source "$(dirname "$0")/../support/script.sh"
release=$source_dir/tests/integration/release-0.1

# Each of these prints lines of a subject and one of its names.
flags() {
    "$@" --help | grep -oE '^ +(-[a-z], )?--[a-z0-9-]+' | grep -oE '[^ ,]+' | sed "s/^/${2:-$1} /"
}

symbols() {
    nm --dynamic --defined-only "$build/lib/$1.so" | awk -v library="$1" '$2 == "T" { print library, $3 }'
}

metrics() {
    curl --silent --show-error --fail --noproxy '*' "http://$(sed -n 's/.*metrics on //p' "$work/log")/metrics" |
        sed -E '/^#/d; s/="[^"]*"//g; s/^([^ ]*) .*/metrics \1/'
}

figures() {
    gemmctl stats --json | jq -r 'paths(type != "object" and type != "array") | "json " + (map(strings) | join("."))'
}

fields() {
    sed 's|//.*||; s/repeated /repeated:/; s/;//' "$source_dir/proto/wire/gemmd.proto" |
        awk '/^(message|enum) / { subject = $2 }
             $2 == "=" && subject { print subject, $1 "=" $3 }
             $3 == "=" { print subject, $1 ":" $2 "=" $4 }'
}

cd "$work"
start_daemon --metrics 127.0.0.1:0
expect 0 "" gemmctl matmul 1,2 3,4 -o -
{
    flags gemmd
    for command in ping matmul put get ls rm stats top; do
        flags gemmctl "$command"
    done
    symbols libgemmd
    symbols libgemmd_blas
    metrics
    figures
    fields
} | sort -u >today
stop_daemon

awk '!/^#/ { for (i = 2; i <= NF; i++) print $1, $i }' "$release/names" | sort -u | comm -23 - today >lost
[[ ! -s lost ]] || fail "release 0.1 had: $(cat lost)"

expect 0 "" gemmctl keygen server.key
expect 0 "the config is valid" gemmd --check-config --config "$release/gemmd.conf"

echo "libgemmd exports what its header declares, and no more"
symbols libgemmd | sed 's/.* //; s/@.*//' | sort |
    diff - <(cc -E -P "$source_dir/client/include/gemmd.h" | grep -oP '\bgemmd_\w+(?=\()' | sort)
