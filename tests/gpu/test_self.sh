#!/bin/bash
# Every kernel variant against a reference.
# shellcheck source=tests/gpu/common.sh
source "$(dirname "$0")/common.sh"
"$build/bin/gemmd" --config /dev/null --device "$GEMMD_TEST_DEVICE" --self-test
