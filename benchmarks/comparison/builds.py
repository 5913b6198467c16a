"""Installs and builds erelong's benchmark and the peers' programs."""

import platform
import re
import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .contestants import ERELONG, FLOORS, AlsoWithJemalloc, Contestant, GoogleBenchmark
from .rows import Row
from .toolchain import (
    CACHE,
    PROGRAMS,
    ROOT,
    Command,
    apt_install,
    bazel,
    build_if_stale,
    compile_command,
    compiler,
    conda_install,
    note,
)

_SOURCES = ROOT / "benchmarks/peers"
_CRATES = Path("/usr/share/cargo/registry")


def _with_headers(source: Path) -> set[Path]:
    """The file, and all of the benchmarks' headers that it includes."""
    names = re.findall(r'#include "(benchmarks/.+)"', source.read_text())
    return {source}.union(*(_with_headers(ROOT / name) for name in names))


def _object(source: Path, flags: Command = ()) -> Path:
    output = PROGRAMS / "objects" / source.relative_to(_SOURCES).with_suffix(".o")
    command = [*compile_command(), "-I", ROOT, *flags, "-c", source, "-o", output]
    build_if_stale(output, list(_with_headers(source)), command)
    return output


def _cpp(name: str, flags: Command = (), libraries: Sequence[str] = ()) -> Contestant:
    """Builds peers/NAME.cc together with every file of peers/NAME/."""
    sources = [_SOURCES / f"{name}.cc", *sorted(_SOURCES.glob(f"{name}/*.cc"))]
    objects = [_object(source, flags) for source in sources]
    objects.append(_object(_SOURCES / "main.cc"))
    program = PROGRAMS / name
    link = [*libraries, "-lstdc++", "-lm", "-pthread"]
    build_if_stale(program, objects, [compiler(), *objects, "-o", program, *link])
    return Contestant([program])


def _install_folly() -> Path:
    package = "folly=2026.01.19.00=*jemalloc"
    return conda_install(package, "folly-env", "lib/libfolly.so")


def folly_compile_flags() -> Command:
    # g++ warns of Folly's own queue, once that is inlined.
    quiet = ["-Wno-unknown-warning-option", "-Wno-maybe-uninitialized"]
    return [*quiet, "-DGLOG_USE_GLOG_EXPORT", "-isystem", _install_folly() / "include"]


def _with_folly(name: str) -> Contestant:
    lib = _install_folly() / "lib"
    libraries = ["-lfolly", "-lglog", "-lfmt", "-lboost_context", "-ljemalloc"]
    search = [f"-L{lib}", f"-Wl,-rpath,{lib}"]
    return _cpp(name, folly_compile_flags(), search + libraries)


def _also_with_jemalloc(contestant: Contestant, only: str = "") -> Contestant:
    library = Path(f"/usr/lib/{platform.machine()}-linux-gnu/libjemalloc.so.2")
    apt_install("libjemalloc2", library)
    return AlsoWithJemalloc(contestant.command, library, type(contestant), only)


def _asio() -> Contestant:
    apt_install("libasio-dev", Path("/usr/include/asio.hpp"))
    return _also_with_jemalloc(_cpp("asio"))


def _tbb() -> Contestant:
    apt_install("libtbb-dev", Path("/usr/include/oneapi/tbb.h"))
    return _cpp("tbb", libraries=["-ltbb"])


def _java() -> Contestant:
    jars = {
        package: Path(f"/usr/share/java/{name}.jar")
        for package, name in (
            ("libnetty-java", "netty-common"),
            ("libjctools-java", "jctools-core"),
            ("librx-java", "rxjava"),
            ("libreactive-streams-java", "reactive-streams"),
        )
    }
    for package, jar in jars.items():
        apt_install(package, jar)
    tools = conda_install("openjdk=25", "jdk", "bin/javac") / "bin"
    classes = PROGRAMS / "java"
    path = ["-cp", ":".join(map(str, [classes, *jars.values()]))]
    sources = sorted(_SOURCES.glob("java/*.java"))
    command: Command = [tools / "javac", *path, "-d", classes, *sources]
    build_if_stale(classes / "Main.class", sources, command)
    access = [
        "--enable-native-access=ALL-UNNAMED",
        "--sun-misc-unsafe-memory-access=allow",
    ]
    return Contestant([tools / "java", *access, *path, "Main"])


def _tokio() -> Contestant:
    for crate in ("tokio", "tokio-stream", "async-stream", "futures-util"):
        sources = next(_CRATES.glob(f"{crate}-[0-9]*"), _CRATES / crate)
        apt_install(f"librust-{crate}-dev", sources)
    tools = conda_install("rust=1.96", "rust", "bin/cargo") / "bin"
    # Cargo writes a lock file beside the manifest, so it gets a copy.
    package = PROGRAMS / "tokio"
    shutil.copytree(_SOURCES / "tokio", package, dirs_exist_ok=True)
    command: Command = [
        *("env", f"RUSTC={tools / 'rustc'}", f"CARGO_HOME={CACHE / 'cargo'}"),
        *(tools / "cargo", "build", "--release", "--offline"),
        *("--manifest-path", package / "Cargo.toml", "--target-dir", package / "out"),
        *("--config", 'source.crates-io.replace-with="debian"'),
        *("--config", f'source.debian.directory="{_CRATES}"'),
    ]
    program = package / "out/release/peer"
    build_if_stale(program, list(_SOURCES.glob("tokio/*")), command)
    return _also_with_jemalloc(Contestant([program]))


def _go() -> Contestant:
    prefix = conda_install("go-nocgo=1.26", "go", "bin/go")
    program = PROGRAMS / "go"
    sources = sorted(_SOURCES.glob("go/*.go"))
    command: Command = [
        *("env", f"GOROOT={prefix / 'go'}", f"GOCACHE={CACHE / 'go-build'}"),
        *("CGO_ENABLED=0", prefix / "bin/go", "build", "-o", program, *sources),
    ]
    build_if_stale(program, sources, command)
    return Contestant([program])


PEERS: dict[str, Callable[[], Contestant]] = {
    "Asio": _asio,
    "Folly": lambda: _with_folly("folly"),
    "Folly coro": lambda: _with_folly("folly_coro"),
    "Go": _go,
    "Java": _java,
    "oneTBB": _tbb,
    "Tokio": _tokio,
}


def _erelong() -> Path:
    target = "//benchmarks:compared_benchmark"
    note(f"Building {target}")
    built = bazel("run", "-c", "opt", "--run_under=echo", target)
    # A copy, so that a build during the comparison cannot change it.
    copy = shutil.copyfile(built, PROGRAMS / ERELONG)
    copy.chmod(0o755)
    return copy


def prepare(rows: list[Row], erelong: Path | None) -> dict[str, Contestant]:
    """Builds what the rows need, and no other peer."""
    needed = sorted({peer for row in rows for peer in row.peers})
    PROGRAMS.mkdir(parents=True, exist_ok=True)
    # The peers are built one at a time, which leaves the other cores to Bazel.
    with ThreadPoolExecutor() as background:
        built = background.submit(erelong.resolve if erelong else _erelong)
        contestants = {FLOORS: _cpp(FLOORS)} | {peer: PEERS[peer]() for peer in needed}
        binary = built.result()
    # Only there does the workload itself allocate much: the replies are strings.
    own = _also_with_jemalloc(GoogleBenchmark([binary]), only="whole_request/")
    return contestants | {ERELONG: own}
