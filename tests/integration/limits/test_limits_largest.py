"""The limits that only --full-size reaches. They need 6 GiB of memory and 20 GiB free in $TMPDIR."""
import contextlib
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import expect_error
from harness.usage import MIB, get_peak_bytes

LONG_TIMEOUT = 900


@pytest.fixture(autouse=True)
def require_full_size(select_size):
    if not select_size(False, True):
        pytest.skip("needs --full-size")


@contextlib.contextmanager
def measure_step(daemon, step_name):
    """Times the block, and the maximum latency of a second client that polls during it."""
    manager, stop_event = daemon.connect().manager, threading.Event()

    def measure_max_latency():
        max_latency = 0
        while True:
            start_time = time.monotonic()
            assert manager.ProcessId == daemon.pid
            max_latency = max(max_latency, time.monotonic() - start_time)
            if stop_event.wait(0.01):
                return max_latency

    with ThreadPoolExecutor(1) as thread:
        start_time, latency_future = time.monotonic(), thread.submit(measure_max_latency)
        try:
            yield
            seconds = time.monotonic() - start_time
        finally:
            stop_event.set()
    print(f"{step_name}: {seconds:.3f} s; another client waited up to {latency_future.result():.3f} s; "
          f"peak {get_peak_bytes(daemon) // MIB} MiB")


def restart_daemon(daemon):
    daemon.stop_for_restart()
    start_time = time.monotonic()
    daemon.start(seconds=LONG_TIMEOUT)
    print(f"restart: {time.monotonic() - start_time:.3f} s")
    return daemon.connect(direct=True)


def test_executor_count_is_limited_to_ten_thousand(daemon, ctl):
    manager = daemon.connect(direct=True).manager
    with measure_step(daemon, "create"):
        for call in [manager.call_async("CreateExecutor", f"e{i}", {}) for i in range(9999)]:
            call.result()
    with measure_step(daemon, "refuse"), expect_error("LimitsExceeded", "10000 executors", "remove some"):
        manager.CreateExecutor("late", {})
    with measure_step(daemon, "list"):
        assert len(ctl.json("list")) == 10000
    assert ctl("run", "echo", "well").stdout == "well\n"

    client = restart_daemon(daemon)
    with expect_error("LimitsExceeded", "10000 executors"):
        client.create_executor("late")
    client.manager.RemoveExecutor("e0")
    late = client.create_executor("late", Ephemeral=True)
    failure = late.submit("false")
    failure.wait()
    assert client.create_executor("later").check_output("echo", "well") == b"well\n"
    with expect_error("NoSuchExecutor"):
        late.Pause()
    assert failure.State == "failed"


def test_unfinished_tasks_are_limited_to_four_million(daemon, ctl):
    executor = daemon.connect(direct=True).create_executor("full")
    executor.Pause()
    with measure_step(daemon, "submit"):
        for _ in range(40):
            last = executor.submit_many([["true"]] * 100000)[-1]
    with measure_step(daemon, "refuse"), expect_error("LimitsExceeded", "'full'", "4000000 unfinished tasks"):
        executor.submit("true")
    assert "is at the limit of 4000000 unfinished tasks" in ctl("run", "true", status=None).stderr
    with measure_step(daemon, "count"):
        assert executor.CountTasks({}) == {"queued": 4000000}

    client = restart_daemon(daemon)
    executor = client.get_executor("full")
    with expect_error("LimitsExceeded", "4000000 unfinished tasks"):
        executor.submit("true")
    client.get_task(last).Cancel()
    assert ctl("run", "echo", "well").stdout == "well\n"
    with measure_step(daemon, "shut down"):
        assert len(executor.call_async("ShutdownNow").result(LONG_TIMEOUT)) == 3999999


def test_total_input_is_limited_to_sixteen_gibibytes(daemon, ctl):
    executor = daemon.connect(direct=True).create_executor("full")
    executor.Pause()
    data = bytes(16 * MIB - 1024)  # argv also counts toward the quota
    with measure_step(daemon, "submit"):
        # Equal inputs would be stored once.
        tasks = [executor.submit("wc", "-c", Input=b"%4d" % i + data[4:]) for i in range(1024)]
    assert daemon.store.stat().st_size > 1000 * len(data)
    with measure_step(daemon, "refuse"), expect_error("LimitsExceeded", 16 << 30, "commands and input"):
        executor.submit("wc", "-c", Input=data)
    assert ctl("run", "echo", "well").stdout == "well\n"
    with measure_step(daemon, "list"):
        assert len(executor.list_ids(Limit=10000)) == 1024

    client = restart_daemon(daemon)
    executor, default = client.get_executor("full"), client.get_executor("default")
    with expect_error("LimitsExceeded", 16 << 30):
        default.submit("wc", "-c", Input=data)
    client.get_task(tasks[0].id).Cancel()
    assert default.check_output("wc", "-c", Input=data) == b"%d\n" % len(data)
    assert executor.CancelTasks({}) == 1023
    with measure_step(daemon, "clean"):
        clean_call, max_latency = executor.call_async("Clean", {}), 0
        while not clean_call.done():
            start_time = time.monotonic()
            assert default.submit("true").wait() == ("succeeded", 0)
            max_latency = max(max_latency, time.monotonic() - start_time)
        clean_call.result()
    print(f"a task took up to {max_latency:.3f} s meanwhile")
    assert executor.CountTasks({}) == {}
