"""Usage: envelope_seeds.py FOLDER
Writes sessions for fuzz_envelope.c, with the requests whose views are too many for it to guess.
Messages are in protobuf's text form."""

import struct
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

PROTO = Path(__file__).resolve().parents[2] / "proto/wire"
PAUSE, IS_PAYLOAD, AS_OPERATOR = 4, 64, 128  # Flags.
STREAM = "stream: true"

# A request but for its id, or else the start of the payloads that follow.
Step = str | bytes


def handle(index: int) -> str:
    """Of the session's handles, while it has closed none."""
    return f"handle: {((index + 1) << 20) + index}"


ZEROS, RESULTS = handle(0), handle(1)
TENSORS = 2 * ["tensor_create { type: TYPE_UINT8 shape: 65536 }"]


def view(kind: str, rows: int, cols: int, place: str = ZEROS, groups: int = 0) -> str:
    stack = f"groups: {groups} group_stride: {rows * cols}" if groups else ""
    layout = f"rows: {rows} cols: {cols} row_stride: {cols} col_stride: 1 {stack}"
    return f"{{ type: TYPE_{kind} {layout} place {{ {place} }} }}"


def eager(size_bytes: int) -> str:
    return f"input_bytes: {size_bytes} payload_bytes: {size_bytes}"


def upload(request: str, size_bytes: int) -> list[Step]:
    return [f"input_bytes: {size_bytes} {request}", f"payload_bytes: {size_bytes} chunk {{}}"]


def layer(kind: str, weight: str, rest: str) -> str:
    """Of three tokens, with every width 32."""
    weights = f"up {{ {weight} }} gate {{ {weight} }} down {{ {weight} }}"
    y = view("BF16", 3, 32, RESULTS)
    return (
        f"{kind} {{ x {view('BF16', 3, 32)} y {y} {weights} activation: ACTIVATION_SILU {rest} }}"
    )


ROUTING = f"choices {view('INT32', 3, 2)} weights {view('F32', 3, 2)}"


def dense_layers() -> list[Step]:
    biases = (f"{name}_bias {{ view {view('F32', 1, 32)} }}" for name in ("up", "gate", "down"))
    take = f"table {view('F16', 9, 8)} ids {view('INT64', 1, 2, STREAM)}"
    return [
        *TENSORS,
        layer("mlp", f"view {view('BF16', 32, 32)}", f"{' '.join(biases)} limit: 7 up_offset: 1"),
        struct.pack("<2q", 8, 3),
        f"{eager(16)} take {{ {take} rows {view('F16', 2, 8, STREAM)} }}",
    ]


def expert_layers() -> list[Step]:
    sent = f"choices {view('INT32', 3, 2, STREAM)} weights {view('F32', 3, 2)}"
    return [
        *TENSORS,
        struct.pack("<6i", 0, 3, -1, 1, 4, 1),
        f"{eager(24)} " + layer("moe", f"view {view('BF16', 32, 32, groups=4)}", sent),
        f"keep {{ {2 * ('list ' + view('BF16', 32, 32))} }}",
        layer("moe", handle(2).replace("handle", "kept"), ROUTING),
        f"close {{ {handle(2)} }}",
    ]


def quantized(name: str, planes: str, groups: int = 0) -> str:
    """The transpose of a weight of 32×32."""
    layout = f"rows: 32 cols: 32 row_stride: 1 col_stride: 32 groups: {groups} group_stride: 1024"
    return f"{{ view {{ {layout} }} format: FORMAT_{name} rows: 32 cols: 32 {planes} }}"


def planes(data: str, scales: str, block_cols: int, block_rows: int = 1) -> str:
    return f"data {data} scales {scales} block_rows: {block_rows} block_cols: {block_cols}"


def quantized_products() -> Iterator[tuple[str, list[Step]]]:
    words, scales, zeros = view("INT32", 4, 32), view("F16", 2, 32), view("INT32", 2, 4)
    formats = {
        "FP8": planes(view("E4M3", 32, 32), view("F32", 2, 2), 16, 16),
        "INT8": planes(view("INT8", 32, 32), view("BF16", 32, 1), 32),
        "NVFP4": planes(view("UINT8", 32, 16), view("E4M3", 32, 2), 16)
        + f" global_scale {view('F32', 1, 1)}",
        "INT4": planes(view("INT32", 32, 4), view("F16", 32, 2), 16),
        "GPTQ": f"{planes(words, scales, 16)} zeros {zeros} g_idx {view('INT32', 1, 32)}",
        "AWQ": f"{planes(view('INT32', 32, 4), scales, 16)} zeros {zeros}",
    }
    for name, own in formats.items():
        rest = f"a {view('F16', 3, 32)} d {view('F16', 3, 32, STREAM)}"
        yield name.lower(), [TENSORS[0], f"problem {{ {rest} b_quantized {quantized(name, own)} }}"]


