"""Commands through executorctl, compared with xargs, GNU parallel, task-spooler and pueue."""
import shutil

from measurement import Comparison, Results, Sampler, Sandbox, collect_samples

QUEUE_DEPTH = 1_000_000


def time_per_item(sandbox: Sandbox, item_count: int, script: str) -> float:
    return sandbox.time_script(f"seq {item_count} | {script}") / item_count


def make_item_sampler(sandbox: Sandbox, item_count: int, script: str) -> Sampler:
    return lambda: time_per_item(sandbox, item_count, script)


def time_task_spooler(script: str | None, count: int) -> float | None:
    """Times `script` per item, or one submission if it is None.

    Each sample uses a new server, because task-spooler slows down as its job list grows.
    """
    if not shutil.which("tsp"):
        return None
    with Sandbox() as sandbox:
        sandbox.run_script("tsp -S 2")
        sandbox.callback(sandbox.run_script, "tsp -K")
        if script:
            seconds = time_per_item(sandbox, count, script)
        else:
            # With both slots occupied it only enqueues, like a paused executor.
            sandbox.run_script("mkfifo latch; tsp -N 2 cat latch")
            sandbox.callback(sandbox.run_script, ": >latch")
            seconds = sandbox.time_process("tsp true", count)
    return seconds


def time_pueue(script: str | None, count: int) -> float | None:
    """Times `script` per item, or one submission if it is None."""
    if not shutil.which("pueued"):
        return None
    with Sandbox() as sandbox:
        sandbox.start_server("pueued", "pueue status")
        sandbox.run_script("pueue parallel 2" if script else "pueue pause")
        if script:
            seconds = time_per_item(sandbox, count, script)
        else:
            seconds = sandbox.time_process("pueue add true", count)
    return seconds


def measure_throughput(sandbox: Sandbox, rounds: int) -> Results:
    sandbox.run_script("executorctl create eight CorePoolSize=8; executorctl create two CorePoolSize=2")
    detached_map = "executorctl map -e {0} --detach true; executorctl wait -e {0}"

    yield Comparison("`map --detach` and `wait`, `true`, 8 slots", collect_samples({
        "executord": make_item_sampler(sandbox, 4000, detached_map.format("eight")),
        "xargs": make_item_sampler(sandbox, 4000, "xargs -P8 -n1 true"),
    }, rounds), is_charted=True)
    yield Comparison("`map`, `echo`, 8 slots", collect_samples({
        "executord": make_item_sampler(sandbox, 4000, "executorctl map -e eight echo"),
        "xargs": make_item_sampler(sandbox, 4000, "xargs -P8 -n1 echo"),
    }, rounds), is_charted=True)
    yield Comparison("`map --detach` and `wait`, `true`, 2 slots", collect_samples({
        "executord": make_item_sampler(sandbox, 2000, detached_map.format("two")),
        "task-spooler": lambda: time_task_spooler("xargs -n1 tsp true; tsp -w", 500),
        "GNU parallel": make_item_sampler(sandbox, 300, "parallel --will-cite -j2 true")
        if shutil.which("parallel") else lambda: None,
        "pueue": lambda: time_pueue("xargs -n1 pueue add true; pueue wait -q", 12),
    }, rounds), is_charted=True, preferred_baseline="task-spooler")

    def time_large_output(script: str) -> float:
        seconds = sandbox.time_script(script.format("head -c 1G /dev/zero"))
        sandbox.run_script("rm -f file; executorctl clean; sync")
        return seconds

    yield Comparison("A task that writes 1 GiB", collect_samples({
        "executord": lambda: time_large_output("executorctl wait $(executorctl submit {})"),
        "a file, synced": lambda: time_large_output("{} >file; sync file"),
    }, rounds))


def measure_submit_latency(sandbox: Sandbox, rounds: int) -> Results:
    def compare_submit(queue_description: str) -> Comparison:
        return Comparison(f"One `executorctl submit`, whole process, {queue_description}", collect_samples({
            "executord": lambda: sandbox.time_process("executorctl submit -e paused true", 200),
            "task-spooler": lambda: time_task_spooler(None, 200),
            "pueue": lambda: time_pueue(None, 50),
        }, rounds), is_charted=True, preferred_baseline="task-spooler")

    sandbox.run_script("executorctl create paused; executorctl pause paused")
    yield compare_submit("an empty queue")
    sandbox.run_script(f"seq {QUEUE_DEPTH} | executorctl map -e paused --detach true")
    yield compare_submit(f"{QUEUE_DEPTH:,} queued")


def measure_commands(rounds: int) -> Results:
    for benchmark in (measure_throughput, measure_submit_latency):
        with Sandbox() as sandbox:
            sandbox.start_executord()
            yield from benchmark(sandbox, rounds)
