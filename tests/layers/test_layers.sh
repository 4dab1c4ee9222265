#!/bin/bash
# The build keeps to layers.txt and has no circle; and check.py finds each kind of fault.
# packages: python3
set -euo pipefail
here=$(realpath "$(dirname "$0")")
python3 "$here/check.py" "$here/../.." "$1" "$here/layers.txt"

cd "$(mktemp -d)"
trap 'rm -rf "$PWD"' EXIT
mkdir high low build
printf '[small]\nhigh/\nlow/\n' >layers.txt
touch high/a.h
echo 'void b(void); void a(void) { b(); }' >high/a.c
printf '#include "high/a.h"\nvoid a(void); void b(void) { a(); }\n' >low/b.c
cat >CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.20)
project(small C)
include_directories(.)
add_library(small high/a.c low/b.c)
END
{ cmake -B build -DCMAKE_EXPORT_COMPILE_COMMANDS=ON && cmake --build build; } >/dev/null
python3 "$here/check.py" . build layers.txt 2>faults && exit 1
grep -q 'a circle: ' faults
grep -q 'low/b.c uses a of high/a.c' faults
grep -q 'low/b.c includes high/a.h' faults
