#!/usr/bin/env bash
# gemmctl against a real daemon, on files that NumPy wrote.
# packages: python3-numpy python3-pytest
set -euo pipefail
# The system's Python is the one that those packages serve.
GEMMD_TEST_BIN=$1/bin exec /usr/bin/python3 -B -m pytest -q -p no:cacheprovider \
    "$(dirname "$0")/gemmctl" "${@:2}"
