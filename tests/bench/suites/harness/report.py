"""Rows and verdicts, in the forms that the suites in C print."""

import json
import statistics
import sys
from typing import Any

from .case import Case
from .sides import OURS, MissingError, WrongError

Row = dict[str, Any]
Figures = dict[str, float]
Faults = dict[str, str]  # Why a side is left out of a case, by its name.


def describe(error: Exception) -> str:
    is_ours = isinstance(error, (MissingError, WrongError))
    return " ".join(f"{'' if is_ours else type(error).__name__ + ':'} {error}".split())[:300]


def spread(values: list[float]) -> Figures:
    return {"median": statistics.median(values), "least": min(values), "most": max(values)}


def summary(seconds: list[float], unit: str) -> Figures:
    return spread([1e6 * each if unit == "us" else 1 / each for each in seconds])


def scores(case: Case, sides: dict[str, Figures], faults: Faults) -> Row:
    is_time = case.unit == "us"
    peers = sorted(sides.keys() & case.peers, key=lambda name: sides[name]["median"])
    peer_name = peers[0 if is_time else -1] if peers else case.peers[0]
    row: Row = {"ours": None, "peer": None, "unit": case.unit, "ratio": None}
    for name, key, prefix in (OURS, "ours", ""), (peer_name, "peer", "peer_"):
        if own := sides.get(name):
            row |= {
                key: own["median"],
                f"{prefix}least": own["least"],
                f"{prefix}most": own["most"],
            }
    if row["ours"] and row["peer"]:
        row["ratio"] = row["peer"] / row["ours"] if is_time else row["ours"] / row["peer"]
    row |= {"peer_name": peer_name, "sides": sides, "missing": [*faults]}
    if faults:
        label = "peer missing" if OURS in sides else "FAILED"
        row["note"] = f"{label}: " + "; ".join(f"{name} ({why})" for name, why in faults.items())
    return row


def print_heading(row: Row) -> None:
    print(f"{row['suite']} on {row['device']}")
    print(f"{'case':28} {'ours':>9} {'peer':>9} {'unit':8} {'ratio':>6}  against")


def print_row(row: Row, as_json: bool) -> None:
    """In a table, each side's figures follow on a line of their own."""

    def cell(key: str, width: int, places: int) -> str:
        return f"{'-':>{width}}" if row[key] is None else f"{row[key]:{width}.{places}f}"

    figures = f"{cell('ours', 9, 1)} {cell('peer', 9, 1)} {row['unit']:8} {cell('ratio', 6, 3)}"
    note = f" [{row['note']}]" if "note" in row else ""
    lines = [f"{row['case']:28} {figures}  {row['peer_name']}{note}"]
    for name, side in row["sides"].items():
        lines.append(f"    {name:16}" + "".join(f" {key}={side[key]:.1f}" for key in side))
    print(json.dumps(row) if as_json else "\n".join(lines), flush=True)


def print_figures(row: Row, as_json: bool) -> None:
    """Of a study."""
    lines = [f"{row['case']} on {row['device']} {row.get('note', '')}"]
    for label, own in row["figures"].items():
        lines.append(f"    {label:56} {own['median']:9.4g}  {own['least']:.4g}–{own['most']:.4g}")
    print(json.dumps(row) if as_json else "\n".join(lines), flush=True)


def verdict(rows: list[Row]) -> str:
    """Of the rows of one target."""
    ratios = [row["ratio"] for row in rows if row["ratio"]]
    must, must_mean = rows[0]["must"], rows[0]["must_mean"]
    words, outcome = f"{rows[0]['target']:20} {len(ratios)} of {len(rows)} measured", "unknown"
    if len(ratios) == len(rows):
        mean = statistics.geometric_mean(ratios)
        outcome = "met" if mean >= must_mean and min(ratios) >= must else "SHORT"
        words += f", geometric mean {mean:.3f} (must {must_mean:.2f})" if must_mean else ""
        words += f", least {min(ratios):.3f} (must {must:.2f})" if must else ""
    return f"{outcome:8} {words}"


def print_verdicts(rows: list[Row], as_json: bool) -> None:
    targets = dict.fromkeys(row["target"] for row in rows if "target" in row)
    lines = [verdict([row for row in rows if row.get("target") == name]) for name in targets]
    print("", *lines, sep="\n", file=sys.stderr if as_json else sys.stdout)
