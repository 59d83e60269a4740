"""Result types, interleaved sampling, and temporary environments that own their servers."""
import contextlib
import dataclasses
import json
import os
import shlex
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

BENCH = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("EXECUTORD_BUILD_DIR", BENCH.parent.parent / "build")).resolve()
EXIT_SKIPPED = 77

# Returns one sample in seconds, or None if the implementation is not installed.
Sampler = Callable[[], float | None]


@dataclasses.dataclass
class Comparison:
    """`samples` maps each implementation to its times in seconds. The first is this project's."""
    title: str
    samples: dict[str, list[float]]
    is_charted: bool = False
    preferred_baseline: str | None = None

    def get_median(self, implementation: str) -> float:
        return statistics.median(self.samples[implementation])

    @property
    def subject(self) -> str:
        return next(iter(self.samples))

    @property
    def baseline(self) -> str | None:
        """`preferred_baseline` if it has samples, otherwise the fastest peer."""
        peers = [name for name, samples in self.samples.items() if samples and name != self.subject]
        if self.preferred_baseline in peers:
            return self.preferred_baseline
        return min(peers, key=self.get_median) if peers else None

    @property
    def ratio(self) -> float | None:
        return self.get_median(self.baseline) / self.get_median(self.subject) if self.baseline else None


@dataclasses.dataclass
class Measurement:
    """A single value with no peer."""
    title: str
    value: float
    unit: str = "s"


Results = Iterator[Comparison | Measurement]


def collect_samples(samplers: Mapping[str, Sampler], rounds: int) -> dict[str, list[float]]:
    """Calls every sampler once per round, so that drift in machine speed affects all of them equally."""
    samples: dict[str, list[float]] = {name: [] for name in samplers}
    for _ in range(rounds):
        for name, sampler in samplers.items():
            if (sample := sampler()) is not None:
                samples[name].append(sample)
    return samples


def make_program_sampler(*argv: str | Path) -> Sampler:
    """`argv` must print nanoseconds, or exit with EXIT_SKIPPED."""
    def run_program() -> float | None:
        try:
            result = subprocess.run(argv, stdout=subprocess.PIPE, check=False)
        except FileNotFoundError:
            return None
        if result.returncode == EXIT_SKIPPED:
            return None
        result.check_returncode()
        return float(result.stdout) / 1e9
    return run_program


class Sandbox(contextlib.ExitStack):
    """A temporary home directory on the file system of BUILD. Its servers are terminated on exit."""

    def __init__(self) -> None:
        super().__init__()
        self.home = Path(self.enter_context(tempfile.TemporaryDirectory(dir=BUILD)))
        self.runtime = self.enter_context(tempfile.TemporaryDirectory(dir="/dev/shm"))
        self.env = {
            "PATH": f"{BUILD}/ipc/ctl:{BUILD}/daemon:{os.environ['PATH']}",
            "HOME": str(self.home),
            "XDG_RUNTIME_DIR": self.runtime,
            "DBUS_SESSION_BUS_ADDRESS": f"unix:path={self.runtime}/bus",
            "TMPDIR": str(self.home),
        }

    def run_script(self, script: str) -> str:
        return subprocess.run(["bash", "-ec", script], env=self.env, cwd=self.home, check=True, text=True,
                              stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE).stdout

    def time_script(self, script: str) -> float:
        start = time.perf_counter()
        self.run_script(script)
        return time.perf_counter() - start

    def time_process(self, command: str, run_count: int) -> float:
        """Returns the median wall time of `command` in seconds, executed without a shell."""
        self.run_script(
            f"hyperfine -N --warmup 1 --runs {run_count} --export-json times.json {shlex.quote(command)}")
        return float(json.loads((self.home / "times.json").read_text())["results"][0]["median"])

    def start_server(self, command: str, ready_check: str) -> int:
        """Returns the server's pid once the shell command `ready_check` succeeds."""
        server = self.enter_context(subprocess.Popen(
            shlex.split(command), env=self.env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))
        self.callback(server.terminate)
        self.run_script(f"timeout 20 sh -c 'until {ready_check}; do sleep 0.01; done'")
        return server.pid

    def start_executord(self, **variables: str) -> int:
        self.start_server(f"dbus-daemon --session --nofork --address={self.env['DBUS_SESSION_BUS_ADDRESS']}",
                          "busctl --user list")
        assignments = [f"{name}={value}" for name, value in variables.items()]
        return self.start_server(shlex.join(["env", *assignments, "executord"]),
                                 "busctl --user status org.executord")
