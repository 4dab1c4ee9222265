"""The generated parts of docs/performance.md: which rows each takes, and its columns."""

import re
from dataclasses import dataclass

import cells
from cells import Column, Row, detail_column, key_column, side_column

LEAST_FIRST_RATIO = 1 / 1.1


@dataclass
class Section:
    name: str  # Of its markers, and of its chart.
    suite: str
    columns: list[Column]
    chart_title: str = ""
    pattern: str = ".*"  # Of its cases; in the kernels suite, of their targets.
    shows_growth: bool = False

    def takes(self, row: Row) -> bool:
        name = row.get("target", "") if self.suite == "kernels" else row["case"]
        return row["suite"] == self.suite and bool(re.fullmatch(self.pattern, name))


def first_call(row: Row) -> str:
    ours, plain = cells.side(row, "ours") and row["sides"]["ours"], cells.side(row, "plain")
    if not ours or not plain:
        return cells.ABSENT
    ratio = plain["first_us"] / ours["first_us"]
    return f"{ratio:.2f}" + (" **missed**" if ratio < LEAST_FIRST_RATIO else "")


def plain_contexts(row: Row) -> str:
    return cells.number(row["plain"]) + cells.UNITS[row["unit"]] if "plain" in row else cells.ABSENT


CASE = Column("Case", lambda row: f"`{row['case']}`", is_text=True)
PEER = Column("Peer", lambda row: row["peer_name"] or cells.ABSENT, is_text=True)
VERDICT = [
    Column("Ratio", cells.ratio),
    Column("Target", lambda row: cells.against(row["ratio"], row.get("must", 0))),
]
TIMES = [side_column("gemmd, µs", "ours"), side_column("Peer, µs", "peer")]
SIDES = [side_column("gemmd", "ours", True), side_column("The peer's", "peer", True)]
RATES = [key_column("gemmd, TFLOP/s", "tflops"), key_column("Peer, TFLOP/s", "peer_tflops")]
FLOOR = key_column("Floor, µs", "floor_us")
HOST = [key_column("gemmd's host, µs", "host_us"), key_column("Peer's host, µs", "peer_host_us")]
MODEL_SIDES = {
    "ours": "gemmd",
    "MPS": "MPS",
    "limit": "Limit",
    "contexts": "A context each",
    "cpu": "CPU only",
}
MODEL_MEMORY = [
    detail_column(f"{heading}: {what}, MiB", name, key)
    for name, heading in (("ours", "gemmd"), ("MPS", "MPS"))
    for what, key in (("GPU", "gpu_mib"), ("a worker", "resident_mib"))
]

SECTIONS = [
    Section(
        "served",
        "served",
        [CASE, *TIMES, PEER, *VERDICT],
        "One client's products: speed over the peer's",
    ),
    Section(
        "sharing",
        "sharing",
        [
            CASE,
            *SIDES,
            PEER,
            Column("Plain", plain_contexts),
            key_column("Batch", "batch"),
            *VERDICT,
        ],
        "Sharing: speed over the peer's",
        "(?!sweep|neighbour|crowd).*",
    ),
    Section("sweep", "sharing", [], "Products a second, with the load of `shared`", "sweep-.*"),
    Section(
        "neighbour",
        "sharing",
        [
            side_column("p99, µs", "ours"),
            side_column("Under MPS", "peer"),
            key_column("Plain", "plain"),
            key_column("The big one keeps, %", "kept_percent"),
            key_column("Under MPS", "mps_kept_percent"),
            *VERDICT,
        ],
        pattern="neighbour",
    ),
    Section(
        "neighbour-ragged",
        "sharing",
        [
            CASE,
            side_column("p99, µs", "ours"),
            key_column("Beside `mixtral-up`", "ragged_m_p99_us"),
            key_column("Beside ragged K", "ragged_k_p99_us"),
            *VERDICT,
        ],
        pattern="neighbour-ragged",
    ),
    Section(
        "crowd",
        "sharing",
        [
            key_column("To first result, µs", "ours"),
            key_column("Plain", "peer"),
            key_column("Daemon, KiB each", "daemon_kib_each"),
            key_column("GPU, KiB each", "device_kib_each"),
            key_column("Plain", "plain_card_kib_each"),
            *VERDICT,
        ],
        pattern="crowd",
    ),
    Section(
        "layers",
        "layers",
        [CASE, *SIDES, PEER, side_column("Liger", "Liger", True), *VERDICT],
        "Layers: speed over PyTorch's",
    ),
    Section("search", "search", [CASE, *SIDES, PEER, *VERDICT], "Search: speed over the peer's"),
    Section(
        "quantised",
        "quantised",
        [CASE, *TIMES, PEER, *VERDICT],
        "Quantised weights: speed over the peer's",
    ),
    Section(
        "models",
        "models",
        [
            CASE,
            *(
                side_column(f"{heading}, tokens/s", name)
                if name == "ours"
                else side_column(heading, name)
                for name, heading in MODEL_SIDES.items()
            ),
            PEER,
            *VERDICT,
        ],
    ),
    Section("models-memory", "models", [CASE, *MODEL_MEMORY], pattern=".*-decode"),
    Section("one_copy", "one_copy", []),
    Section("encoder", "encoder", []),
    Section("overhead", "overhead", []),
    Section("layer_call", "layer_call", []),
    Section(
        "blas",
        "blas",
        [
            CASE,
            side_column("`auto`, µs", "ours"),
            side_column("Plain, µs", "peer"),
            side_column("`always`, µs", "always"),
            *VERDICT,
            Column("Ratio of first calls", first_call),
        ],
    ),
    Section("checkpoint", "checkpoint", []),
    Section("sets", "sets", [], shows_growth=True),
    Section("appends", "appends", [], shows_growth=True),
    Section(
        "dense",
        "kernels",
        [CASE, *TIMES, *RATES, *VERDICT],
        "Dense products, kernel only: speed over cuBLASLt's",
        "dense|unaligned|layouts|fp8|int8|tf32|f32|f64",
    ),
    Section(
        "ragged",
        "kernels",
        [CASE, *TIMES, FLOOR, *VERDICT],
        "Ragged products, kernel only: speed over CUTLASS's",
        "ragged|wgrad",
    ),
    Section(
        "mixed",
        "kernels",
        [CASE, *TIMES, PEER, FLOOR, *HOST, *VERDICT],
        "Unrelated problems, kernel only: speed over cuBLAS's best",
        "mixed-.*",
    ),
    Section(
        "options", "kernels", [CASE, *TIMES, PEER, *VERDICT], pattern="epilogue|invariant|portable"
    ),
    Section("random", "kernels", [], "Random shapes, kernel only: speed over cuBLASLt's", "random"),
    Section("core", "core", [CASE, side_column("A request, µs", "ours")]),
]
