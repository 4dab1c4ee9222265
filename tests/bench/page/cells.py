"""How figures are written in a table."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

Row = dict[str, Any]
Figures = dict[str, float]  # A median, and perhaps its least and most.
UNITS = {"us": " µs", "1/s": "/s", "tokens/s": " tokens/s"}
ABSENT = "–"


class Column(NamedTuple):
    heading: str
    cell: Callable[[Row], str]
    is_text: bool = False


def number(value: float | None) -> str:
    if value is None:
        return ABSENT
    return f"{value:,.0f}" if value >= 100 or value == int(value) else f"{value:.3g}"


def ranged(figures: Figures | None, unit: str = "") -> str:
    if not figures:
        return ABSENT
    least, most = number(figures.get("least")), number(figures.get("most"))
    return number(figures["median"]) + unit + (f" ({least}–{most})" if least != most else "")


def side(row: Row, name: str) -> Figures | None:
    """The name is "ours", "peer", or that of any side."""
    if name not in ("ours", "peer"):
        return row.get("sides", {}).get(name)
    prefix = "peer_" if name == "peer" else ""
    ends = {end: row[prefix + end] for end in ("least", "most") if prefix + end in row}
    return {"median": row[name], **ends} if row.get(name) else None


def side_column(heading: str, name: str, with_unit: bool = False) -> Column:
    return Column(
        heading, lambda row: ranged(side(row, name), UNITS[row["unit"]] if with_unit else "")
    )


def key_column(heading: str, key: str) -> Column:
    return Column(heading, lambda row: number(row.get(key)))


def detail_column(heading: str, name: str, key: str) -> Column:
    return Column(heading, lambda row: number(row.get("sides", {}).get(name, {}).get(key)))


def card(row: Row) -> str:
    return str(row["device"]).removeprefix("NVIDIA ")


def against(value: float | None, must: float) -> str:
    """The target, and whether the value misses it."""
    if not must:
        return ABSENT
    return f"{must:.2f}" + (" **missed**" if value is not None and value < must else "")


def ratio(row: Row) -> str:
    if row["ratio"] is None:
        return "no peer" if row["ours"] else "**failed**"
    return f"{row['ratio']:.2f}"


def lay_out(headings: list[str], are_text: list[bool], lines: Iterable[list[str]]) -> str:
    rule = ["---" if is_text else "--:" for is_text in are_text]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (headings, rule, *lines))


def table(columns: list[Column], rows: list[Row]) -> str:
    """A column with no figure is left out."""
    columns = [each for each in columns if any(each.cell(row) != ABSENT for row in rows)]
    lines = ([each.cell(row) for each in columns] for row in rows)
    return lay_out([each.heading for each in columns], [each.is_text for each in columns], lines)


def study_table(rows: list[Row], with_growth: bool) -> str:
    """A column for each case, and a line for each of their figures."""

    def line(label: str) -> list[str]:
        own = [row["figures"].get(label) for row in rows]
        cells = [label, *map(ranged, own)]
        if with_growth:
            first, last = (each and each["median"] for each in (own[0], own[-1]))
            cells.append(f"{last / first:.1f}" if first and last else ABSENT)
        return cells

    headings = ["", *(f"`{row['case']}`" for row in rows), *["Last / first"] * with_growth]
    labels = dict.fromkeys(label for row in rows for label in row["figures"])
    return lay_out(headings, [not heading for heading in headings], map(line, labels))
