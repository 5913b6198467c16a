#!/usr/bin/env python3
"""Checks the explorer's scenarios against the bugs in planted_bugs.toml.

For each bug it compiles a changed copy of one file, links that ahead of the
scenarios' own objects, and runs the scenario that the bug names. It changes
nothing in the repository. $CLANG names the compiler. Exits with 1 unless
every bug is caught.
"""

import argparse
import dataclasses
import json
import os
import re
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
TARGET = "//tests/explore:scenarios_test"
LIBRARY = "//tests/explore:erelong"
CLANG = (f"--repo_env=CC={os.getenv('CLANG', 'clang-22')}", "--features=-layering_check")
# Most bugs show at a low bound, which is far quicker to search.
DEPTHS = (-2, -1, 0)


@dataclasses.dataclass(frozen=True)
class Bug:
    name: str
    file: str
    old: str
    new: str
    scenario: str = "*"
    sources: Sequence[str] = ()

    def planted(self) -> str:
        """The text of its file, with the bug in it."""
        for file in (self.file, *self.sources):
            if not (ROOT / file).is_file():
                sys.exit(f"{self.name}: there is no {file}")
        if self.file.endswith(".h") != bool(self.sources):
            sys.exit(f"{self.name}: a header needs `sources`, and nothing else takes them")
        pattern = r"\s*".join(map(re.escape, self.old.split()))
        changed, places = re.subn(pattern, lambda _: self.new, (ROOT / self.file).read_text())
        if places != 1:
            sys.exit(f"{self.name}: its text is in {self.file} {places} times, not once")
        return changed


def run(directory: Path, *command: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, cwd=directory, capture_output=True, text=True, check=False)


def output_of(directory: Path, *command: str | Path) -> str:
    process = run(directory, *command)
    if process.returncode != 0:
        sys.exit(process.stderr)
    return process.stdout


def with_value(command: list[str], flag: str, value: Path) -> list[str]:
    at = command.index(flag) + 1
    return [*command[:at], str(value), *command[at + 1 :]]


class Build:
    """Builds the scenarios with Bazel, and repeats its commands for a changed file."""

    def __init__(self) -> None:
        def bazel(command: str, *arguments: str) -> str:
            flags = (*CLANG, "--noshow_progress", "--remote_download_outputs=all")
            return output_of(ROOT, "tools/bazelw", command, *flags, *arguments)

        self.root = Path(bazel("info", "execution_root").strip())
        query = f'mnemonic("CppCompile|CppLink", {TARGET} + {LIBRARY})'
        actions = json.loads(bazel("aquery", "--output=jsonproto", query))["actions"]
        bazel("build", TARGET)
        self.compilations: dict[str, list[str]] = {}
        for action in actions:
            command = action["arguments"]
            if action["mnemonic"] == "CppCompile":
                self.compilations[command[command.index("-c") + 1]] = command
            else:
                self.linking = self.expanded(command)

    def expanded(self, command: list[str]) -> list[str]:
        words = []
        for word in command:
            words += (self.root / word[1:]).read_text().splitlines() if word[0] == "@" else [word]
        return words

    def program_with(self, bug: Bug, scratch: Path) -> Path:
        changed = scratch / "erelong" / bug.file
        changed.parent.mkdir(parents=True)
        changed.write_text(bug.planted())
        objects, replaced = [], set()
        for number, source in enumerate(bug.sources or [bug.file]):
            command = self.compilations[source]
            replaced.add(command[command.index("-o") + 1])
            objects.append(scratch / f"{number}.o")
            command = with_value(command, "-o", objects[-1])
            command = with_value(command, "-MF", scratch / "unused.d")
            if source == bug.file:
                command = with_value(command, "-c", changed)
            output_of(self.root, command[0], "-iquote", scratch, *command[1:], "-w")
        # Of several copies of an inline function, the linker keeps the first.
        program = scratch / "scenarios"
        linker, *rest = with_value(self.linking, "-o", program)
        output_of(self.root, linker, *objects, *(word for word in rest if word not in replaced))
        return program


def first_failure(build: Build, bug: Bug) -> str | None:
    """The first of the bug's scenarios that fails with it, and how."""
    with tempfile.TemporaryDirectory() as scratch:
        program = build.program_with(bug, Path(scratch))
        flags = ("--gtest_fail_fast", f"--gtest_filter={bug.scenario}")
        for depth in DEPTHS:
            test = run(build.root, program, *flags, f"--deeper={depth}")
            if test.returncode == 0:
                continue
            pattern = r"^failure: ([a-z ]*[a-z]).*?^\[  FAILED  \] (\S+)"
            found = re.search(pattern, test.stdout, re.M | re.S)
            if found is None:
                sys.exit(f"{bug.name}: {test.stdout}{test.stderr}")
            return f"{found[2]} ({found[1].removesuffix(' at tests')})"
    return None


def main() -> int:
    known = tomllib.loads((HERE / "planted_bugs.toml").read_text())
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the bugs to plant; by default, all")
    parser.add_argument("--check", action="store_true", help="only check that they fit the code")
    parser.add_argument("--search", action="store_true", help="try every scenario on each bug")
    parser.add_argument("--baseline", action="store_true", help="first run with no bug planted")
    parser.add_argument("--jobs", type=int, default=2, help="how many bugs to try at once")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(known):
        parser.error(f"no such bug: {', '.join(sorted(unknown))}")
    if arguments.jobs < 1:
        parser.error("--jobs must be at least 1")
    bugs = [Bug(name, **known[name]) for name in arguments.names or known]
    if arguments.search:
        bugs = [dataclasses.replace(bug, scenario="*") for bug in bugs]
    for bug in bugs:
        bug.planted()
    if arguments.check:
        return 0

    if arguments.baseline and run(ROOT, "tools/bazelw", "test", *CLANG, TARGET).returncode != 0:
        sys.exit(f"with no bug planted, {TARGET} fails")
    build = Build()
    caught = 0
    with ThreadPoolExecutor(arguments.jobs) as pool:
        for bug, failure in zip(bugs, pool.map(lambda bug: first_failure(build, bug), bugs)):
            print(f"{bug.name}: {failure or 'MISSED'}", flush=True)
            caught += failure is not None
    print(f"{caught} of {len(bugs)} bugs caught")
    return 0 if caught == len(bugs) else 1


if __name__ == "__main__":
    sys.exit(main())
