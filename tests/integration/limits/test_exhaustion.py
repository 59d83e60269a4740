"""Descriptor, pid or memory exhaustion fails requests and loses no accepted task; the daemon recovers."""
import contextlib
import ctypes
import mmap
import os
import random
import resource

import pytest
from jeepney import AuthenticationError, DBusErrorResponse

from harness import BUILD, FOREVER, Bus, BusError, Daemon, expect_error, is_built_with, wait_for, wait_until
from harness.usage import MIB, get_data_bytes, make_prlimit_prefix, set_soft_limit, skip_with_sanitizer
from harness.workers import ECHO

CONNECTION_ERRORS = ConnectionError, EOFError, AuthenticationError, DBusErrorResponse


def test_runners_leave_descriptor_reserve_for_bus(sandbox, bus, latch):
    daemon = Daemon(sandbox).start(prefix=make_prlimit_prefix(nofile=96))
    client = daemon.connect()
    large_pool = client.create_executor("wide", CorePoolSize=60)
    large_pool.submit_many([latch.make_command()] * 60)
    wait_until(lambda: "Too many open files" in large_pool.WorkerError, "descriptors to run out")

    with open(os.devnull) as null, expect_error("LimitsExceeded", "no descriptor left"):
        for _ in range(20):
            run = large_pool.call_async("Run", ["true"], {"Stdin": null, "Stdout": null, "Stderr": null})
            if run.done():
                run.result()
    latch.release(60)
    large_pool.drain()
    assert set(large_pool.CountTasks({})) == {"succeeded"}
    assert client.get_executor("default").check_output("echo") == b"\n"
    assert "Lost the connection" not in daemon.read_log()


def test_accepted_tasks_wait_during_descriptor_exhaustion(daemon, client, executor):
    executor.Pause()
    before = executor.submit("cat", Input=b"kept")
    limit = set_soft_limit(daemon, resource.RLIMIT_NOFILE, 3)
    executor.Resume()
    during = executor.submit("true")
    wait_until(lambda: "Too many open files" in executor.WorkerError, "EMFILE to be reported")
    with expect_error("LimitsExceeded", "Too many open files"):
        before.read_output()

    set_soft_limit(daemon, resource.RLIMIT_NOFILE, limit)
    assert (before.wait(), during.wait(), before.read_output()) == (
        ("succeeded", 0), ("succeeded", 0), b"kept")
    assert daemon.connect(direct=True).manager.ProcessId == daemon.pid
    assert "Lost the connection" not in daemon.read_log()


class FailureInjector(ctypes.Structure):
    """Mirrors FailureInjector in exhaustion.c."""
    _fields_ = [(name, ctypes.c_uint64) for name in (
        "seed", "allocation_one_in", "spawn_one_in", "failure_count", "failure_count_max")]


def create_injector(sandbox):
    """Returns an injector that affects programs started with its `environment`."""
    path = sandbox.root / "injector"
    path.write_bytes(bytes(ctypes.sizeof(FailureInjector)))
    with open(path, "r+b") as file:
        injector = FailureInjector.from_buffer(mmap.mmap(file.fileno(), 0))
    injector.failure_count_max = FOREVER
    injector.environment = {"LD_PRELOAD": str(BUILD / "tests/programs/exhaustion.so"),
                            "FAILURE_INJECTOR": str(path)}
    return injector


@pytest.fixture
def injector(sandbox, bus):
    """A FailureInjector whose `daemon` attribute is a daemon started with it."""
    injector = create_injector(sandbox)
    injector.daemon = Daemon(sandbox).start(env=injector.environment)
    yield injector
    injector.allocation_one_in = injector.spawn_one_in = 0


@skip_with_sanitizer
def test_pid_exhaustion_delays_tasks_and_rejects_queries(injector):
    executor = injector.daemon.connect().get_executor("default")
    injector.spawn_one_in = 1
    task = executor.submit("true")
    with expect_error("LimitsExceeded", "thread"):
        executor.ListTasks({})
    assert task.State == "queued"
    injector.spawn_one_in = 0
    assert task.wait() == ("succeeded", 0)
    assert executor.list_ids() == [task.id]


