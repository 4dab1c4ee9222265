#!/bin/bash
# The integration tests, or those named, on the GPU.
source "$(dirname "$0")/common.sh"
shift
(($#)) || set -- /integration_ /unit_cuda_device
run_on_gpu "$@"
