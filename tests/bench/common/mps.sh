#!/bin/sh
# Runs a private MPS control daemon until it reads a line or its input ends. It prints the variable
# that clients need, or nothing where MPS does not start, and changes none of the card's settings.
#
# The control daemon detaches itself. The subshell is not killed with the benchmark, so it sends
# "quit" however that ends.
(
    trap '' INT TERM HUP PIPE
    folder=$(mktemp -d) || exit
    export CUDA_MPS_PIPE_DIRECTORY="$folder" CUDA_MPS_LOG_DIRECTORY="$folder"
    if (trap - INT TERM HUP; nvidia-cuda-mps-control -d) </dev/null >/dev/null 2>&1; then
        echo "CUDA_MPS_PIPE_DIRECTORY=$folder"
        read -r _
        echo quit | nvidia-cuda-mps-control >/dev/null
    fi
    rm -rf "$folder"
)
: # Keeps the shell from running the subshell in its own process.