class RandomClient:
    """Makes random calls and records the accepted tasks. Each task appends a unique token to `log`."""

    def __init__(self, daemon, direct, seed, log):
        self.daemon, self.direct, self.random, self.log = daemon, direct, random.Random(seed), log
        self.client = None
        self.accepted = {}

    def make_command(self):
        token = f"{self.random.getrandbits(64):x}"
        return token, ["sh", "-c", f"echo {token} >>{self.log}; echo $WORD"]

    def submit(self, executor, **options):
        token, argv = self.make_command()
        self.accepted[executor.Submit(argv, {"Environment": [f"WORD={token}"], **options})] = token

    def run(self, executor):
        token, argv = self.make_command()
        self.accepted[executor.Run(argv, {"Environment": [f"WORD={token}"]})[0]] = token

    def make_random_call(self):
        self.client = self.client or self.daemon.connect(self.direct)
        manager, executor = self.client.manager, self.client.get_executor("default")
        task = self.client.get_task(self.random.choice(list(self.accepted) or [1]))
        name = f"spare{self.random.randrange(3)}"
        self.random.choice([
            lambda: self.submit(executor), lambda: self.submit(executor, DelayUSec=1000, Label="late"),
            lambda: self.submit(executor, UniqueKey=name, After=list(self.accepted)[-2:]),
            lambda: self.run(executor), lambda: task.Wait(1000), task.read_output, task.get_properties,
            lambda: task.SetPriority(1), lambda: executor.ListTasks({"Limit": 3, "WithOutput": True}),
            lambda: manager.CountTasks({}), executor.get_properties, executor.GetMetrics,
            manager.ListExecutors,
            lambda: executor.Configure({"CorePoolSize": self.random.randint(1, 3), "Environment": ["A=b"]}),
            lambda: self.client.create_executor(name, CorePoolSize=1), lambda: manager.RemoveExecutor(name),
            lambda: self.client.get_executor(name).ShutdownNow(),
            lambda: self.client.get_executor(name).Start(),
            lambda: manager.CancelTasks({"Label": "none"}), lambda: manager.Clean({"Label": "none"}),
            lambda: executor.RetainHistory(name), manager.Subscribe, manager.Reload,
        ])()

    def make_random_calls(self, steps, injector):
        for _ in range(steps):
            injector.failure_count_max = injector.failure_count + 2  # so that retries succeed
            try:
                self.make_random_call()
            except BusError:
                continue
            except CONNECTION_ERRORS:
                assert self.direct
                self.client = None


@skip_with_sanitizer
@pytest.mark.parametrize("transport", ["bus", "direct"])
@pytest.mark.parametrize("one_in", [3, 30, 300])
def test_random_allocation_failures_lose_no_task(sandbox, injector, transport, one_in, select_size):
    daemon, log = injector.daemon, sandbox.root / "ran"
    seed = int(os.environ.get("SEED", 4))
    random_client = RandomClient(daemon, transport == "direct", seed, log)
    random_client.client = daemon.connect(random_client.direct)
    random_client.submit(random_client.client.get_executor("default"))
    injector.seed, injector.allocation_one_in = seed << 32, one_in
    random_client.make_random_calls(select_size(150, 2500), injector)
    injector.allocation_one_in = 0
    assert injector.failure_count > 10

    client = daemon.connect()
    wait_for(lambda: client.manager.StorageError, "")
    client.get_executor("default").drain()
    executed_tokens = log.read_text().split()
    assert len(executed_tokens) == len(set(executed_tokens))
    for id, token in random_client.accepted.items():
        task = client.get_task(id)
        assert (task.wait(), task.read_output(), token in executed_tokens) == (
            ("succeeded", 0), f"{token}\n".encode(), True)
    assert client.get_executor("default").check_output("echo") == b"\n"
    assert "Lost the connection" not in daemon.read_log()


def call_many(client, requests):
    """Sends `requests` with CallMany and returns the entries of the Answered signals."""
    client.signals.clear()

    def get_entries():
        return [entry for (batch,) in client.get_signals("Answered") for entry in batch]

    client.get_executor("echo").CallMany(list(requests.items()), {})
    client.receive_until(lambda: len(get_entries()) >= len(requests))
    return get_entries()


