#!/bin/bash
# compute-sanitizer's memcheck on a daemon that serves a sample of the tests.
source "$(dirname "$0")/common.sh"
need_sanitizer
for program in products layers topk; do
    GEMMD_TEST_SAMPLE=1 compute-sanitizer --tool memcheck --target-processes all --error-exitcode 1 \
        "$build/tests/integration_$program"
done
