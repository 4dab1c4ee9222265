"""Every type of the safetensors format is stored as it is."""

import math

import numpy as np
import pytest
from programs import Daemon, load_entries, save_entries

BITS = {
    4: {"F4": "e2m1"},
    6: {"F6_E2M3": "e2m3", "F6_E3M2": "e3m2"},
    8: {"BOOL": "bool", "U8": "uint8", "I8": "int8", "F8_E5M2": "e5m2", "F8_E4M3": "e4m3"}
    | {"F8_E8M0": "e8m0", "F8_E4M3FNUZ": "e4m3fnuz", "F8_E5M2FNUZ": "e5m2fnuz"},
    16: {"I16": "int16", "U16": "uint16", "F16": "f16", "BF16": "bf16"},
    32: {"I32": "int32", "U32": "uint32", "F32": "f32"},
    64: {"I64": "int64", "U64": "uint64", "F64": "f64", "C64": "c64"},
}
SHAPE = [4, 3]
EVERY = {
    name: (dtype, SHAPE, np.random.default_rng(bits).bytes(math.prod(SHAPE) * bits // 8))
    for bits, types in BITS.items()
    for dtype, name in types.items()
}


def test_every_type_comes_back_byte_for_byte_after_a_restart():
    save_entries("m.safetensors", EVERY)
    with Daemon("--state-dir=state") as first:
        first.run("put", "every", "m.safetensors")
    with Daemon("--state-dir=state", "--load=m=m.safetensors") as second:
        for name in ("every", "system/m"):
            second.run("get", name, "-o", "got.safetensors")
            assert load_entries("got.safetensors") == EVERY
        rows = [line.split() for line in second.run("ls", "every").splitlines()[1:]]
    assert [(row[0], row[1], row[-1]) for row in rows] == [(n, "4x3", n) for n in sorted(EVERY)]


def test_a_packed_tensor_fills_whole_bytes(daemon):
    save_entries("m.safetensors", {"w": ("F4", [3], b"12")})
    assert "3 elements of e2m1 do not fill whole bytes" in daemon.fail("put", "m", "m.safetensors")


@pytest.mark.parametrize("name", ["e2m1", "e3m2", "c64"])
def test_a_type_that_is_only_stored_is_never_taken_for_numbers(daemon, name):
    save_entries("m.safetensors", EVERY)
    daemon.run("put", "every", "m.safetensors")
    member, file = f"every:{name}", f"m.safetensors:{name}"
    assert f"cannot hold {name}" in daemon.fail("get", member, "-o", "-")
    assert "no product takes" in daemon.fail("matmul", "1,2,3,4", f"@{member}", "-o", "-")
    assert name in daemon.fail("matmul", "1", "1", "--add", f"@{member}", "-o", "-")
    assert "cannot be converted" in daemon.fail("put", "one", file, "--dtype", "f32")
    assert "cannot be converted" in daemon.fail("put", "one", "-", "--dtype", name, input="1 2 3 4")


@pytest.mark.parametrize(
    ("dtype", "codes", "values"),
    [
        ("F8_E8M0", [0, 127, 254, 255], [2.0**-127, 1, 2.0**127, np.nan]),
        ("F8_E4M3FNUZ", [0x01, 0x40, 0xFF, 0x80], [2.0**-10, 1, -240, np.nan]),
        ("F8_E5M2FNUZ", [0x01, 0x40, 0xFF, 0x80], [2.0**-17, 1, -57344, np.nan]),
    ],
)
def test_the_rarer_floats_convert_both_ways(daemon, dtype, codes, values):
    entries = {"": (dtype, [4], bytes(codes))}
    save_entries("m.safetensors", entries)
    daemon.run("put", "rare", "m.safetensors")
    daemon.run("get", "rare", "-o", "wide.npy")
    np.testing.assert_array_equal(np.load("wide.npy"), values)
    daemon.run("put", "rare", "wide.npy", "--dtype", BITS[8][dtype])
    daemon.run("get", "rare", "-o", "got.safetensors")
    assert load_entries("got.safetensors") == entries
