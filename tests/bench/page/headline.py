"""The README's table: what a client gets through the daemon, as far as it is measured."""

from typing import NamedTuple

import cells
from cells import Row


class Line(NamedTuple):
    suite: str
    case: str
    load: str
    against: str = ""  # By default, the row's own name for its peer.
    side: str = "peer"


MPS = "NVIDIA MPS"
LINES = [
    Line("sharing", "shared", "14 programs on the same weights, in products", MPS),
    Line("sharing", "private", "14 programs on their own weights, in products", MPS),
    Line("layers", "moe-shared", "14 programs on one Qwen3 expert layer, in requests", MPS),
    Line("search", "top10-shared", "14 programs searching a million vectors, in queries", MPS),
    Line("models", "qwen3-decode", "Eight workers decoding with four layers of Qwen3-30B", MPS),
    Line("models", "llama-decode", "Eight workers decoding with four layers of Llama-3-8B", MPS),
    Line("models", "llama-prefill", "Those workers reading a prompt", MPS, "MPS"),
    Line("layers", "moe-qwen3-4096", "A Qwen3 expert layer of 4,096 resident tokens"),
    Line("search", "top10-64", "The top 10 of a million vectors, for 64 queries"),
    Line("quantised", "int4-16", "16 rows times a resident 4-bit weight"),
    Line("sharing", "alone", "One 16×4096×4096 product, from host memory and back", "cuBLASLt"),
    Line("served", "served-8192", "An 8192×8192×8192 product of resident matrices"),
    Line("served", "served-qwen3-up", "The up product of Qwen3's 128 experts, resident"),
    Line("served", "served-mixtral-up", "The up product of Mixtral's 8 experts, resident"),
    Line("served", "served-chain", "A small product that needs the one before it"),
    Line("served", "served-mixed-small", "A list of 256 small products", "cuBLAS"),
    Line("blas", "matmul-f64-8192", "NumPy's 8192×8192×8192 in f64, with the drop-in", "OpenBLAS"),
]


def line_cells(line: Line, row: Row) -> list[str]:
    """Empty without both sides."""
    ours, peer = cells.side(row, "ours"), cells.side(row, line.side)
    if not ours or not peer:
        return []
    gain = ours["median"] / peer["median"]
    ratio = row["ratio"] if line.side == "peer" else 1 / gain if row["unit"] == "us" else gain
    figure = cells.ranged(ours, cells.UNITS[row["unit"]])
    return [line.load, figure, line.against or row["peer_name"], f"{ratio:.2f}", cells.card(row)]


def render(rows: list[Row]) -> str:
    by_case = {(row["suite"], row["case"]): row for row in rows}
    lines = (line_cells(line, by_case.get((line.suite, line.case), {})) for line in LINES)
    headings = ["Load", "gemmd: median (range)", "Against", "Ratio", "Card"]
    return cells.lay_out(headings, [True, False, True, False, True], filter(None, lines))