def quantized_experts() -> list[Step]:
    stacks = planes(view("UINT8", 32, 16, groups=2), view("E8M0", 32, 1, groups=2), 32)
    return [*TENSORS, layer("moe", f"quantized {quantized('MXFP4', stacks, 2)}", ROUTING)]


def blocks_and_batches() -> list[Step]:
    scaled = f"a {view('E4M3', 3, 130)} b {view('E4M3', 130, 8)} d {view('BF16', 3, 8, STREAM)}"
    scaled += f" scale_a {view('F32', 3, 2)} scale_b {view('F32', 2, 1)} scale_block: 128"
    batch = f"a {view('F32', 2, 4, groups=3)} b {view('F32', 4, 4)}"
    batch += f" d {view('F32', 2, 4, RESULTS, groups=3)} row_invariant: true"
    return [*TENSORS, f"problem {{ {scaled} }}", f"problem {{ {batch} }}"]


def search(corpus: str, rows: int) -> str:
    problem = f"a {view('F32', 2, 16, STREAM)} b {view('F32', 16, rows, corpus)}"
    problem += f" d {view('F32', 2, 3, STREAM)}"
    return f"{eager(128)} topk {{ problem {{ {problem} }} ids {view('INT64', 2, 3, STREAM)} }}"


def resident_search() -> list[Step]:
    problem = f"a {view('F64', 2, 4)} b {view('F64', 4, 300)} d {view('F64', 2, 5, RESULTS)}"
    ids = view("INT64", 2, 5, f"{RESULTS} offset_bytes: 1024")
    return [*TENSORS, f"topk {{ problem {{ {problem} }} ids {ids} smallest_first: true }}"]


def appends() -> list[Step]:
    append = upload('set_append { name: "c" tensors { type: TYPE_F32 shape: [4, 16] } }', 256)
    return [
        *append,
        search(handle(0), 4),
        *append,
        search(handle(1), 8),
        'set_warm { name: "c" }',
        'set_remove { name: "c" }',
        search(handle(0), 4),
    ]


def pages() -> list[Step]:
    """A put with a listing, of tensors of one f32 each."""
    listing = b"".join(name + struct.pack("<x3q", 3, 1, 1) for name in (b"b", b"a", b"c"))
    put = f'set_put {{ name: "s" listing_bytes: {len(listing)} listed_count: 3 }}'
    return [
        bytes(12) + listing,
        *upload(put, 12 + len(listing)),
        f"set_tensors {{ set {{ {handle(0)} member: 1 }} count: 5 }}",
        f'set_tensors {{ set {{ {handle(0)} }} name: "c" }}',
        "set_list {}",
        'set_list { after: "a/s" }',
    ]


def loads() -> list[Step]:
    load = 'set_load { name: "m" path: "/model" }'
    return [
        load,
        'set_open { name: "system/m" }',
        'set_warm { name: "system/m" }',
        load,
        'set_unload { name: "system/m" }',
        search(f"{handle(0)} member: 1", 16),
        "session_list {}",
    ]


def encode(request: str) -> bytes:
    command = ["protoc-c", f"-I{PROTO}", "--encode=gemmd.wire.ClientEnvelope", "gemmd.proto"]
    return subprocess.check_output(command, input=f"requests {{ {request} }}".encode())


def session(steps: list[Step], flags: int) -> bytes:
    written, last_id = b"", 1
    for step in steps:
        if isinstance(step, bytes):
            own, data = IS_PAYLOAD, step
        else:
            last_id += "chunk" not in step
            own, data = PAUSE, encode(f"id: {last_id} {step}")
        written += struct.pack("<BH", flags | own, len(data)) + data
    return written


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True)
    layers = dense_layers, expert_layers, quantized_experts
    for make in *layers, blocks_and_batches, resident_search, appends:
        (folder / make.__name__).write_bytes(session(make(), 0))
    for make in pages, loads:
        (folder / make.__name__).write_bytes(session(make(), AS_OPERATOR))
    for name, steps in quantized_products():
        (folder / name).write_bytes(session(steps, 0))


if __name__ == "__main__":
    main()
