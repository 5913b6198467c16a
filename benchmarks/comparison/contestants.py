"""Builds erelong's benchmark and the peers' programs, and runs their workloads."""

import json
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .toolchain import (
    CACHE,
    COMPILER,
    ROOT,
    Command,
    apt_install,
    bazel,
    build_if_stale,
    conda_install,
    note,
    run,
)

Figures = dict[str, float]

ERELONG = "erelong"
FLOORS = "floors"
_SOURCES = ROOT / "benchmarks/peers"
_PROGRAMS = CACHE / "programs"


@dataclass
class Contestant:
    """A program with the command line of peers/main.cc."""

    name: str
    command: Command

    @cached_property
    def workloads(self) -> list[str]:
        return run(self.command).split()

    def time(self, workload: str) -> Figures:
        figures: Figures = json.loads(run([*self.command, workload]))
        return figures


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


def install_folly() -> Path:
    package = "folly=2026.01.19.00=*jemalloc"
    return conda_install(package, "folly-env", "lib/libfolly.so")


def folly_compile_flags() -> Command:
    return ["-DGLOG_USE_GLOG_EXPORT", "-isystem", install_folly() / "include"]


def _cpp(name: str, source: str, *flags: str | Path) -> Contestant:
    program = _PROGRAMS / source
    sources = [_SOURCES / f"{source}.cc", _SOURCES / "main.cc"]
    headers = list(ROOT.glob("benchmarks/*/*.h"))
    command: Command = [*COMPILER, "-I", ROOT, *sources, "-o", program, *flags]
    build_if_stale(program, sources + headers, command)
    return Contestant(name, [program])


def _folly() -> Contestant:
    lib = install_folly() / "lib"
    libraries = ["-lfolly", "-lglog", "-lfmt", "-lboost_context", "-ljemalloc"]
    search = [f"-L{lib}", f"-Wl,-rpath,{lib}"]
    return _cpp("Folly", "folly", *folly_compile_flags(), *search, *libraries)


def _java() -> Contestant:
    netty = Path("/usr/share/java/netty-common.jar")
    apt_install("libnetty-java", netty)
    tools = conda_install("openjdk=25", "jdk", "bin/javac") / "bin"
    classes = _PROGRAMS / "java"
    path = ["-cp", f"{classes}:{netty}:{netty.with_name('jctools-core.jar')}"]
    sources = list(_SOURCES.glob("java/*.java"))
    command: Command = [tools / "javac", *path, "-d", classes, *sources]
    build_if_stale(classes / "Main.class", sources, command)
    access = [
        "--enable-native-access=ALL-UNNAMED",
        "--sun-misc-unsafe-memory-access=allow",
    ]
    return Contestant("Java", [tools / "java", *access, *path, "Main"])


def _asio() -> Contestant:
    apt_install("libasio-dev", Path("/usr/include/asio.hpp"))
    return _cpp("Asio", "asio")


def _tbb() -> Contestant:
    apt_install("libtbb-dev", Path("/usr/include/oneapi/tbb.h"))
    return _cpp("oneTBB", "tbb", "-ltbb")


def _build_erelong() -> Path:
    target = "//benchmarks:compared_benchmark"
    note(f"Building {target}")
    built = bazel("run", "-c", "opt", "--run_under=echo", target)
    # A copy, so that a build during the comparison cannot change it.
    copy = shutil.copyfile(built, _PROGRAMS / ERELONG)
    copy.chmod(0o755)
    return copy


def prepare(erelong: Path | None) -> list[Contestant]:
    others = [_cpp(FLOORS, "floors"), _folly(), _java(), _asio(), _tbb()]
    binary = erelong.resolve() if erelong else _build_erelong()
    return [GoogleBenchmark(ERELONG, [binary]), *others]
