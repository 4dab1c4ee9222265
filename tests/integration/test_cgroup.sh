#!/bin/bash
# The daemon's defaults in a container of 256 MiB and one processor. The cgroup is a mock: files on
# a tmpfs that only this script's mount namespace sees.
if [[ -z ${GEMMD_TEST_UNSHARED:-} ]] && unshare --map-root-user --mount true; then
    GEMMD_TEST_UNSHARED=1 exec unshare --map-root-user --mount "$0" "$@"
fi
source "$(dirname "$0")/../support/script.sh"
[[ ${GEMMD_TEST_UNSHARED:-} ]] || skip "this user may not make a mount namespace"

mount --no-mtab -t tmpfs mock /sys/fs/cgroup
while IFS=: read -r _ controllers _; do
    mkdir -p "/sys/fs/cgroup/$controllers"
    echo $((256 << 20)) >"/sys/fs/cgroup/$controllers/memory.max"
    echo 100000 100000 >"/sys/fs/cgroup/$controllers/cpu.max"
done </proc/self/cgroup

# zeros MIB [True]: makes $work/MIB.npy, an array of that size, perhaps in Fortran's order.
zeros() {
    printf '\x93NUMPY\x01\x00\x76\x00%-117s\n' \
        "{'descr': '<f4', 'fortran_order': ${2:-False}, 'shape': ($1, 262144), }" >"$work/$1.npy"
    truncate --size "+$1M" "$work/$1.npy"
}

zeros 8
zeros 256
start_daemon
expect 0 "" gemmctl put small "$work/8.npy"
expect 1 "host memory" gemmctl put large "$work/256.npy"
expect 0 "small" gemmctl ls
await_log "0.2 GiB of memory, 1 processors, 256 sessions"
stop_daemon

# One that can be read where it lies takes no memory.
start_daemon --load "large=$work/256.npy"
stop_daemon
zeros 256 True
expect 1 "no host memory" gemmd --config "$work/config" --listen "$GEMMD_ENDPOINT" --device cpu \
    --load "large=$work/256.npy"
