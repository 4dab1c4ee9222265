#!/usr/bin/env python3
"""Adds the output of `gemmd-bench --json` to docs/figures.jsonl, and from that writes the tables
and charts of docs/performance.md and the README's table.

A new row replaces the one of its case, and all others stay. Lines that are not rows are skipped.
Only what lies between the pages' markers changes, and only in sections that have rows.
"""

import argparse
import json
import statistics
import sys
from collections.abc import Iterable
from pathlib import Path

import cells
import charts
import headline
from cells import Row
from sections import SECTIONS, Section

SCOPES = {"kernels": "**Kernel only**, measured", "core": "**The daemon's thread only**, measured"}
DEVICES = {"fake": "a fake device"}
REPLACED_WHOLE = "random", "sweep"  # Another seed or count of clients gives other cases.


def means(rows: list[Row], has_table: bool) -> Iterable[str]:
    """A sentence for each group of cases whose mean has a target."""
    for name in dict.fromkeys(row["target"] for row in rows if row.get("must_mean")):
        group = [row for row in rows if row.get("target") == name]
        if not (measured := [row for row in group if row["ratio"]]):
            continue
        mean = statistics.geometric_mean(row["ratio"] for row in measured)
        count = len(group) if measured == group else f"{len(measured)} measured of {len(group)}"
        target = cells.against(mean, group[0]["must_mean"])
        yield f"The {count} `{name}` cases have a geometric mean of {mean:.2f} (target {target})."
        if not has_table:
            worst = min(measured, key=lambda row: row["ratio"])
            target = cells.against(worst["ratio"], worst["must"])
            yield f"The lowest is `{worst['case']}`, at {cells.ratio(worst)} (target {target})."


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


def origin(section: Section, rows: list[Row]) -> str:
    def cases_on(device: str) -> str:
        return ", ".join(f"`{row['case']}`" for row in rows if row["device"] == device)

    usual, *others = sorted(
        dict.fromkeys(row["device"] for row in rows if row["device"]),
        key=lambda device: -sum(row["device"] == device for row in rows),
    )
    exceptions = "".join(f"; {cases_on(device)} on {device}" for device in others)
    name = "the cpu device" if "OpenBLAS" in usual else DEVICES.get(usual, usual)
    if processors := rows[0].get("processors"):
        name += f", with {processors} processors"
    return f"{SCOPES.get(section.suite, 'Measured')} on {name}{exceptions}."


def render(section: Section, rows: list[Row], folder: Path) -> str:
    if not any(row.get("ours") or row.get("figures") for row in rows):
        return f"No case could be run on {rows[0]['device'] or 'the device'}."
    parts = [origin(section, rows)]
    if "figures" in rows[0]:
        parts.append(cells.study_table(rows, section.shows_growth and len(rows) > 1))
        parts += (f"`{row['case']}` **failed**." for row in rows if "note" in row)
    elif section.columns:
        parts.append(cells.table(section.columns, rows))
    parts.append("\n".join(means(rows, bool(section.columns))))
    if section.chart_title and (picture := chart(section, rows)):
        (folder / "charts").mkdir(exist_ok=True)
        (folder / "charts" / f"{section.name}.svg").write_text(picture, encoding="utf-8")
        parts.append(f"![{section.chart_title}](charts/{section.name}.svg)")
    return "\n\n".join(filter(None, parts))


def fill(path: Path, parts: dict[str, str]) -> None:
    page = path.read_text(encoding="utf-8")
    for name, text in parts.items():
        begin, end = f"<!-- {name} -->\n", f"<!-- /{name} -->"
        if begin not in page or end not in page:
            sys.exit(f"{path} has no markers for '{name}'")
        page = f"{page.partition(begin)[0]}{begin}{text}\n{end}{page.partition(end)[2]}"
    path.write_text(page, encoding="utf-8")


def read_rows(file: Path) -> list[Row]:
    """A run that was killed may have left a part of a line."""
    lines = file.read_text(encoding="utf-8").splitlines()
    return [json.loads(line) for line in lines if line.startswith('{"suite"') and line[-1] == "}"]


def merge(old: list[Row], new: list[Row]) -> list[Row]:
    """Rows that no section shows are left out."""
    for section in SECTIONS:
        if section.name in REPLACED_WHOLE and any(map(section.takes, new)):
            old = [row for row in old if not section.takes(row)]
    rows = {(row["suite"], row["case"], row.get("target") == "random"): row for row in old + new}
    return [row for row in rows.values() if any(section.takes(row) for section in SECTIONS)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE")
    own_root = Path(__file__).resolve().parents[3]
    parser.add_argument("--root", type=Path, default=own_root, help="it has README.md and docs/")
    arguments = parser.parse_args()

    docs, new = (
        arguments.root / "docs",
        [row for file in arguments.files for row in read_rows(file)],
    )
    if arguments.files and not new:
        parser.error("there are no rows in these files; was gemmd-bench given --json?")
    for row in new:
        if "FAILED" in row.get("note", "") or "missing" in row.get("note", ""):
            print(f"{row['suite']} {row['case']}: {row['note']}", file=sys.stderr)
    rows = merge(read_rows(docs / "figures.jsonl"), new)
    parts = {
        each.name: render(each, own, docs)
        for each in SECTIONS
        if (own := [*filter(each.takes, rows)])
    }
    fill(docs / "performance.md", parts)
    fill(arguments.root / "README.md", {"headline": headline.render(rows)})
    (docs / "figures.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))


if __name__ == "__main__":
    main()
