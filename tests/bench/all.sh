#!/bin/bash
# Usage: gemmd-bench all [SUITE]... >>rows.jsonl
# Runs every suite, or those named, as docs/performance.md has them. Rows go to the standard output
# as they come. A suite that fails or hangs does not stop the others. GEMMD_TEST_GPU is the device,
# cuda:0 by default.
set -uo pipefail
bench=$(dirname "$0")/gemmd-bench
device=${GEMMD_TEST_GPU:-cuda:0}
limit_s=1200
if [[ ${1:-} == -* ]]; then
    sed -n '2,/^set/s/^# \?//p' "$0"
    [[ $1 == --help ]] || exit 2
    exit 0
fi
(($#)) || set -- layers search served kernels random core sharing models checkpoint blas quantised \
    one_copy encoder overhead layer_call sets appends

failed=()
for suite; do
    case $suite in
    kernels | core) words=("$suite") ;;
    random) words=(kernels --random 1) ;;
    models | checkpoint | one_copy) words=("$suite" --device "$device" --timeout 240) ;;
    *) words=("$suite" --device "$device") ;;
    esac
    start=$SECONDS
    timeout --foreground "$limit_s" "$bench" "${words[@]}" --json
    status=$?
    ((status == 0)) || failed+=("$suite")
    echo "== $suite: exit status $status after $((SECONDS - start)) s" >&2
done
((${#failed[@]} == 0)) || { echo "Failed: ${failed[*]}" >&2 && exit 1; }
