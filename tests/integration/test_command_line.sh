#!/bin/bash
# How gemmd starts, and how it refuses to.
# packages: systemd
source "$(dirname "$0")/../support/script.sh"

private=(gemmd --config /dev/null --listen "$GEMMD_ENDPOINT")
on_cpu=("${private[@]}" --device cpu)
export CUDA_VISIBLE_DEVICES=

expect 0 "--state-dir DIR" gemmd --help
expect 0 "gemmd 0." gemmd --version
expect 2 "unknown option '--lisen'" "${private[@]}" --lisen x
expect 2 "unexpected argument 'serve'" "${private[@]}" serve
expect 2 "--metrics needs a value" "${private[@]}" --metrics
expect 2 "--device: 'gpu' is not auto, cpu or cuda:N" "${private[@]}" --device gpu
expect 2 "--state-dir: given twice" "${private[@]}" --state-dir "$work/a" --state-dir "$work/b"
expect 2 "--load: 'model' is not SET=PATH" "${private[@]}" --load model

printf '[daemon]\n\nmax_host_bytes = 8G\n' >"$work/bad"
expect 1 "$work/bad:3: max_host_bytes: '8G' is not a size" gemmd --config "$work/bad" --check-config
expect 1 "cannot read $work/absent" gemmd --config "$work/absent" --check-config
expect 1 "Is a directory" gemmd --config "$work" --check-config
printf '[daemon]\nsecret_key_file = %s\n' "$work/absent" >"$work/bad"
expect 1 "secret_key_file: cannot read" gemmd --config "$work/bad" --check-config

expect 1 "tcp://127.0.0.1:* needs CURVE" "${on_cpu[@]}" --listen 'tcp://127.0.0.1:*'
expect 1 "cannot load model" "${on_cpu[@]}" --load "model=$work/absent"
expect 1 "$work/absent/state" "${on_cpu[@]}" --state-dir "$work/absent/state"
expect 1 "$work/absent/s" "${on_cpu[@]}" --listen "ipc://$work/absent/s"
expect 1 "device cuda:0: " "${private[@]}" --device cuda:0
expect 1 "there is no GPU to test" "${private[@]}" --self-test

echo "a file that is not a socket stays"
echo precious >"$work/file"
expect 1 "$work/file" "${on_cpu[@]}" --listen "ipc://$work/file"
grep -q precious "$work/file"

echo "flags replace the file's values and lists"
printf '[daemon]\nlisten = ipc://%s/other\ndevice = cuda:0\nsocket_mode = 0600\n' "$work" >"$work/config"
start_daemon --state-dir "$work/state" --metrics 127.0.0.1:0
[[ ! -e $work/other && $(stat -c %a "$work/gemmd.sock") == 600 ]] || fail "the wrong sockets"

echo "a second daemon takes neither the socket, the state nor the port of the first"
second=(gemmd --config /dev/null --device cpu --listen "ipc://$work/second")
expect 1 "$work/gemmd.sock" "${on_cpu[@]}"
expect 1 "$work/state" "${second[@]}" --state-dir "$work/state"
expect 1 "Address already in use" "${second[@]}" --metrics "$(sed -n 's/.*metrics on //p' "$work/log")"
expect 0 "" gemmctl ping
stop_daemon

if grep -qs '^0*1 ' /proc/net/if_inet6; then
    echo "an IPv6 endpoint"
    start_daemon --insecure --listen 'tcp://[::1]:*'
    endpoint=$(grep -m 1 -oE 'tcp://\[::1\]:[0-9]+' "$work/log")
    expect 0 "tenant anonymous" gemmctl ping --endpoint "$endpoint"
    stop_daemon
fi

echo "auto says what it chose, and few descriptors mean few sessions"
: >"$work/log"
(ulimit -n 512 && exec "${private[@]}") 2>>"$work/log" &
daemon_pid=$!
await_log "gemmd: ready"
expect 0 "device auto chose cpu, because " cat "$work/log"
expect 0 "max_sessions is lowered to 32" cat "$work/log"
stop_daemon

echo "the first client starts a daemon on a socket from systemd's own tool"
: >"$work/log"
systemd-socket-activate --listen "$work/activated" \
    gemmd --config /dev/null --device cpu --listen "ipc://$work/activated" 2>>"$work/log" &
daemon_pid=$!
await_log "Listening on $work/activated"
expect 1 "$work/activated" "${on_cpu[@]}" --listen "ipc://$work/activated"
expect 0 "" env GEMMD_ENDPOINT="ipc://$work/activated" GEMMD_TIMEOUT=60 gemmctl ping
stop_daemon
