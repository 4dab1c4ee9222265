#!/bin/bash
# The programs in client/examples print the right products.
set -euo pipefail
build=$1
directory=$(mktemp -d)
export GEMMD_ENDPOINT=ipc://$directory/socket

"$build/bin/gemmd" --config /dev/null --listen "$GEMMD_ENDPOINT" --device cpu 2>"$directory/log" &
daemon=$!
trap 'kill $daemon; wait $daemon; rm -r "$directory"' EXIT
until grep -q ready "$directory/log"; do
    kill -0 $daemon
    sleep 0.05
done

"$build/examples/first" | diff - <(printf '%s\n' '4 5' '10 11')
"$build/examples/ragged" | sort | diff - <(printf '%s\n' \
    'batch 0: 3 3 3 3 3 3 4 4 4 4' 'batch 1: 1 3 3 3 3 3 4 4 4 4' 'batch 2: 1 1 3 3 3 3 4 4 4 4')
