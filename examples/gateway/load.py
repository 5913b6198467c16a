#!/usr/bin/env python3
"""Drives the gateway with wrk on loopback, in both modes, then kills its backend.

    tools/bazelw build -c opt //examples/gateway:all
    examples/gateway/load.py

Exits with 1 if the gateway misses a target.
"""

import argparse
import contextlib
import dataclasses
import http.client
import os
import pathlib
import re
import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator

MIN_SPEEDUP = 5
MAX_THREADS = 12
PROBES = 100


@dataclasses.dataclass
class Server:
    process: subprocess.Popen[str]
    port: int
    at_rest: int = 0  # Its descriptors before any request.

    def status(self, field: str) -> int:
        text = pathlib.Path(f"/proc/{self.process.pid}/status").read_text()
        return int(find(rf"{field}:\s+(\d+)", text))

    def cpu_seconds(self) -> float:
        fields = pathlib.Path(f"/proc/{self.process.pid}/stat").read_text().split()
        return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")

    def descriptors(self) -> int:
        return len(list(pathlib.Path(f"/proc/{self.process.pid}/fd").iterdir()))

    def request(self, target: str) -> http.client.HTTPConnection:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=10)
        connection.request("GET", target)
        return connection


@dataclasses.dataclass
class Load:
    per_second: float
    median: str
    p99: str
    not_ok: int
    socket_errors: int


def find(pattern: str, text: str) -> str:
    match = re.search(pattern, text)
    if match is None:
        sys.exit(f"expected {pattern} in:\n{text}")
    return match[1]


@contextlib.contextmanager
def child(*command: str | pathlib.Path) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def server(*command: str | pathlib.Path) -> Iterator[Server]:
    with child(*command) as process:
        assert process.stdout is not None
        started = Server(process, int(find(r":(\d+)$", process.stdout.readline())))
        started.at_rest = started.descriptors()
        yield started


@contextlib.contextmanager
def under_load(
    options: argparse.Namespace, seconds: int, *flags: str
) -> Iterator[tuple[Server, Server, subprocess.Popen[str]]]:
    """Yields a backend, a gateway to it, and wrk running against that."""
    with (
        server(options.bin / "backend") as backend,
        server(
            options.bin / "gateway",
            f"--backend_port={backend.port}",
            f"--timeout={options.timeout}",
            *flags,
        ) as gateway,
        child(
            "wrk",
            "--threads=1",
            f"--connections={options.connections}",
            f"--duration={seconds}s",
            f"--timeout={seconds}s",
            "--latency",
            f"--script={pathlib.Path(__file__).with_name('ramp.lua')}",
            f"http://127.0.0.1:{gateway.port}/?delay_ms={options.delay_ms}",
            str(options.connections),
            str(options.ramp_ms),
        ) as wrk,
    ):
        yield backend, gateway, wrk


def wait_for(wrk: subprocess.Popen[str]) -> Load:
    report = wrk.communicate()[0]
    errors = "".join(re.findall(r"Socket errors: (.*)", report))
    return Load(
        per_second=float(find(r"Requests/sec:\s+(\S+)", report)),
        median=find(r" 50%\s+(\S+)", report),
        p99=find(r" 99%\s+(\S+)", report),
        not_ok=sum(map(int, re.findall(r"Non-2xx or 3xx responses: (\d+)", report))),
        socket_errors=sum(map(int, re.findall(r"\d+", errors))),
    )


def measure(options: argparse.Namespace, mode: str, *flags: str) -> tuple[float, int]:
    """Prints a row, and returns the successes a second and the threads."""
    with under_load(options, options.seconds, *flags) as (_, gateway, wrk):
        load = wait_for(wrk)
        threads = gateway.status("Threads")
        print(
            f"{mode:9}{load.per_second:11.0f}{load.median:>10}{load.p99:>10}"
            f"{load.not_ok + load.socket_errors:8}{threads:9}"
            f"{gateway.status('VmHWM') / 1024:10.0f}"
            f"{1e6 * gateway.cpu_seconds() / max(load.per_second * options.seconds, 1):13.0f}",
            flush=True,
        )
        return load.per_second - load.not_ok / options.seconds, threads


def survives_a_killed_backend(options: argparse.Namespace) -> bool:
    with under_load(options, 8) as (backend, gateway, wrk):
        time.sleep(4)
        # wrk does not notice a request that is never answered; these would.
        probes = [gateway.request(f"/?delay_ms={options.delay_ms}") for _ in range(PROBES)]
        busy = gateway.descriptors()
        backend.process.kill()
        answered = 0
        for probe in probes:
            with contextlib.closing(probe), contextlib.suppress(OSError):
                answered += probe.getresponse().status in (200, 502, 503, 504)
        load = wait_for(wrk)
        give_up = time.monotonic() + 3
        while gateway.descriptors() > gateway.at_rest and time.monotonic() < give_up:
            time.sleep(0.05)
        after = gateway.descriptors()
    print(
        f"backend killed: {answered} of {PROBES} probes answered, {load.not_ok} error responses, "
        f"{load.socket_errors} socket errors; descriptors {gateway.at_rest} at rest, {busy} busy, {after} after"
    )
    return answered == PROBES and load.socket_errors == 0 and after <= gateway.at_rest


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--bin", type=pathlib.Path, default="bazel-bin/examples/gateway")
    parser.add_argument("--connections", type=int, default=8000)
    parser.add_argument("--delay_ms", type=int, default=800, help="of the backend")
    parser.add_argument("--timeout", default="1s", help="of the gateway")
    parser.add_argument("--ramp_ms", type=int, default=2400, help="0 starts with one burst")
    parser.add_argument("--seconds", type=int, default=15, help="for each mode")
    options = parser.parse_args()
    if not shutil.which("wrk"):
        parser.error("wrk is not on PATH")
    if not (options.bin / "gateway").exists():
        parser.error(f"{options.bin} has no gateway: build it, or set --bin")
    _, allowed = resource.getrlimit(resource.RLIMIT_NOFILE)
    needed = 2 * (options.connections + PROBES) + 100
    if allowed < needed:
        parser.error(f"the gateway needs {needed} descriptors, and may have {allowed}")
    resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, allowed))

    print("mode      requests/s    median       p99  errors  threads  peak MiB  CPU us each", flush=True)
    fast, threads = measure(options, "futures")
    slow, _ = measure(options, "blocking", "--blocking")
    print(f"{fast / slow:.1f}x the blocking mode's successes, on {threads} threads", flush=True)
    survived = survives_a_killed_backend(options)
    met = fast >= MIN_SPEEDUP * slow and threads <= MAX_THREADS and survived
    print("all targets met" if met else "a target was missed")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
