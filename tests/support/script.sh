# For test scripts to source. Their first argument is the build directory. It gives them a private
# folder, $work, and ends the daemon of start_daemon when they exit.
set -euo pipefail

build=$(realpath "${1:?usage: $0 BUILD_DIRECTORY}")
source_dir=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
work=$(mktemp -d)
daemon_pid=
export PATH=$build/bin:$PATH GEMMD_ENDPOINT=ipc://$work/gemmd.sock
unset GEMMD_KEY_FILE GEMMD_SERVER_KEY NOTIFY_SOCKET

clean_up() {
    if [[ $daemon_pid ]]; then
        kill -KILL "$daemon_pid" 2>/dev/null || true
    fi
    rm -rf "$work"
}
trap clean_up EXIT

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

skip() {
    echo "$*"
    exit 77
}

# expect STATUS TEXT COMMAND...: the command exits with STATUS, and prints TEXT somewhere. Only a
# success may go without a text.
expect() {
    [[ $1 == 0 || $2 ]] || fail "${*:3}: the test does not say which failure it expects"
    local status=0
    timeout 240 "${@:3}" >"$work/output" 2>&1 || status=$?
    if [[ $status != "$1" ]] || { [[ $2 ]] && ! grep -qF -- "$2" "$work/output"; }; then
        cat "$work/output" >&2
        fail "${*:3}: expected status $1 and '$2', but the status was $status"
    fi
}

# Waits for a line of the daemon's log that holds the text.
await_log() {
    local deadline=$((SECONDS + 120))
    until grep -qF -- "$1" "$work/log"; do
        if ((SECONDS > deadline)) || ! kill -0 "$daemon_pid" 2>/dev/null; then
            cat "$work/log" >&2
            fail "the daemon did not log '$1'"
        fi
        sleep 0.02
    done
}

# Starts a daemon at $GEMMD_ENDPOINT, with more flags if given, and waits until it is ready. Its
# config is $work/config, and its log is $work/log.
start_daemon() {
    touch "$work/config"
    : >"$work/log"
    gemmd --config "$work/config" --listen "$GEMMD_ENDPOINT" --device cpu "$@" 2>>"$work/log" &
    daemon_pid=$!
    await_log "gemmd: ready"
}

stop_daemon() {
    local pid=$daemon_pid
    daemon_pid=
    kill "$pid"
    wait "$pid" || fail "the daemon ended with status $?: $(cat "$work/log")"
}

# manual_block PAGE LANGUAGE N: the page's Nth block of that language, from 1. It fails past the last.
manual_block() {
    awk -v fence="\`\`\`$2" -v wanted="$3" '
        /^```/ { inside = $0 == fence && ++count == wanted; next }
        inside
        END { exit count < wanted }' "$source_dir/$1"
}
