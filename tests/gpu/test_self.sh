#!/bin/bash
# Every kernel variant against a reference.
source "$(dirname "$0")/common.sh"
"$build/bin/gemmd" --config /dev/null --device "$GEMMD_TEST_DEVICE" --self-test
