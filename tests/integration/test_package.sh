#!/bin/bash
# A program outside the checkout builds and runs against each form in which gemmd is delivered.
# packages: dpkg-dev file git
source "$(dirname "$0")/../support/script.sh"
[[ -z ${GEMMD_TEST_SANITIZE:-} ]] || skip "packages are made from the plain build"

mkdir "$work/outside"
cp "$source_dir/tests/integration/outside/CMakeLists.txt" "$work/outside"
manual_block README.md c 1 >"$work/outside/main.c"

build_and_run() {
    local folder=$work/$1
    expect 0 "" cmake -G Ninja -S "$work/outside" -B "$folder" "${@:2}"
    expect 0 "" cmake --build "$folder" -j2
    expect 0 "10 11" "$folder/outside"
}

echo "cmake --install, and then the tree is moved"
expect 0 "" cmake --install "$build" --prefix "$work/first"
mv "$work/first" "$work/prefix"
PATH=$work/prefix/bin:$PATH
start_daemon
expect 0 "" gemmctl ping
build_and_run found -DCMAKE_PREFIX_PATH="$work/prefix"

echo "pkg-config"
PKG_CONFIG_PATH=$(dirname "$(find "$work/prefix" -name gemmd.pc)")
export PKG_CONFIG_PATH
read -ra flags < <(pkg-config --cflags --libs gemmd)
expect 0 "" cc "$work/outside/main.c" "${flags[@]}" -o "$work/by-hand"
expect 0 "10 11" env LD_LIBRARY_PATH="$(pkg-config --variable=libdir gemmd)" "$work/by-hand"
stop_daemon

echo "a system-wide install keeps the operator's config"
mkdir -p "$work/system/etc/gemmd"
echo "# mine" >"$work/system/etc/gemmd/gemmd.conf"
expect 0 "" env DESTDIR="$work/system" cmake --install "$build" --prefix /usr
expect 0 "# mine" cat "$work/system/etc/gemmd/gemmd.conf"

echo "the .deb packages"
expect 0 "" cpack --config "$build/CPackConfig.cmake" -B "$work/debs"
client=("$work"/debs/gemmd-client_*.deb)
daemon=("$work"/debs/gemmd_*.deb)
expect 0 "libzmq5" dpkg-deb --field "${client[0]}" Depends
! grep -E 'libuv|openblas|systemd|cuda' "$work/output" || fail "the client needs the daemon's libraries"
expect 0 "libzip" dpkg-deb --field "${client[0]}" Depends
expect 0 "libzip" dpkg-deb --field "${daemon[0]}" Depends
expect 0 "libzmq" readelf --dynamic "$build/lib/libgemmd.so"
! grep -E 'libzip|jansson' "$work/output" || fail "libgemmd needs the libraries that read files"
expect 0 "/etc/gemmd/gemmd.conf" dpkg-deb --info "${daemon[0]}" conffiles
dpkg-deb --extract "${client[0]}" "$work/client"
dpkg-deb --extract "${daemon[0]}" "$work/daemon"
expect 0 "" ls "$work"/client/usr/{bin/gemmctl,share/man/man1/gemmctl.1*} \
    "$work"/daemon/{etc/gemmd/gemmd.conf,usr/lib/{systemd/system/gemmd.{service,socket},sysusers.d/gemmd.conf}}
PATH=$work/daemon/usr/bin:$PATH
start_daemon
build_and_run packaged -DCMAKE_PREFIX_PATH="$work/client/usr"

echo "FetchContent, from a git repository of the sources as they are now"
mkdir "$work/repository"
cp -r "$source_dir"/{CMakeLists.txt,proto,client,daemon,kernels,deploy,docs} "$work/repository"
git=(git -C "$work/repository" -c user.name=test -c user.email=test@localhost)
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_SYSTEM=/dev/null
unset GIT_DIR GIT_INDEX_FILE GIT_WORK_TREE
"${git[@]}" init --quiet --initial-branch main
"${git[@]}" add .
"${git[@]}" commit --quiet --message sources
build_and_run fetched -DGEMMD_URL="file://$work/repository"
stop_daemon
