"""Runs the workloads of erelong's benchmark and of the peers' programs."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .toolchain import Command, run

Figures = dict[str, float]

ERELONG = "erelong"
FLOORS = "floors"


@dataclass
class Contestant:
    """A program with the command line of peers/main.cc."""

    command: Command

    @cached_property
    def workloads(self) -> list[str]:
        return run(self.command).split()

    def time(self, workload: str) -> Figures:
        figures: Figures = json.loads(run([*self.command, workload]))
        return figures


@dataclass
class AlsoWithJemalloc(Contestant):
    """Enters workloads twice, since neither allocator is always the faster."""

    library: Path
    kind: type[Contestant] = Contestant
    only: str = ""  # What the names of those workloads start with.
    _VARIANT = ":jemalloc"

    @cached_property
    def workloads(self) -> list[str]:
        names = self.kind(self.command).workloads
        return names + [n + self._VARIANT for n in names if n.startswith(self.only)]

    def time(self, workload: str) -> Figures:
        name = workload.removesuffix(self._VARIANT)
        preload = [] if name == workload else ["env", f"LD_PRELOAD={self.library}"]
        return self.kind([*preload, *self.command]).time(name)


class GoogleBenchmark(Contestant):
    _OPTIONS = "/iterations:"  # What Google Benchmark appends to a name starts so.

    @cached_property
    def workloads(self) -> list[str]:
        names = run([*self.command, "--benchmark_list_tests"]).split()
        return [name.partition(self._OPTIONS)[0] for name in names]

    def time(self, workload: str) -> Figures:
        only = f"--benchmark_filter=^{workload}{self._OPTIONS}"
        output = run([*self.command, only, "--benchmark_format=json"])
        (fields,) = json.loads(output)["benchmarks"]
        fields.update(wall=fields["real_time"], cpu=fields["cpu_time"])
        return {key: value for key, value in fields.items() if type(value) is float}
