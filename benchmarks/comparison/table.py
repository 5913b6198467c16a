"""Lays results out as Markdown tables that also read well in a terminal."""

import math

from .results import Comparison, Verdict, peer_of
from .rows import FIGURES

_LEGEND = """\
Medians. Each library shows its best variant. Ratio is the rival's figure over erelong's.
Hop is the time in ns that a cache line took between two cores during that row."""


def number(value: float) -> str:
    return f"{value:.1f}" if value < 100 else f"{value:,.0f}"


def ratio(value: float, decimals: int) -> str:
    """Rounds down, so that a missed target never looks met."""
    return f"{math.floor(value * 10**decimals) / 10**decimals:.{decimals}f}"


def spelled_out(entry: str) -> str:
    return entry.replace(":", ", ").replace("_", " ")


def markdown(header: list[str], lines: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *lines)]
    rule = ["-" * width for width in widths]
    return "\n".join(
        "| " + " | ".join(map(str.ljust, cells, widths)) + " |"
        for cells in (header, rule, *lines)
    )


def _best_variant(comparison: Comparison, peer: str) -> str:
    values = [v for entry, v in comparison.peers.items() if peer_of(entry) == peer]
    return number(min(values)) if values else ""


def _peers(verdicts: list[Verdict]) -> list[str]:
    """Those that have a figure in some row."""
    entries = (entry for v in verdicts for entry in v.comparisons[0].peers)
    return sorted(set(map(peer_of, entries)), key=str.lower)


def _figure_cells(comparison: Comparison, peers: list[str]) -> list[str]:
    return [
        FIGURES[comparison.figure],
        number(comparison.erelong),
        *(_best_variant(comparison, peer) for peer in peers),
        spelled_out(comparison.best),
        ratio(comparison.ratio, 2),
    ]


def of_verdicts(verdicts: list[Verdict]) -> str:
    peers = _peers(verdicts)
    header = ["Workload", "Figure", "erelong", *peers, "Rival", "Ratio"]
    header += ["Target", "Hop", "Met"]
    lines = []
    for verdict in verdicts:
        met = "yes" if verdict.met else "NO: early" if verdict.fired_early else "NO"
        outcome = [f"{verdict.row.target:g}", f"{verdict.cache_line_hop:.0f}", met]
        first, *others = (_figure_cells(c, peers) for c in verdict.comparisons)
        lines.append([verdict.row.title, *first, *outcome])
        lines += [["", *cells, "", "", ""] for cells in others]
    return f"{_LEGEND}\n\n{markdown(header, lines)}"
