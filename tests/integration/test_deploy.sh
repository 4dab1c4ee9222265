#!/bin/bash
# The files of deploy/ and the man pages, each read by the program that it is for.
# packages: groff-base haproxy procps systemd
source "$(dirname "$0")/../support/script.sh"
deploy=$source_dir/deploy
man=$source_dir/docs/man

echo "systemd"
sed -E "s|^(Exec[A-Za-z]+=)gemmd|\1$build/bin/gemmd|" "$deploy/gemmd.service" >"$work/gemmd.service"
cp "$deploy/gemmd.socket" "$work"
expect 0 "" systemd-analyze verify --man=no --recursive-errors=no "$work"/gemmd.{service,socket}
expect 0 "Overall exposure" systemd-analyze security --offline=true --threshold=25 "$work/gemmd.service"
grep -q "^After=.*nvidia-fabricmanager.service" "$work/gemmd.service" || fail "it starts before the fabric"
mkdir -p "$work/root/etc"
expect 0 "gemmd-clients" systemd-sysusers --dry-run --root "$work/root" "$deploy/gemmd.sysusers"

echo "HAProxy"
expect 0 "" /usr/sbin/haproxy -c -dW -f "$deploy/haproxy.cfg"

echo "the default config, as it is and with every example in force"
expect 0 "the config is valid" gemmd --check-config --config "$deploy/gemmd.conf"
expect 0 "" gemmctl keygen "$work/server.key"
sed -E "s/^#([^ ])/\1/; s|/etc/gemmd|$work|" "$deploy/gemmd.conf" >"$work/config"
expect 0 "the config is valid" gemmd --check-config --config "$work/config"

echo "the man pages"
for page in "$man"/gemmd.8 "$man"/gemmd.conf.5; do
    LC_ALL=C.UTF-8 groff -man -ww -Tascii -P-cbou "$page" >"$work/${page##*/}" 2>"$work/warnings"
    [[ ! -s $work/warnings ]] || fail "$(cat "$work/warnings")"
done
flags=$(gemmd --help | grep -oE -- '--[a-z-]+')
for flag in $flags; do
    grep -qE -- "$flag([^a-z-]|$)" "$work/gemmd.8" || fail "gemmd.8 lacks $flag"
done
keys=$(grep -oP '^ +\{"\K[a-z_]+(?=", KIND_)' "$source_dir/daemon/config/keys.c")
for key in $keys; do
    expect 0 " $key = " cat "$work/gemmd.conf.5"
done
