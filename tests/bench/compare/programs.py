"""Runs the standalone benchmark programs: the library, warm calls and the store."""
import os
import subprocess

from measurement import BENCH, BUILD, Comparison, Measurement, Results, collect_samples, make_program_sampler

# (title, arguments, is_charted). A workload that is not charted is sampled once.
POOL_WORKLOADS = (
    ("Empty tasks, 1 producer and 2 workers", "empty 1 2", True),
    ("Empty tasks, 4 producers and 4 workers", "empty 4 4", True),
    ("Empty tasks, 2 producers and 64 workers", "empty 2 64", True),
    ("Submit and wait, round trip", "round-trip 1 2", True),
    ("Bounded queue, capacity 1,024", "bounded 1 2", False),
    ("1,000 futures", "futures 1 2", False),
    ("Tasks of 1 µs", "1us 1 2", False),
    ("Tasks of 100 µs", "100us 1 2", False),
    ("Tasks that block for 1 ms, 64 workers", "blocking 1 64", False),
    ("Tasks that submit tasks", "nested 1 2", False),
    ("CPU time at one task per millisecond", "low-rate 1 2", False),
)

# (title, workload, backend, peer, is_charted)
CALL_WORKLOADS = (
    ("Warm call, round trip", "round-trip", "direct", "gearmand", True),
    ("Warm calls, 100 in flight", "100-in-flight", "direct", "gearmand", True),
    ("Warm calls, 100 in flight, unbatched", "100-in-flight", "unbatched", "gearmand", False),
    ("Warm call, 1 MiB", "1MiB", "direct", "gearmand", False),
    ("Warm call through the broker, round trip", "round-trip", "bus", "gearmand", False),
    ("Warm calls through the broker, 100 in flight", "100-in-flight", "bus", "gearmand", False),
    ("Python function, round trip", "round-trip", "python", "ProcessPoolExecutor", False),
    ("Python function, 100 in flight", "100-in-flight", "python", "ProcessPoolExecutor", False),
)


def measure_library(rounds: int) -> Results:
    directory = BUILD / "tests/bench/pool"
    java = ("java", BENCH / "pool/PoolBench.java")
    for title, argument_line, is_charted in POOL_WORKLOADS:
        arguments = argument_line.split()
        yield Comparison(title, collect_samples({
            "libexecutor": make_program_sampler(directory / "pool-executor", *arguments),
            "ThreadPoolExecutor": make_program_sampler(*java, "ThreadPoolExecutor", *arguments),
            "ForkJoinPool": make_program_sampler(*java, "ForkJoinPool", *arguments),
            "oneTBB": make_program_sampler(directory / "pool-tbb", *arguments),
            "GThreadPool": make_program_sampler(directory / "pool-glib", *arguments),
        }, rounds if is_charted else 1), is_charted)


def measure_calls(rounds: int) -> Results:
    script = BENCH / "calls/calls.py"
    for title, workload, backend, peer, is_charted in CALL_WORKLOADS:
        samplers = {"executord": make_program_sampler(script, backend, workload),
                    peer: make_program_sampler(script, peer, workload)}
        yield Comparison(title, collect_samples(samplers, 1 if workload == "1MiB" else rounds), is_charted)


def run_scale_benchmark(*arguments: str, **variables: str) -> dict[str, float]:
    output = subprocess.check_output([BUILD / "tests/bench/scale/scale", *arguments], text=True,
                                     env={**os.environ, "TMPDIR": str(BUILD), **variables})
    return {name: float(number) for name, number in map(str.split, output.splitlines())}


def measure_store(rounds: int) -> Results:
    values = run_scale_benchmark()
    yield Measurement("Daemon memory per task, 1,000,000 queued", values["bytes-per-task"], "bytes")
    for name, title in (("submit", "`Submit`"), ("dispatch", "Running `true`")):
        empty_usec = values[f"{name}-empty-usec"]
        yield Measurement(f"{title}, empty queue", empty_usec / 1e6)
        yield Measurement(f"{title}, 1,000,000 queued, relative to an empty queue",
                          values[f"{name}-deep-usec"] / empty_usec, "×")
    yield Measurement("Restart after SIGKILL, 1,000,000 queued", values["restart-msec"] / 1e3)
    yield Measurement("`SubmitMany`, per task", 1 / values["submit-many-per-second"])

    values = run_scale_benchmark("100000", LD_PRELOAD=str(BUILD / "tests/programs/faults.so"),
                                 FAULTS_SYNC_USEC="5000")
    yield Measurement("`SubmitMany`, per task, 5 ms flushes", 1 / values["submit-many-per-second"])
