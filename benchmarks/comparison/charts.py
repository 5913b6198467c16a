"""Draws the charts of the docs with gnuplot."""

from dataclasses import dataclass
from pathlib import Path

from .contestants import ERELONG
from .results import Verdict
from .rows import ROWS
from .table import number, ratio, spelled_out
from .toolchain import apt_install, note, run

_BLUE, _ORANGE, _GREY = 0x1F6FB2, 0xE08A1E, 0xA0A6AD


@dataclass(frozen=True)
class Bar:
    name: str
    length: float
    label: str
    color: int


def install() -> None:
    apt_install("gnuplot-nox", Path("/usr/bin/gnuplot"))


def _plot(path: Path, title: str, axis: str, bars: list[Bar], extra: str = "") -> None:
    data = "\n".join(
        f'"{bar.name}" {bar.length} "{bar.label}" {bar.color}' for bar in bars
    )
    script = f"""
set terminal svg size 800,{110 + 26 * len(bars)} font "sans,14" noenhanced \\
    background "white"
$bars << END
{data}
END
set title "{title}" font "sans,16"
set xlabel "{axis}"
set xrange [0:{1.3 * max(bar.length for bar in bars)}]
set yrange [{len(bars) - 0.4}:-0.6]
set border 3 linecolor "gray50"
set tics nomirror out textcolor "black"
set lmargin at screen {0.03 + 0.009 * max(len(bar.name) for bar in bars)}
set ytics scale 0
set style fill solid noborder
unset key
{extra}
plot $bars using 2:0:(0):2:($0-0.35):($0+0.35):4:ytic(1) \\
        with boxxyerror linecolor rgb variable, \\
     $bars using 2:0:3 with labels left offset 0.5,0
"""
    path.write_text(run(["gnuplot"], stdin=script))
    note(f"Wrote {path}")


def _main_job(verdict: Verdict, path: Path) -> None:
    (cpu,) = (c for c in verdict.comparisons if c.figure == "cpu")
    times = sorted({ERELONG: cpu.erelong, **cpu.peers}.items(), key=lambda t: t[1])
    bars = [
        Bar(
            spelled_out(entry),
            time,
            number(time),
            _BLUE if entry == ERELONG else _GREY,
        )
        for entry, time in times
    ]
    axis = "CPU time of a request over all threads, in ns (less is better)"
    _plot(path, verdict.row.title, axis, bars)


def _ratios(verdicts: list[Verdict], path: Path) -> None:
    bars = []
    for verdict in verdicts:
        worst = min(verdict.comparisons, key=lambda comparison: comparison.ratio)
        label = f"{ratio(worst.ratio, 1)}x {spelled_out(worst.best)}"
        color = _BLUE if verdict.met else _ORANGE
        bars.append(Bar(verdict.row.title, worst.ratio, label, color))
    axis = "Each row's worst ratio (blue: target met; orange: missed)"
    level = 'set arrow from 1, graph 0 to 1, graph 1 nohead dashtype 2 lc "gray80"'
    _plot(path, "How many times better erelong is than its rival", axis, bars, level)


def draw(verdicts: list[Verdict], directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    _ratios(verdicts, directory / "ratios.svg")
    if verdicts[0].row == ROWS[0]:
        _main_job(verdicts[0], directory / "main_job.svg")
