"""Compares what a file of twenty stages costs to compile with erelong and Folly."""

import os
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from .builds import folly_compile_flags
from .table import markdown
from .toolchain import ROOT, Command, bazel, compile_command, compiler, note, run


def _abseil() -> Path:
    bazel("build", "--nobuild", "//benchmarks:twenty_stages")  # Fetches Abseil.
    external = Path(bazel("info", "output_base")) / "external"
    return next(external.glob("abseil-cpp*/absl")).parent


def _compile(arguments: Command, output: Path) -> tuple[float, int]:
    """The compiler's CPU seconds, and the bytes of code and constants."""
    before = os.times()
    run([*compile_command(), "-c", *arguments, "-o", output])
    after = os.times()
    seconds = after.children_user - before.children_user
    seconds += after.children_system - before.children_system
    _header, sizes = run(["size", output]).splitlines()
    return seconds, int(sizes.split()[0])


def compare(rounds: int) -> str:
    with TemporaryDirectory() as scratch:
        (Path(scratch) / "erelong").symlink_to(ROOT)
        files: list[Command] = [
            ["benchmarks/twenty_stages.cc", "-I", scratch, "-isystem", _abseil()],
            ["benchmarks/peers/folly_twenty_stages.cc", *folly_compile_flags()],
        ]
        costs = []
        for turn in range(rounds):
            note(f"Round {turn + 1} of {rounds}")
            costs.append([_compile(file, Path(scratch) / "out.o") for file in files])
    ours, theirs = ([median(cost) for cost in zip(*runs)] for runs in zip(*costs))
    figures = (("Compile time, CPU s", ".2f"), ("Code size, bytes", ",.0f"))
    lines = [
        [name, format(our, style), format(their, style), f"{their / our:.2f}"]
        for (name, style), our, their in zip(figures, ours, theirs)
    ]
    title = f"Twenty stages, {Path(compiler()).name} -O2"
    return markdown([title, "erelong", "Folly", "Ratio"], lines)