@skip_with_sanitizer
@pytest.mark.parametrize("one_in", [5, 50, 300])
def test_call_many_answers_each_request_once_or_disconnects(injector, one_in, select_size):
    daemon, client = injector.daemon, None
    pool = daemon.connect().create_executor("echo", WorkerCommand=ECHO, CorePoolSize=2)
    assert pool.CallText("warm") == "warm"
    for first in range(0, 10 * select_size(100, 1000), 10):
        client = client or daemon.connect(direct=True)
        requests = {tag: b"%d" % tag * (tag % 3 * 200) for tag in range(first, first + 10)}
        injector.failure_count_max, injector.allocation_one_in = injector.failure_count + 2, one_in
        try:
            entries = call_many(client, requests)
            assert sorted(tag for tag, *_ in entries) == list(requests)
            for tag, error, data in entries:
                assert b"memory" in data if error else data == requests[tag]
        except BusError:
            assert client.get_signals("Answered") == []
        except CONNECTION_ERRORS:
            client = client.close()
        injector.allocation_one_in = 0

    assert injector.failure_count > 5
    pool.drain()
    assert call_many(daemon.connect(direct=True), {1: b"well"}) == [(1, "", b"well")]


@skip_with_sanitizer
@pytest.mark.skipif(is_built_with("gcov"), reason="gcov crashes at exit if an allocation fails")
def test_call_stream_reports_allocation_failure(sandbox, ctl, client, select_size):
    client.create_executor("echo", WorkerCommand=ECHO)
    text = "".join(f"{number}\n" for number in range(500))
    injector = create_injector(sandbox)
    injector.allocation_one_in = 3000
    for seed in range(select_size(40, 500)):
        injector.seed = seed << 32
        result = ctl("call", "-e", "echo", "--lines", input=text, status=None, env=injector.environment)
        if result.returncode == 0:
            assert result.stdout == text
        else:
            assert result.returncode == 125 and text.startswith(result.stdout)
            # A reply that cannot be allocated closes the connection.
            assert any(fragment in result.stderr for fragment in ("memory", "was lost", "Not connected"))
    assert injector.failure_count > 10


@skip_with_sanitizer
def test_rlimit_data_fails_requests_and_daemon_recovers(daemon, client, executor):
    executor.Pause()
    before = executor.submit("wc", "-c", Input=bytes(8 * MIB))
    limit = set_soft_limit(daemon, resource.RLIMIT_DATA, get_data_bytes(daemon) + 20 * MIB)
    with pytest.raises(BusError, match="(?i)out of memory"):
        executor.submit("true", Input=bytes(16 * MIB))
    executor.Resume()
    set_soft_limit(daemon, resource.RLIMIT_DATA, limit)
    assert before.wait() == ("succeeded", 0), before.Error
    assert int(before.read_output()) == 8 * MIB
    assert "Lost the connection" not in daemon.read_log()


@skip_with_sanitizer
def test_daemon_survives_allocation_failures_during_connect(injector, select_size):
    injector.allocation_one_in = 40
    for _ in range(select_size(200, 3000)):
        with contextlib.suppress(*CONNECTION_ERRORS):
            injector.daemon.connect(direct=True).close()
    injector.allocation_one_in = 0
    assert injector.failure_count > 100
    assert injector.daemon.connect(direct=True).manager.ProcessId == injector.daemon.pid


@skip_with_sanitizer
def test_daemon_reconnects_to_bus_after_allocation_failures(sandbox, bus, injector):
    injector.allocation_one_in = 20
    bus.process.terminate()
    bus.process.wait()
    Bus(sandbox)
    wait_until(lambda: injector.failure_count >= 2, "attempts to fail")
    injector.allocation_one_in = 0
    client = injector.daemon.connect()
    wait_until(lambda: client.call_broker("NameHasOwner", "s", "org.executord"), "the daemon to be back")
    assert client.get_executor("default").check_output("echo") == b"\n"
