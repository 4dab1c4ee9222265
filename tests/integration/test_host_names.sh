#!/bin/bash
# A host name works at both ends, whichever families its addresses have. The names are in a hosts
# file that only this test sees.
if [[ -z ${GEMMD_TEST_UNSHARED:-} ]] && unshare --map-root-user --mount true; then
    GEMMD_TEST_UNSHARED=1 exec unshare --map-root-user --mount "$0" "$@"
fi
source "$(dirname "$0")/../support/script.sh"

[[ ${GEMMD_TEST_UNSHARED:-} ]] || skip "this host allows no mount namespace"
grep -qs '^0*1 ' /proc/net/if_inet6 || skip "this host has no IPv6 loopback"
printf '%s\n' "::1 six both" "127.0.0.1 four both" >"$work/hosts"
echo "hosts: files" >"$work/nsswitch.conf"
mount --no-mtab --bind "$work/hosts" /etc/hosts
mount --no-mtab --bind "$work/nsswitch.conf" /etc/nsswitch.conf

# reach HOST NAME...: a daemon that listens on HOST answers to each name.
reach() {
    start_daemon --insecure --listen "tcp://$1:*"
    port=$(sed -nE 's|.*listening on tcp://.*:([0-9]+).*|\1|p' "$work/log")
    for name in "${@:2}"; do
        echo "$name, with the daemon on $1"
        expect 0 "tenant anonymous" gemmctl ping --endpoint "tcp://$name:$port"
    done
}

reach '[::1]' six both '[::1]'
expect 1 "no daemon at tcp://nameless:" gemmctl ping --endpoint "tcp://nameless:$port"
stop_daemon
reach six six '[::1]'
stop_daemon
reach four four both 127.0.0.1
stop_daemon
reach both both
stop_daemon
