#!/bin/bash
# The README's program, run by the README's commands; the C API's page; and the example programs.
# shellcheck source=tests/support/script.sh
source "$(dirname "$0")/../support/script.sh"

cd "$work"
ln -s "$build" build
ln -s "$source_dir/client" client
manual_block README.md c 1 >first.c
manual_block README.md sh 2 >commands

# The commands get a compiler that allows no warning, and that suits a sanitized library.
cc() {
    command cc -Wall -Wextra -Werror ${GEMMD_TEST_SANITIZE:+"-fsanitize=$GEMMD_TEST_SANITIZE"} "$@"
}
export -f cc
timeout 240 bash -ec 'trap "jobs -p | xargs -r kill 2>/dev/null || true" EXIT
                      source ./commands
                      wait $!' >printed
tail -n 2 printed | diff - <(printf '%s\n' '4 5' '10 11')

# shellcheck disable=SC2119
start_daemon
"$build/examples/ragged" | sort | diff - <(printf '%s\n' \
    'batch 0: 3 3 3 3 3 3 4 4 4 4' 'batch 1: 1 3 3 3 3 3 4 4 4 4' 'batch 2: 1 1 3 3 3 3 4 4 4 4')
"$build/examples/event_loop" | sort | diff - <(printf '%s\n' \
    'F(16) = 987' 'F(32) = 2178309' 'F(64) = 10610209857723' 'F(8) = 21')
expect 0 "40 of 40 are right" "$build/examples/search"

echo "the first program of c-api.md, and each later example in the place that it marks"
manual_block docs/c-api.md c 1 >page.c
marker="Each later example"
grep -q "$marker" page.c || fail "the program has no place for the later examples"
: >example.c
next=2
while :; do
    sed "/$marker/r example.c" page.c >whole.c
    cc whole.c -o whole -Iclient/include -Lbuild/lib -lgemmd -Wl,-rpath,"$build/lib"
    expect 0 "" ./whole
    manual_block docs/c-api.md c $((next++)) >example.c || break
done
((next > 3)) || fail "the page has no later examples"
stop_daemon
