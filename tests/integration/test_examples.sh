#!/bin/bash
# The programs in client/examples print the right products.
# shellcheck source=tests/support/script.sh
source "$(dirname "$0")/../support/script.sh"

# shellcheck disable=SC2119
start_daemon
"$build/examples/first" | diff - <(printf '%s\n' '4 5' '10 11')
"$build/examples/ragged" | sort | diff - <(printf '%s\n' \
    'batch 0: 3 3 3 3 3 3 4 4 4 4' 'batch 1: 1 3 3 3 3 3 4 4 4 4' 'batch 2: 1 1 3 3 3 3 4 4 4 4')
stop_daemon
