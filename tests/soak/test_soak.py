"""Fifty clients act at random while processes are killed, the broker restarts and the wall clock jumps.

The run is a series of rounds. After each the executors must drain, and the idle daemon's descriptors
and heap are measured. The second half of the rounds keeps the daemon running, so that a leak accumulates.
A long run:

    /usr/bin/python3 -m pytest tests/soak -s --seconds 1200 --seed 7
"""
import collections
import contextlib
import os
import struct
import threading
import time
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from pathlib import Path
from random import Random

from clients import (CALL_TIMEOUT, FULL_HISTORY_EXECUTORS, MAX_POOL_SIZES, TRANSIENT_EXECUTORS, Administrator,
                     RandomClient, get_initial_settings)
from faults import FaultInjector
from harness import (BUILD, FOREVER, BusError, Client, Sandbox, is_built_with, list_children, wait_for,
                     wait_until)
from harness.usage import count_non_store_descriptors
from journal import UNFINISHED, Journal

CLIENTS = 50
FAULT_INTERVAL_SECONDS = 0.3
DESCRIPTOR_TOLERANCE = 2  # the event loop opens its timers when they are first needed
HEAP_TOLERANCE = 64 * 1024  # the store prepares each statement when it is first needed

# A sanitizer has its own allocator, and finds leaks by itself.
COUNTS_HEAP = not is_built_with("asan") and not is_built_with("tsan")


def run_round(users, administrator, faults, seconds, mean_delay, keep_daemon_running):
    stop_event, administrator_stop_event = threading.Event(), threading.Event()
    with ThreadPoolExecutor(len(users) + 1) as threads:
        administrator_future = threads.submit(administrator.run, administrator_stop_event, 0.5)
        user_futures = [threads.submit(user.run, stop_event, mean_delay) for user in users]
        try:
            end = time.monotonic() + seconds
            while time.monotonic() < end and not wait(user_futures, FAULT_INTERVAL_SECONDS,
                                                      FIRST_EXCEPTION).done:
                faults.inject_random_fault(keep_daemon_running)
        finally:
            stop_event.set()
            wait(user_futures)
            administrator_stop_event.set()
    faults.check_daemon()
    for future in (*user_futures, administrator_future):
        future.result()


def terminate_executors(client):
    """Leaves every executor terminated."""
    for name, _ in client.manager.ListExecutors():
        executor = client.get_executor(name)
        try:
            executor.Shutdown()
            assert executor.call_async("AwaitTermination", FOREVER).result(CALL_TIMEOUT)
        except BusError as error:
            assert (name, error.name) == ("transient-2", "NoSuchExecutor")
        except TimeoutError:
            raise AssertionError(client.manager.ListTasks({"States": list(UNFINISHED), "Limit": 3})) from None
    assert not UNFINISHED & set(client.manager.CountTasks({}))


def describe_processes(pids):
    descriptions = []
    for pid in pids:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            descriptions.append([Path(f"/proc/{pid}/{name}").read_text()[:60]
                                 for name in ("stat", "cmdline", "wchan", f"task/{pid}/children")])
    return descriptions


class HeapMonitor:
    """Reads the daemon's heap usage from the counters that heap.c maintains."""

    def __init__(self, sandbox):
        self._counts = sandbox.root / "heap"
        self._baseline_bytes = None
        sandbox.environment["HEAP_COUNTS"] = str(self._counts)

    def read_usage(self):
        """Returns (bytes, blocks)."""
        return struct.unpack("qq", self._counts.read_bytes())

    def check_no_growth(self, daemon):
        """First waits until the idle store has truncated its WAL and freed its cache, which hides leaks."""
        log, readings = Path(f"{daemon.store}-wal"), collections.deque(maxlen=20)

        def is_stable():
            readings.append(None if log.stat().st_size else self.read_usage())
            return readings[-1] and readings.count(readings[-1]) == readings.maxlen

        wait_until(is_stable, "the heap usage to stabilize")
        self._baseline_bytes = self._baseline_bytes or readings[-1][0]
        wait_until(lambda: self.read_usage()[0] <= self._baseline_bytes + HEAP_TOLERANCE,
                   f"a heap of {self._baseline_bytes} bytes")
        print("heap in use: %d bytes in %d blocks" % self.read_usage())


def read_history(client):
    tasks = {}
    while page := client.manager.ListTasks({"AfterId": max(tasks, default=0)}):
        tasks |= {task["Id"]: task for task in page}
    return tasks


def check_history(client, journal):
    tasks = read_history(client)
    for id, task in tasks.items():
        journal.record_state(id, task["State"], task["Code"], was_finished=id in journal.results)
    assert not [id for id, name in journal.accepted.items()
                if name in FULL_HISTORY_EXECUTORS and id not in tasks]
    runs = journal.check_runs(tasks)
    states = collections.Counter(state for state, _ in journal.results.values())
    print(f"{len(journal.accepted)} tasks accepted, {runs} runs, {dict(states)}\n{dict(journal.counts)}")
    assert states["succeeded"] > 0 and journal.counts["call"] > 0


def check_no_leaked_files(client, sandbox):
    client.manager.Clean({})
    assert client.manager.CountTasks({}) == {}
    wait_for(lambda: os.listdir(sandbox.state / "executord/output"), [])
    wait_for(lambda: os.listdir(sandbox.runtime / "executord/runners"), [])


def test_soak(request):
    seconds, seed, mean_delay = map(request.config.getoption, ("seconds", "seed", "pause"))
    round_count = max(4, int(seconds / 60))
    with Sandbox() as sandbox:
        journal = Journal(sandbox.make_unique_path("jobs"))
        journal.directory.mkdir()
        heap = HeapMonitor(sandbox)
        preload = BUILD / "tests/soak/heap.so" if COUNTS_HEAP else ""
        faults = FaultInjector(sandbox, Random(seed), journal, preload)
        daemon = faults.daemon
        addresses = [faults.bus.address, daemon.direct_address]
        users = [RandomClient(f"user{i}", Random(f"{seed} {i}"), addresses[i % 2], journal, faults)
                 for i in range(CLIENTS)]
        administrator = Administrator("administrator", Random(seed), daemon.direct_address, journal, faults)

        def connect():
            return contextlib.closing(Client(daemon.direct_address))

        with connect() as client:
            for name in sorted(MAX_POOL_SIZES.keys() - TRANSIENT_EXECUTORS):
                client.create_executor(name, **get_initial_settings(name, journal.directory))
            terminate_executors(client)
            descriptor_limit = count_non_store_descriptors(daemon) + DESCRIPTOR_TOLERANCE

        for round_index in range(round_count):
            keep_daemon_running = round_index >= round_count // 2
            administrator.try_action(Administrator.reopen_executors)
            run_round(users, administrator, faults, seconds / round_count, mean_delay, keep_daemon_running)
            with connect() as client:
                terminate_executors(client)
                wait_for(lambda: describe_processes(list_children(daemon.pid) + faults.list_orphans()), [])
                wait_until(lambda: count_non_store_descriptors(daemon) <= descriptor_limit)
                print(f"round {round_index + 1}: {len(journal.accepted)} tasks so far, "
                      f"{count_non_store_descriptors(daemon)} descriptors",
                      *journal.unexpected_errors, flush=True)
                if keep_daemon_running and COUNTS_HEAP:
                    heap.check_no_growth(daemon)

        with connect() as client:
            check_history(client, journal)
            check_no_leaked_files(client, sandbox)
        assert journal.unexpected_errors == []
