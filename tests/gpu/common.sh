# shellcheck shell=bash
# What the GPU tests share. Each is given the build directory, and is skipped without a GPU.
set -euo pipefail
build=$(realpath "$1")
support=$(dirname "$0")/../support
export GEMMD_TEST_DEVICE=${GEMMD_TEST_GPU:-cuda:0}

# These name the cpu device for all their daemons.
cpu_only='/integration_(access|durability|haproxy|library_recovery|limits|operation|slow_link|systemd)$'

skip() {
    echo "$1"
    exit 77
}

[[ -x $build/bin/gemmd-self-test ]] || skip "built without CUDA"
nvidia-smi -L >/dev/null 2>&1 || skip "needs a GPU"

# Runs the tests that match the patterns on the GPU. Its daemons take turns, so more at once would
# be no faster.
run_on_gpu() {
    local tests
    mapfile -t tests < <("$support/list" "$build" "$@" | grep -vE "$cpu_only")
    GEMMD_TEST_JOBS=${GEMMD_TEST_JOBS:-8} "$support/runner" "$build" "${tests[@]}"
}

need_sanitizer() {
    PATH=$PATH:/usr/local/cuda/bin
    command -v compute-sanitizer >/dev/null || skip "needs compute-sanitizer"
}
