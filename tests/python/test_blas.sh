#!/usr/bin/env bash
# The BLAS drop-in. Usage: test_blas.sh BUILD [PYTEST_ARGUMENT]...
# packages: python3-venv python3-numpy libblas-test libblas3
set -euo pipefail
# shellcheck source=tests/python/environment.sh
source "$(dirname "$0")/environment.sh"
use_build "$1"
cd "$root/tests/python"
exec "$python" -m pytest blas "${@:2}"
