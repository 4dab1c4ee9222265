#!/bin/bash
# The integration tests and the scripts marked for the bundle, or those named, on the GPU.
source "$(dirname "$0")/common.sh"
shift
mapfile -t scripts < <(grep -rlx '# bundle: yes' --include='test_*.sh' tests)
(($#)) || set -- /integration_ /unit_cuda_device "${scripts[@]}"
run_on_gpu "$@"
