#!/usr/bin/env bash
# The Python package. Usage: test_python.sh BUILD [PYTEST_ARGUMENT]...
# packages: python3-venv git
set -euo pipefail
# shellcheck source=tests/python/environment.sh
source "$(dirname "$0")/environment.sh"
use_build "$1"
if [[ -n ${GEMMD_TEST_ASAN:-} ]]; then
    echo "Python cannot load a library that was built with AddressSanitizer"
    exit 77
fi
cd "$root/tests/python"
exec "$python" -m pytest --ignore=blas "${@:2}"
