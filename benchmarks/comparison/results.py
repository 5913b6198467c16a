"""Runs the contestants in turn, and holds their medians against the targets."""

import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from .contestants import ERELONG, FLOORS, Contestant, Figures
from .rows import Row
from .toolchain import Failure, note

# By workload, then by entry such as "Folly:heap": the figures of each round.
Runs = dict[str, dict[str, list[Figures]]]


def peer_of(entry: str) -> str:
    return entry.partition(":")[0]


@dataclass(frozen=True)
class Comparison:
    """The medians of one figure."""

    figure: str
    erelong: float
    peers: dict[str, float]
    best: str

    @property
    def ratio(self) -> float:
        return self.peers[self.best] / self.erelong


@dataclass(frozen=True)
class Verdict:
    row: Row
    comparisons: list[Comparison]
    cache_line_hop: float
    fired_early: bool

    @property
    def met(self) -> bool:
        worst = min(comparison.ratio for comparison in self.comparisons)
        return worst >= self.row.target and not self.fired_early


def _entries(
    contestants: dict[str, Contestant], row: Row
) -> list[tuple[str, Contestant, str]]:
    """Each entry for a row: its name, its program and the workload's name there."""
    entries = []
    for entrant in (ERELONG, FLOORS, *row.peers):
        contestant = contestants[entrant]
        wanted = "cache_line_hop" if entrant == FLOORS else row.workload
        names = [n for n in contestant.workloads if n.partition(":")[0] == wanted]
        if not names:
            raise Failure(f"{entrant} has no workload called {wanted}")
        entries += [(entrant + n.removeprefix(wanted), contestant, n) for n in names]
    return entries


def measure(contestants: dict[str, Contestant], rows: list[Row], rounds: int) -> Runs:
    """Keeps a workload's entries together, since the machine's speed drifts."""
    plan = {row.workload: _entries(contestants, row) for row in rows}
    runs: Runs = {workload: defaultdict(list) for workload in plan}
    for turn in range(rounds):
        for done, workload in enumerate(runs, start=turn * len(runs)):
            percent = 100 * done // (rounds * len(runs))
            note(f"[{percent:3}%] round {turn + 1} of {rounds}: {workload}")
            entries = plan[workload]
            first = turn % len(entries)
            for entry, contestant, name in entries[first:] + entries[:first]:
                runs[workload][entry].append(contestant.time(name))
    return runs


def _compare(row: Row, figure: str, entries: dict[str, list[Figures]]) -> Comparison:
    peers = {
        entry: median(figures[figure] for figures in rounds)
        for entry, rounds in entries.items()
        if entry != FLOORS
    }
    erelong = min(peers.pop(e) for e in entries if peer_of(e) == ERELONG)
    rivals = [entry for entry in peers if row.only_rival in (None, peer_of(entry))]
    return Comparison(figure, erelong, peers, min(rivals, key=peers.__getitem__))


def judge(rows: list[Row], runs: Runs) -> list[Verdict]:
    verdicts = []
    for row in rows:
        entries = runs.get(row.workload, {})
        if ERELONG not in entries:
            raise Failure(f"erelong has no run of {row.workload}; see --rows")
        comparisons = [_compare(row, figure, entries) for figure in row.figures]
        hop = median(figures["wall"] for figures in entries[FLOORS])
        early = any(figures.get("early") for figures in entries[ERELONG])
        verdicts.append(Verdict(row, comparisons, hop, early))
    return verdicts


def save(runs: Runs, path: Path) -> None:
    path.write_text(json.dumps(runs, indent=1) + "\n")


def load(path: Path) -> Runs:
    try:
        runs: Runs = json.loads(path.read_text())
    except ValueError as error:
        raise Failure(f"{path} was not written by --save: {error}") from error
    return runs
