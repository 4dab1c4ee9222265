#!/bin/bash
# The host code compiles against the headers of each older CUDA toolkit that the README names, and
# the kernels get machine code for each generation of GPU that the build's nvcc knows.
# packages: python3-venv
source "$(dirname "$0")/../support/script.sh"
[[ -z ${GEMMD_TEST_SANITIZE:-} ]] || skip "nothing is run here, so a sanitizer has nothing to add"
cd "$source_dir" || exit
flags=(-std=gnu11 -D_GNU_SOURCE '-DGEMMD_RELEASE=""' -I. -Iclient/include -I"$build")

# The benchmarks that use cuBLAS are left out, since its headers come in a wheel of 350 MB.
sources=()
while read -r source; do
    headers=$(cc "${flags[@]}" -M -MG -nostdinc "$source" 2>/dev/null) || continue
    [[ $headers != *" cuda_runtime_api.h"* || $headers == *" cublas"* ]] || sources+=("$source")
done < <(find daemon kernels tests -name '*.c')
((${#sources[@]})) || fail "no source seems to use CUDA"

expect 0 "" /usr/bin/python3 -m venv "$work/venv"
for version in 12.4 12.8 12.9; do
    echo "CUDA $version, ${#sources[@]} files"
    expect 0 "" "$work/venv/bin/pip" install --no-deps --target "$work/$version" \
        nvidia-cuda-{runtime,nvcc}-cu12"==$version.*"
    toolkit=(-isystem"$work/$version"/nvidia/cuda_{runtime,nvcc}/include)
    expect 0 "define CUDART_VERSION ${version/./0}0" \
        cc "${toolkit[@]}" -E -dM -include cuda_runtime_api.h -x c /dev/null
    expect 0 "" cc "${flags[@]}" "${toolkit[@]}" -Wall -Wextra -Werror -fsyntax-only "${sources[@]}"
done

nvcc=$(sed -n 's/^CMAKE_CUDA_COMPILER:.*=//p' "$build/CMakeCache.txt")
grep '"command".*\.cu"' "$build/compile_commands.json" | grep -v sm_90a >"$work/commands" || exit 0
gpus='80|90|100|120'
! grep -q '^GEMMD_BLACKWELL:.*=OFF' "$build/CMakeCache.txt" || gpus='80|90'
known=$("$nvcc" --list-gpu-code | grep -xE "sm_($gpus)")
for gpu in $known; do
    echo "machine code for $gpu"
    ! grep -vw "$gpu" "$work/commands" || fail "these give no machine code for $gpu"
done
