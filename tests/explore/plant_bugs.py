#!/usr/bin/env python3
"""Checks the explorer's scenarios against the bugs in planted_bugs.toml.

Plants each bug in turn in a temporary copy of the repository, and prints the
first scenario that fails. Exits with 1 unless every bug is caught.
"""

import argparse
import dataclasses
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
SCENARIOS = "tests/explore/scenarios_test"
# Most bugs show at a low bound, which is far quicker to search.
DEPTHS = (-2, -1, 0)


@dataclasses.dataclass(frozen=True)
class Bug:
    name: str
    file: str
    old: str
    new: str

    def planted_in(self, source: str) -> str:
        pattern = r"\s*".join(map(re.escape, self.old.split()))
        changed, places = re.subn(pattern, lambda _: self.new, source)
        if places != 1:
            sys.exit(f"{self.name}: its text is in {self.file} {places} times, not once")
        return changed


def run(tree: Path, *command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, cwd=tree, capture_output=True, text=True, check=False)


def first_failure(tree: Path, depths: tuple[int, ...]) -> str | None:
    """Builds and runs the scenarios. Returns the first that fails, and how."""
    build = run(tree, "tools/bazelw", "build", "--noshow_progress", SCENARIOS)
    if build.returncode != 0:
        sys.exit(build.stderr)
    for depth in depths:
        test = run(tree, f"bazel-bin/{SCENARIOS}", "--gtest_fail_fast", f"--deeper={depth}")
        if test.returncode == 0:
            continue
        found = re.search(r"^failure: ([a-z ]*[a-z]).*?^\[  FAILED  \] (\S+)", test.stdout, re.M | re.S)
        if found is None:
            sys.exit(test.stdout + test.stderr)
        return f"{found[2]} ({found[1].removesuffix(' at tests')})"
    return None


def count_caught(tree: Path, bugs: list[Bug]) -> int:
    if failure := first_failure(tree, DEPTHS[-1:]):
        sys.exit(f"with no bug planted, {failure} fails")
    caught = 0
    for bug in bugs:
        path = tree / bug.file
        original = path.read_text()
        path.write_text(bug.planted_in(original))
        failure = first_failure(tree, DEPTHS)
        path.write_text(original)
        print(f"{bug.name}: {failure or 'MISSED'}", flush=True)
        caught += failure is not None
    return caught


def main() -> int:
    known = tomllib.loads((HERE / "planted_bugs.toml").read_text())
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the bugs to plant; by default, all")
    parser.add_argument("--check", action="store_true", help="only check that they fit the code")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(known):
        parser.error(f"no such bug: {', '.join(sorted(unknown))}")
    bugs = [Bug(name, **known[name]) for name in arguments.names or known]
    for bug in bugs:
        bug.planted_in((ROOT / bug.file).read_text())
    if arguments.check:
        return 0

    with tempfile.TemporaryDirectory() as directory:
        tree = Path(directory) / "erelong"
        shutil.copytree(ROOT, tree, ignore=shutil.ignore_patterns(".git", "bazel-*"))
        try:
            caught = count_caught(tree, bugs)
        finally:
            run(tree, "tools/bazelw", "clean", "--expunge")  # Also ends its server.
    print(f"{caught} of {len(bugs)} bugs caught")
    return 0 if caught == len(bugs) else 1


if __name__ == "__main__":
    sys.exit(main())
