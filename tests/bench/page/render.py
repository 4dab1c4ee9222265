#!/usr/bin/env python3
"""Puts the output of `gemmd-bench --json` into docs/performance.md and its charts.

Only the figures between the page's markers change, and only in sections that have rows. Lines that
are not rows are skipped. Of several rows for one case, the last is used.
"""

import argparse
import json
import re
import statistics
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import charts

Row = dict[str, Any]
Column = tuple[str, Callable[[Row], str]]


def number(value: float | None) -> str:
    if value is None:
        return "–"
    return f"{value:,.0f}" if value >= 100 or value == int(value) else f"{value:.3g}"


def figure(key: str) -> Callable[[Row], str]:
    return lambda row: number(row.get(key))


def with_unit(key: str) -> Callable[[Row], str]:
    units = {"us": " µs", "1/s": "/s"}
    return lambda row: number(row.get(key)) + (units[row["unit"]] if row.get(key) else "")


def ratio(row: Row) -> str:
    if row["ratio"] is None:
        return "no peer" if row["ours"] else "**failed**"
    return f"{row['ratio']:.2f}"


def target(row: Row) -> str:
    if not row.get("must"):
        return "–"
    short = row["ratio"] is not None and row["ratio"] < row["must"]
    return f"{row['must']:.2f}" + (" **missed**" if short else "")


CASE: Column = ("Case", lambda row: f"`{row['case']}`")
PEER: Column = ("Peer", lambda row: row["peer_name"] or "–")
VERDICT: list[Column] = [("Ratio", ratio), ("Target", target)]
TIMES: list[Column] = [("gemmd, µs", figure("ours")), ("Peer, µs", figure("peer"))]
RATES: list[Column] = [("gemmd, TFLOP/s", figure("tflops")), ("Peer", figure("peer_tflops"))]
FLOOR: Column = ("Floor, µs", figure("floor_us"))
HOST: list[Column] = [("Host, µs", figure("host_us")), ("Peer's host", figure("peer_host_us"))]
SIDES: list[Column] = [("gemmd", with_unit("ours")), ("Peer's", with_unit("peer")), PEER]


@dataclass
class Section:
    name: str
    takes: Callable[[Row], bool]
    columns: list[Column]
    chart_title: str = ""


def kernels(pattern: str) -> Callable[[Row], bool]:
    return lambda row: bool(re.fullmatch(pattern, row.get("target", "")))


def sharing(pattern: str) -> Callable[[Row], bool]:
    return lambda row: row["suite"] == "sharing" and bool(re.fullmatch(pattern, row["case"]))


def columns_of(**headings: str) -> list[Column]:
    return [(heading, figure(key)) for key, heading in headings.items()]


SECTIONS = [
    Section(
        "dense",
        kernels("dense|unaligned|layouts|fp8|int8|tf32|f32|f64"),
        [CASE, *TIMES, *RATES, *VERDICT],
        "Dense products: speed over cuBLASLt's",
    ),
    Section(
        "ragged",
        kernels("ragged|wgrad"),
        [CASE, *TIMES, FLOOR, *VERDICT],
        "Ragged products: speed over CUTLASS's",
    ),
    Section(
        "mixed",
        kernels("mixed-.*"),
        [CASE, *TIMES, PEER, FLOOR, *HOST, *VERDICT],
        "Unrelated problems: speed over cuBLAS's best",
    ),
    Section("random", kernels("random"), [], "Random shapes: speed over cuBLASLt's"),
    Section(
        "sharing",
        sharing("(?!sweep|neighbour|crowd).*"),
        [CASE, *SIDES, ("Plain", with_unit("plain")), ("Batch", figure("batch")), *VERDICT],
        "Sharing: speed over the peer's",
    ),
    Section("sweep", sharing("sweep-.*"), [], "Products a second, with the load of `shared`"),
    Section(
        "neighbour",
        sharing("neighbour"),
        columns_of(ours="p99, µs", peer="Under MPS", plain="Plain")
        + columns_of(kept_percent="The big one keeps, %", mps_kept_percent="Under MPS")
        + VERDICT,
    ),
    Section(
        "crowd",
        sharing("crowd"),
        columns_of(ours="To first result, µs", peer="Plain", daemon_kib_each="Daemon, KiB each")
        + columns_of(device_kib_each="GPU, KiB each", plain_card_kib_each="Plain")
        + VERDICT,
    ),
]


