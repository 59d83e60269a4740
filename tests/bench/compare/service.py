"""Measures the daemon without peers: idle, and with many tasks, executors or running commands."""
import re
import statistics
import subprocess
import time
from pathlib import Path

from measurement import BUILD, Measurement, Results, Sandbox

TASK_COUNT = 1_000_000
VERBS = ("status", "list", "tasks", "tasks --state failed", "status 5", "logs 1", "wait 1", "show default",
         "set default Nice=0", "promote 5", "metrics")


def sum_field(field: str, *paths: Path) -> int:
    return sum(int(number) for path in paths for number in re.findall(rf"{field}:\s+(\d+)", path.read_text()))


def measure_idle_daemon(sandbox: Sandbox, pid: int) -> Results:
    process = Path(f"/proc/{pid}")
    sandbox.run_script("executorctl create idle CorePoolSize=2; seq 100 | executorctl map -e idle echo")
    time.sleep(5)
    threads = list(process.glob("task/*/status"))
    before = sum_field("ctxt_switches", *threads)
    time.sleep(10)
    wakeup_count = sum_field("ctxt_switches", *threads) - before
    yield Measurement("Wakeups in 10 s, idle after 100 tasks", wakeup_count, "")
    yield Measurement("Private memory, idle after 100 tasks",
                      sum_field("Private_Dirty", process / "smaps_rollup") / 1000, "MB")


def measure_property_latency(sandbox: Sandbox, activity: str, script: str) -> Results:
    """Measures property reads during `script`, and the duration of `script` unless a sleep determines it."""
    program = BUILD / "tests/bench/compare/property-probe"
    with subprocess.Popen(program, env=sandbox.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as probe:
        seconds = sandbox.time_script(script)
        percentile = float(probe.communicate()[0]) / 1e9
    if "sleep" not in script:
        yield Measurement(f"{activity.capitalize()}, through executorctl", seconds)
    yield Measurement(f"Property read while {activity}, 99th percentile", percentile)


def measure_verb_latency(sandbox: Sandbox, task_count: int) -> Results:
    times = {verb: sandbox.time_process(f"executorctl {verb}", 5) for verb in VERBS}
    slowest = max(times, key=times.__getitem__)
    title = f"{len(VERBS)} executorctl commands, {task_count:,} items"
    yield Measurement(f"{title}, median", statistics.median(times.values()))
    yield Measurement(f"{title}, slowest (`{slowest}`)", times[slowest])


def measure_many_tasks(sandbox: Sandbox, pid: int) -> Results:
    sandbox.run_script(
        "executorctl run true; executorctl pause default; seq 9 | executorctl map --detach true")
    yield from measure_verb_latency(sandbox, 10)
    items = f"a batch of {TASK_COUNT:,} items"
    yield from measure_property_latency(sandbox, f"submitting {items}",
                                        f"seq {TASK_COUNT} | executorctl map --detach true")
    yield from measure_verb_latency(sandbox, TASK_COUNT)
    yield from measure_property_latency(sandbox, "listing its queued tasks",
                                        "executorctl tasks --all >/dev/null")
    yield from measure_property_latency(sandbox, "running tasks for 10 s",
                                        "executorctl resume default; sleep 10; executorctl pause default")
    yield from measure_property_latency(sandbox, "cancelling the batch",
                                        "executorctl cancel --state queued")


def measure_many_executors(sandbox: Sandbox, pid: int) -> Results:
    yield Measurement("Creating 1,000 executors, one process each",
                      sandbox.time_script("seq 1000 | xargs -I{} executorctl create e{}"))
    yield Measurement("`executorctl list`, 1,000 executors", sandbox.time_process("executorctl list", 5))


def measure_many_commands(sandbox: Sandbox, pid: int) -> Results:
    sandbox.run_script("executorctl create wide CorePoolSize=2000")
    yield Measurement("2,000 concurrent commands, each sleeping 2 s",
                      sandbox.time_script("yes 2 | head -2000 | executorctl map -e wide sleep"))


def measure_service(rounds: int) -> Results:
    for benchmark in (measure_idle_daemon, measure_many_tasks, measure_many_executors, measure_many_commands):
        with Sandbox() as sandbox:
            yield from benchmark(sandbox, sandbox.start_executord())
