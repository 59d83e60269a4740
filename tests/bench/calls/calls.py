#!/usr/bin/env python3
"""Times calls to two echo workers, and prints the nanoseconds per call. See README.md."""
import argparse
import collections
import contextlib
import os
import shlex
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

SOURCE_DIRECTORY = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("EXECUTORD_BUILD_DIR", SOURCE_DIRECTORY.parents[2] / "build")).resolve()
PROGRAMS = BUILD / "tests/bench/calls"
WORKER_COUNT = 2
ROUNDS = 1 + 9
ROUND_USEC = 200000
EXIT_SKIPPED = 77


class Workload(NamedTuple):
    size: int
    in_flight: int
    batch: int  # calls between two clock reads


WORKLOADS = {
    "round-trip": Workload(5, 1, 100),
    "100-in-flight": Workload(5, 100, 2000),
    "1MiB": Workload(1 << 20, 1, 1),
}


def echo(request: bytes) -> bytes:
    return request


class Sandbox(contextlib.ExitStack):
    """A temporary directory and environment. Its servers are terminated on exit."""

    def __init__(self, workload: Workload) -> None:
        super().__init__()
        self.workload = workload
        self.directory = self.enter_context(tempfile.TemporaryDirectory(prefix="executord-"))
        self.bus = f"unix:path={self.directory}/bus"
        self.environment = {
            "PATH": os.environ["PATH"], "DBUS_SESSION_BUS_ADDRESS": self.bus, "HOME": self.directory,
            "XDG_CONFIG_HOME": self.directory, "XDG_STATE_HOME": f"{self.directory}/state",
            "XDG_RUNTIME_DIR": self.directory,
        }

    def start_server(self, *argv: str | Path) -> None:
        process = self.enter_context(subprocess.Popen(argv, env=self.environment, stdout=sys.stderr))
        self.callback(process.terminate)

    def wait_for_listener(self, family: socket.AddressFamily, address: str | tuple[str, int]) -> None:
        for _ in range(1000):
            with socket.socket(family) as probe:
                if probe.connect_ex(address) == 0:
                    return
            time.sleep(0.01)
        sys.exit(f"Timed out waiting for a listener at {address}.")

    def run_client(self, program: str, address: str) -> list[int]:
        argv = [str(PROGRAMS / program), address, *map(str, (*self.workload, ROUNDS, ROUND_USEC))]
        return [int(line) for line in subprocess.check_output(argv, env=self.environment).split()]


def measure_executord(sandbox: Sandbox, worker: list[str], through_bus: bool = False,
                      client: str = "calls-executord") -> list[int]:
    sandbox.start_server("dbus-daemon", "--session", "--nofork", f"--address={sandbox.bus}")
    sandbox.wait_for_listener(socket.AF_UNIX, f"{sandbox.directory}/bus")
    sandbox.start_server(BUILD / "daemon/executord")
    socket_path = f"{sandbox.directory}/executord/socket"
    sandbox.wait_for_listener(socket.AF_UNIX, socket_path)
    subprocess.run([BUILD / "ipc/ctl/executorctl", "create", "echo", f"CorePoolSize={WORKER_COUNT}",
                    f"WorkerCommand={shlex.join(worker)}", "Environment=PYTHONDONTWRITEBYTECODE=1"],
                   env=sandbox.environment, stdout=sys.stderr, check=True)
    return sandbox.run_client(client, sandbox.bus if through_bus else f"unix:path={socket_path}")


def measure_gearmand(sandbox: Sandbox) -> list[int]:
    server = shutil.which("gearmand", path=f"{os.environ['PATH']}:/usr/sbin")
    if not server or not (PROGRAMS / "calls-gearman").exists():
        print("This needs gearman-job-server, and a build with libgearman-dev.", file=sys.stderr)
        sys.exit(EXIT_SKIPPED)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        host, port = listener.getsockname()
    sandbox.start_server(server, "-L", host, "-p", str(port), "-t", "0", "--log-file=none")
    sandbox.wait_for_listener(socket.AF_INET, (host, port))
    for _ in range(WORKER_COUNT):
        sandbox.start_server(PROGRAMS / "calls-gearman-worker", f"{host}:{port}")
    return sandbox.run_client("calls-gearman", f"{host}:{port}")


def measure_process_pool(sandbox: Sandbox) -> list[int]:
    size, in_flight, batch = sandbox.workload
    request = b"x" * size
    pool = sandbox.enter_context(ProcessPoolExecutor(WORKER_COUNT))
    pending: collections.deque[Future[bytes]] = collections.deque()

    def wait_for_replies(limit: int) -> None:
        while len(pending) > limit:
            if pending.popleft().result() != request:
                sys.exit("The reply differs from the request.")

    def time_round() -> int:
        start, calls = time.monotonic_ns(), 0
        while (elapsed := time.monotonic_ns() - start) < ROUND_USEC * 1000:
            for _ in range(batch):
                pending.append(pool.submit(echo, request))
                wait_for_replies(in_flight - 1)
            wait_for_replies(0)
            calls += batch
        return elapsed // calls

    return [time_round() for _ in range(ROUNDS)]


C_WORKER = [str(BUILD / "docs/worker")]
PYTHON_WORKER = [sys.executable, str(BUILD / "ipc/python/executord-python"),
                 f"{SOURCE_DIRECTORY}/calls.py:echo"]
BACKENDS: dict[str, Callable[[Sandbox], list[int]]] = {
    "direct": lambda sandbox: measure_executord(sandbox, C_WORKER),
    "unbatched": lambda sandbox: measure_executord(sandbox, C_WORKER, client="calls-unbatched"),
    "bus": lambda sandbox: measure_executord(sandbox, C_WORKER, through_bus=True),
    "gearmand": measure_gearmand,
    "python": lambda sandbox: measure_executord(sandbox, PYTHON_WORKER),
    "ProcessPoolExecutor": measure_process_pool,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backend", choices=BACKENDS)
    parser.add_argument("workload", choices=WORKLOADS)
    arguments = parser.parse_args()
    with Sandbox(WORKLOADS[arguments.workload]) as sandbox:
        print(statistics.median(BACKENDS[arguments.backend](sandbox)[1:]))


if __name__ == "__main__":
    main()