def table(columns: list[Column], rows: list[Row]) -> str:
    lines = [
        [heading for heading, _ in columns],
        ["---" if column in (CASE, PEER) else "--:" for column in columns],
        *([cell(row) for _, cell in columns] for row in rows),
    ]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def means(rows: list[Row]) -> Iterable[str]:
    """A sentence for each group of cases whose mean has a target."""
    for name in dict.fromkeys(row["target"] for row in rows if row.get("must_mean")):
        group = [row for row in rows if row.get("target") == name]
        measured = [row for row in group if row["ratio"]]
        if not measured:
            continue
        mean = statistics.geometric_mean(row["ratio"] for row in measured)
        worst = min(measured, key=lambda row: row["ratio"])
        count = len(group) if measured == group else f"{len(measured)} measured of {len(group)}"
        missed = ", **missed**" if mean < worst["must_mean"] else ""
        yield (
            f"The {count} `{name}` cases have a geometric mean of {mean:.3f} "
            f"(target {worst['must_mean']:.2f}{missed}).\n"
            f"The lowest is `{worst['case']}`, at {ratio(worst)} (target {target(worst)})."
        ).replace(" (target –)", "")


def chart(section: Section, rows: list[Row]) -> str:
    title = section.chart_title.replace("`", "")
    if section.name == "sweep":
        series = {
            name: points
            for key, name in (("ours", "gemmd"), ("peer", "MPS"), ("plain", "plain"))
            if (points := sorted((row["clients"], row[key]) for row in rows if row.get(key)))
        }
        return charts.rate_lines(title, series) if series else ""
    bars = [(row["case"], row["ratio"], row.get("must", 0)) for row in rows if row["ratio"]]
    return charts.ratio_bars(title, bars) if bars else ""


def render(section: Section, rows: list[Row], folder: Path) -> str:
    parts = [f"Measured on: {', '.join(dict.fromkeys(row['device'] for row in rows))}."]
    if section.columns:
        parts.append(table(section.columns, rows))
    parts += means(rows)
    if section.chart_title and (picture := chart(section, rows)):
        (folder / "charts").mkdir(exist_ok=True)
        (folder / "charts" / f"{section.name}.svg").write_text(picture, encoding="utf-8")
        parts.append(f"![{section.chart_title}](charts/{section.name}.svg)")
    return "\n\n".join(parts)


def read_rows(files: list[Path]) -> list[Row]:
    lines = (line for file in files for line in file.read_text(encoding="utf-8").splitlines())
    rows = (json.loads(line) for line in lines if line.startswith('{"suite"'))
    return list({(row["suite"], row["case"]): row for row in rows}.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    default_page = Path(__file__).resolve().parents[3] / "docs" / "performance.md"
    parser.add_argument("--page", type=Path, default=default_page)
    arguments = parser.parse_args()

    rows = read_rows(arguments.files)
    if not rows:
        parser.error("there are no rows in these files; was gemmd-bench given --json?")
    page = arguments.page.read_text(encoding="utf-8")
    for section in SECTIONS:
        if not (own := [row for row in rows if section.takes(row)]):
            continue
        begin, end = f"<!-- {section.name} -->\n", f"<!-- /{section.name} -->"
        if begin not in page or end not in page:
            parser.error(f"{arguments.page} has no markers for the section '{section.name}'")
        figures = render(section, own, arguments.page.parent)
        page = f"{page.partition(begin)[0]}{begin}{figures}\n{end}{page.partition(end)[2]}"
    arguments.page.write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main()
