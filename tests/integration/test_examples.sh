#!/bin/bash
# The README's program, run by the README's commands, and the example of an event loop.
# shellcheck source=tests/support/script.sh
source "$(dirname "$0")/../support/script.sh"

cd "$work"
ln -s "$build" build
ln -s "$source_dir/client" client
readme_block c >first.c
readme_block sh >commands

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
stop_daemon
