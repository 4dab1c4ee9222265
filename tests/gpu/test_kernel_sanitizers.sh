#!/bin/bash
# compute-sanitizer's three tools on small cases of each kernel.
source "$(dirname "$0")/common.sh"
need_sanitizer
for tool in memcheck racecheck synccheck; do
    compute-sanitizer --tool $tool --error-exitcode 1 "$build/bin/gemmd-self-test" --quick \
        --gpu "${GEMMD_TEST_DEVICE#cuda:}"
done
