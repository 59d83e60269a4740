"""Below the limits, the daemon's CPU time grows linearly with the workload size."""
import resource

import pytest

from harness import FOREVER, HOUR, Daemon, Sandbox, wait_for
from harness.processes import get_cpu_seconds
from harness.usage import skip_with_sanitizer


def get_results(calls):
    return [call.result() for call in calls]


def pipeline_calls(send_call, count):
    """Calls send_call(i) `count` times, and reads the replies after every 1000 to avoid flow control."""
    return [result for start in range(0, count, 1000)
            for result in get_results([send_call(i) for i in range(start, min(start + 1000, count))])]


def create_executors(daemon, client, count):
    get_results([client.manager.call_async("CreateExecutor", f"e{i}", {}) for i in range(count)])
    assert len(client.manager.ListExecutors()) == count + 1
    get_results([client.manager.call_async("RemoveExecutor", f"e{i}") for i in range(count)])


def open_connections(daemon, client, count):
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
    for other in [daemon.connect(direct=True) for _ in range(min(count, hard_limit // 8 - 1))]:
        other.manager.Subscribe()
        other.close()


def add_waiters(daemon, client, count):
    task = client.get_executor("default").submit("true", DelayUSec=HOUR)
    waits = [task.call_async("Wait", HOUR) for _ in range(count)]
    task.Cancel()
    assert set(get_results(waits)) == {("cancelled", task.Code)}


def add_dependencies(daemon, client, count):
    executor = client.get_executor("default")
    ids = executor.submit_many([["true"]] * count, DelayUSec=HOUR)
    executor.submit_many([["true"]] * count, After=ids)
    assert executor.CancelTasks({}) == 2 * count


def add_finished_dependencies(daemon, client, count):
    executor = client.get_executor("default")
    task = executor.submit("true", *["x" * count] * 20)
    task.wait()
    assert executor.submit("true", After=[task.id] * count).wait() == ("succeeded", 0)


def submit_delayed_tasks(daemon, client, count):
    executor = client.get_executor("default")
    pipeline_calls(lambda i: executor.call_async("Submit", ["true"], {"DelayUSec": HOUR + i}), count)
    assert len(executor.ShutdownNow()) == count


def submit_prioritized_tasks(daemon, client, count):
    executor = client.create_executor("full", QueueCapacity=count, RejectionPolicy="discard-oldest")
    executor.Pause()
    ids = pipeline_calls(lambda i: executor.call_async("Submit", ["true"], {"Priority": i}), count)
    executor.submit_many([["true"]] * (count - 1))
    assert executor.list_ids(States=["queued"], Limit=1) == ids[-1:]


def block_submissions(daemon, client, count):
    executor = client.create_executor("full", QueueCapacity=0, RejectionPolicy="block")
    executor.Pause()
    calls = [executor.call_async("Submit", ["true"], {"BlockUSec": FOREVER}) for _ in range(count)]
    executor.QueueCapacity = count
    assert len(set(get_results(calls))) == count


def merge_environments(daemon, client, count):
    executor = client.create_executor("wide", Environment=[f"A{i}=under" for i in range(count)])
    overrides = [f"A{i}=over" for i in range(1, count)]
    assert executor.check_output("printenv", "A0", "A1", Environment=overrides) == b"under\nover\n"


def retain_labels(daemon, client, count):
    executor = client.create_executor("kept", HistoryAgeUSec=1)
    pipeline_calls(lambda i: executor.call_async("RetainHistory", f"label {i}"), count)
    executor.submit_many([["true"]] * count, DelayUSec=HOUR, Label="other")
    executor.CancelTasks({})
    wait_for(lambda: executor.CountTasks({}), {})


def measure_cpu_seconds(workload, count):
    with Sandbox() as sandbox:
        daemon = Daemon(sandbox).start()
        before = get_cpu_seconds(daemon.pid)
        workload(daemon, daemon.connect(direct=True), count)
        return get_cpu_seconds(daemon.pid) - before


@skip_with_sanitizer
@pytest.mark.parametrize("workload, quick, full", [
    (create_executors, 100, 999), (open_connections, 30, 200), (add_waiters, 300, 5000),
    (add_dependencies, 1000, 10000),
    (add_finished_dependencies, 2000, 9000), (submit_delayed_tasks, 300, 5000),
    (submit_prioritized_tasks, 400, 2000),
    (block_submissions, 300, 5000), (merge_environments, 2000, 5000), (retain_labels, 300, 5000),
], ids=lambda value: getattr(value, "__name__", ""))
def test_cpu_time_grows_linearly(workload, quick, full, select_size):
    count = select_size(quick, full)
    baseline, tenfold = measure_cpu_seconds(workload, count), measure_cpu_seconds(workload, 10 * count)
    print(f"{workload.__name__}: {baseline:.2f} s for {count}, {tenfold:.2f} s for {10 * count}")
    assert tenfold < 30 * max(baseline, 0.02)
