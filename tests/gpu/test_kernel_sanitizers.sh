#!/bin/bash
# compute-sanitizer's three tools on small cases of each kernel.
source "$(dirname "$0")/common.sh"
need_sanitizer

parts=("--only copies")
parts+=("--only native --variant sm90-"{bf16,f16,fp8,int8,tf32,scaled,coded,gated})
parts+=("--only portable --variant portable-"{bf16,f16,fp8,int8,tf32,f32,f64,scaled,coded})

# racecheck takes a third of a second for each case, so the parts run side by side.
check() {
    local tool=$1 output status=0
    shift
    output=$(compute-sanitizer --tool "$tool" --error-exitcode 1 "$build/bin/gemmd-self-test" \
        --quick --gpu "${GEMMD_TEST_DEVICE#cuda:}" "$@" 2>&1) || status=$?
    ((status != 0)) || output=$(grep -E 'passed|SUMMARY' <<<"$output" | tr -d '=' | xargs)
    echo "$tool $*: $output"
    return $status
}
export -f check
export build
for tool in racecheck memcheck synccheck; do
    printf "$tool %s\n" "${parts[@]}"
done | xargs -P "${GEMMD_TEST_JOBS:-8}" -L 1 bash -c 'check "$@"' bash
