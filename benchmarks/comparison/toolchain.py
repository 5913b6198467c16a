"""Installs packages, and runs the compilers and Bazel."""

import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

Command = Sequence[str | Path]

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.getenv("XDG_CACHE_HOME") or Path.home() / ".cache") / "erelong-peers"
# Each checkout has its own, so that one's build cannot change another's run.
PROGRAMS = CACHE / "programs" / hashlib.sha256(bytes(ROOT)).hexdigest()[:8]
_CXX_FLAGS = "-std=c++23 -O2 -DNDEBUG -pthread -Wall -Wextra -Werror".split()


class Failure(Exception):
    """An error to show to the user, with no traceback."""


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def run(command: Command, stdin: str = "") -> str:
    """Gives the command's output. Its messages are shown only if it fails."""
    if shutil.which(command[0]) is None:
        raise Failure(f"{command[0]} is needed, but there is no such program")
    done = subprocess.run(
        command, cwd=ROOT, input=stdin, capture_output=True, text=True, check=False
    )
    if done.returncode != 0:
        words = " ".join(map(str, command))
        raise Failure(f"`{words}` ended with {done.returncode}:\n{done.stderr}")
    return done.stdout


def apt_install(package: str, provides: Path) -> None:
    if provides.exists():
        return
    note(f"Installing {package} with apt")
    apt = ["apt-get"] if os.geteuid() == 0 else ["sudo", "apt-get"]
    run([*apt, "update"])
    run([*apt, "install", "--yes", "--no-install-recommends", package])


def conda_install(package: str, environment: str, provides: str) -> Path:
    prefix = CACHE / environment
    if not (prefix / provides).exists():
        note(f"Installing {package} with micromamba")
        channel = ["--override-channels", "--channel", "conda-forge"]
        run(["micromamba", "create", "--yes", "--prefix", prefix, *channel, package])
    return prefix


def compiler() -> str:
    """The one compiler of erelong and of the C++ peers: CC, or else gcc."""
    return os.getenv("CC") or "gcc"


def compile_command() -> Command:
    return [compiler(), *_CXX_FLAGS]


def bazel(*arguments: str) -> str:
    return run([shutil.which("bazel") or ROOT / "tools/bazelw", *arguments]).strip()


def build_if_stale(output: Path, inputs: Sequence[Path], command: Command) -> None:
    """Runs the command, unless it made the output from these very inputs."""
    digest = hashlib.sha256(repr(command).encode())
    for path in sorted(inputs):
        digest.update(path.read_bytes())
    stamp = output.with_name(f"{output.name}.stamp")
    if output.exists() and stamp.exists() and stamp.read_text() == digest.hexdigest():
        return
    note(f"Building {output}")
    output.parent.mkdir(parents=True, exist_ok=True)
    stamp.unlink(missing_ok=True)
    run(command)
    stamp.write_text(digest.hexdigest())
