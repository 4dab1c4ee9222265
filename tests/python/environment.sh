# shellcheck shell=bash
# Sourced by the scripts that need Python. It sets $root and $python, and makes .venv on first use.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
python=${GEMMD_TEST_PYTHON:-$root/.venv/bin/python}
unset PYTHONDONTWRITEBYTECODE # Only what is imported gets compiled, and once.

install_environment() {
    local requirements=$root/tests/python/requirements.txt
    cmp -s "$requirements" "$root/.venv/requirements.txt" && return
    echo "installing the Python test environment, several GiB with PyTorch, in $root/.venv" >&2
    /usr/bin/python3 -m venv "$root/.venv"
    "$python" -m pip install --quiet --no-compile --requirement "$requirements"
    cp "$requirements" "$root/.venv/"
}

# Makes Python find the package's source, and the library and daemon of the build in $1.
use_build() {
    GEMMD_TEST_BUILD=$(cd "$1" && pwd)
    export GEMMD_TEST_BUILD
    export LD_LIBRARY_PATH=$GEMMD_TEST_BUILD/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
    export PYTHONPATH=$root/client/python/src:$root/tests/support
    if [[ $(ldd "$GEMMD_TEST_BUILD/lib/libgemmd.so.0") =~ /[^\ ]*libasan[^\ ]* ]]; then
        export GEMMD_TEST_ASAN=${BASH_REMATCH[0]}
    fi
}

if [[ -z ${GEMMD_TEST_PYTHON:-} ]]; then
    mkdir -p "$root/.venv"
    { flock 9; install_environment; } 9>"$root/.venv/lock"
fi
