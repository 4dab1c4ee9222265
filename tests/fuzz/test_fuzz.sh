#!/usr/bin/env bash
# A short, seeded run of every fuzz target.
# packages: clang libclang-rt-dev python3
set -euo pipefail
if [[ -n ${GEMMD_TEST_SANITIZE:-} ]]; then
    echo "the fuzzers have their own sanitized build, which the plain run covers"
    exit 77
fi
GEMMD_FUZZ_BUILD=$1/fuzzing exec "$(dirname "$0")/run" --runs 20000
