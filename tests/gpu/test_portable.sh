#!/bin/bash
# The tests of products, with the kernels of GPUs other than Hopper.
source "$(dirname "$0")/common.sh"
GEMMD_TEST_PORTABLE=1 run_on_gpu '/integration_(bits|products|edge_cases|slices|invariance|layers|topk|huge_tensor)$'
