#!/bin/bash
# The daemon's reader against Google's protobuf, on envelopes that no encoder would write.
# packages: python3-protobuf
# shellcheck source=tests/support/script.sh
source "$(dirname "$0")/../support/script.sh"

protoc-c -I "$source_dir/proto/wire" --descriptor_set_out="$work/schema" gemmd.proto
/usr/bin/python3 -B -W ignore "$source_dir/tests/wire/compare.py" "$work/schema" "$build/tests/wire/wire_repack"
