"""The lifecycle of warm workers, and the queueing of their requests."""
import os
import random
import signal

import pytest

from harness import BUILD, FOREVER, HOUR, SECOND, SOURCE, Daemon, is_alive, expect_error, wait_for, wait_until
from harness.workers import ECHO, start_blocked_call, make_shell_worker, format_worker_setting, get_worker_pid

MAX_REQUEST_SIZE = 16 << 20


@pytest.fixture
def pool(client):
    return client.create_executor("pool", WorkerCommand=make_shell_worker(), CorePoolSize=1)


def occupy_workers(pool, latch, count):
    """Occupies `count` workers at once, and returns their pids."""
    before = len(latch.get_pids())
    calls = [start_blocked_call(pool, latch) for _ in range(count)]
    latch.wait(before + count)
    latch.release(count)
    return {int(call.result()) for call in calls}


def test_arbitrary_bytes_round_trip(any_client):
    pool = any_client.create_executor("echo", WorkerCommand=ECHO)
    for size in 0, 1, 955, 960, 4096, 1 << 20, MAX_REQUEST_SIZE:
        request = random.Random(size).randbytes(size)
        assert pool.Call(request, {}) == request
    assert pool.CallText("žluťoučký\n") == "žluťoučký\n"
    with expect_error("LimitsExceeded", MAX_REQUEST_SIZE):
        pool.Call(bytes(MAX_REQUEST_SIZE + 1), {})


def test_shell_worker_example(client, sandbox):
    pool = client.create_executor("sums", WorkerCommand=[str(SOURCE / "docs/examples/worker.sh")],
                                  CorePoolSize=1)
    (sandbox.home / "é b").write_text("text")
    assert pool.CallText("é b") + "\n" == sandbox.run("sha256sum", "é b").stdout
    with expect_error("WorkerFailed", "status 1", "No such file"):
        pool.CallText("missing")


def test_worker_starts_on_demand_and_is_reused(pool):
    assert pool.PoolSize == 0
    assert len({get_worker_pid(pool) for _ in range(5)}) == 1
    pool.wait_for(PoolSize=1, ActiveCount=0, CompletedTaskCount=5, TaskCount=5)
    assert pool.GetMetrics()["Finished"]["succeeded"] == 5
    assert pool.ListTasks({}) == []


def test_prestart_spawns_worker_processes(client, latch):
    pool = client.create_executor("pool", WorkerCommand=make_shell_worker(before=latch.make_script()),
                                  CorePoolSize=2)
    prestart = pool.call_async("PrestartCoreThreads")
    latch.wait(2)
    latch.release(2)
    assert prestart.result() == 2
    assert get_worker_pid(pool) in latch.get_pids()


def test_worker_uses_executor_environment_directory_and_launcher(client, sandbox, pool):
    assert pool.CallText('reply "$PWD $EXECUTOR_NAME $EXECUTOR_SLOT"') == f"{sandbox.home} pool 1"
    pool.Configure({"Environment": ["A=b"], "WorkingDirectory": "/usr", "Launcher": ["env", "L=m"]})
    assert pool.CallText('reply "$PWD $A $L"') == "/usr b m"


def test_pool_shrinks_to_core_size_under_low_load(client, latch):
    pool = client.create_executor("pool", WorkerCommand=make_shell_worker(), CorePoolSize=1,
                                  MaximumPoolSize=4, KeepAliveTimeUSec=SECOND // 2)
    pids = occupy_workers(pool, latch, 4)
    assert len(pids) == 4 == pool.LargestPoolSize
    wait_until(lambda: get_worker_pid(pool) in pids and pool.PoolSize == 1, "the pool to shrink")
    wait_for(lambda: sum(map(is_alive, pids)), 1)


def test_keep_alive_expiry_loses_no_request(client):
    pool = client.create_executor("pool", WorkerCommand=ECHO, CorePoolSize=0, MaximumPoolSize=1,
                                  KeepAliveTimeUSec=300)
    for number in range(200):
        assert pool.CallText(str(number)) == str(number)
    pool.wait_for(PoolSize=0, CompletedTaskCount=200)


def test_worker_is_recycled_after_max_tasks(pool):
    pool.WorkerMaxTasks = 2
    pids = [get_worker_pid(pool) for _ in range(6)]
    assert pids[::2] == pids[1::2] and len(set(pids)) == 3
    assert not is_alive(pids[0])


def test_recycling_after_every_request_answers_each_once(daemon, select_size):
    count = select_size(1000, 10000)
    client = daemon.connect(direct=True)
    pool = client.create_executor("pool", WorkerCommand=ECHO, CorePoolSize=4, WorkerMaxTasks=1)
    calls = [pool.call_async("CallText", str(number)) for number in range(count)]
    assert [call.result() for call in calls] == [str(number) for number in range(count)]
    pool.wait_for(CompletedTaskCount=count, TaskCount=count)
    assert not client.replies


def test_renewal_does_not_interrupt_active_request(pool, latch):
    call = start_blocked_call(pool, latch)
    old_pid = latch.wait()
    pool.RenewWorkers()
    latch.release()
    assert int(call.result()) == old_pid != get_worker_pid(pool)
    assert not is_alive(old_pid)


def test_renewal_replaces_one_worker_at_a_time(client, sandbox, latch):
    events = sandbox.root / "events"
    command = make_shell_worker(after=f"echo exiting >>{events}; sleep 0.05; echo exited >>{events}")
    pool = client.create_executor("pool", WorkerCommand=command, CorePoolSize=3)
    old_pids = occupy_workers(pool, latch, 3)
    pool.RenewWorkers()
    wait_until(lambda: not any(map(is_alive, old_pids)))
    assert events.read_text().split() == ["exiting", "exited"] * 3
    assert pool.PoolSize == 3 and not occupy_workers(pool, latch, 3) & old_pids


def test_worker_command_change_fails_no_request(client):
    pool = client.create_executor("pool", WorkerCommand=make_shell_worker("v=0"), CorePoolSize=3)
    calls = []
    for version in range(1, 5):
        calls += [pool.call_async("CallText", f'reply "{version} $v"') for _ in range(25)]
        pool.WorkerCommand = make_shell_worker(f"v={version}")
    for index, call in enumerate(calls):
        sent, served = map(int, call.result().split())
        assert sent == index // 25 + 1 and served >= sent - 1
    assert pool.CallText("reply $v") == "4"


@pytest.mark.parametrize("method", ["Shutdown", "ShutdownNow"])
def test_terminated_executor_has_no_worker_processes(client, latch, method):
    ignores_sigterm = make_shell_worker(before="trap '' TERM", after="exec sleep 1000")
    pool = client.create_executor("pool", WorkerCommand=ignores_sigterm, CorePoolSize=2,
                                  KillGraceUSec=SECOND // 20)
    pids = occupy_workers(pool, latch, 2) | {int(pool.CallText("setsid sleep 1000 3<&- & reply $!"))}
    getattr(pool, method)()
    assert pool.AwaitTermination(FOREVER)
    assert not any(map(is_alive, pids))
    with expect_error("ShutDown"):
        get_worker_pid(pool)


def test_shutdown_lets_calls_finish_and_shutdown_now_does_not(pool, latch):
    calls = [start_blocked_call(pool, latch, "reply done") for _ in range(3)]
    pool.Shutdown()
    latch.release()
    assert calls[0].result() == b"done"
    latch.wait(2)
    pool.ShutdownNow()
    for call in calls[1:]:
        with expect_error("ShutDown"):
            call.result()


@pytest.mark.parametrize("exit_method", ["stop", "stop_for_restart", "crash"])
def test_workers_exit_with_daemon(daemon, pool, exit_method):
    pid = get_worker_pid(pool)
    getattr(daemon, exit_method)()
    wait_until(lambda: not is_alive(pid))
    daemon.start()
    assert get_worker_pid(pool) != pid


def test_calls_and_stored_requests_share_one_queue(pool):
    pool.Pause()
    count = b"reply $((n += 1))"
    first, stored = pool.call_async("Call", count, {}), pool.submit(Input=count)
    last, high_priority = pool.call_async("Call", count, {}), pool.call_async("Call", count, {"Priority": 1})
    assert pool.QueueSize == 4
    pool.Resume()
    assert [call.result() for call in (high_priority, first, last)] == [b"1", b"2", b"4"]
    assert (stored.wait(), stored.read_output()) == (("succeeded", 0), b"3")


@pytest.mark.parametrize("policy", ["abort", "caller-runs", "discard", "discard-oldest", "block"])
def test_full_pool_applies_rejection_policy(pool, latch, policy):
    pool.Configure({"QueueCapacity": 1, "RejectionPolicy": policy})
    start_blocked_call(pool, latch)
    latch.wait()
    older = pool.call_async("CallText", "reply ok")
    newer = pool.call_async("Call", b"reply ok", {"BlockUSec": 1000})
    with expect_error("Rejected", "full"):
        (older if policy == "discard-oldest" else newer).result()
    assert pool.RejectedCount == 1
    latch.release()
    assert (newer if policy == "discard-oldest" else older).result() in ("ok", b"ok")


def test_blocked_calls_run_in_fifo_order(pool):
    pool.Configure({"QueueCapacity": 0, "RejectionPolicy": "block"})
    calls = [pool.call_async("CallText", "reply $((n += 1))") for _ in range(20)]
    assert [int(call.result()) for call in calls] == list(range(1, 21))


@pytest.mark.parametrize("direct", [False, True])
def test_caller_disconnect_cancels_calls(daemon, pool, latch, direct):
    caller = daemon.connect(direct)
    for _ in range(2):
        start_blocked_call(caller.get_executor("pool"), latch)
    pid = latch.wait()
    pool.wait_for(QueueSize=1)
    caller.close()
    pool.drain()
    assert not is_alive(pid) and latch.get_pids() == [pid]
    assert pool.GetMetrics()["Finished"]["cancelled"] == 2


def test_stored_request_is_retried(pool):
    task = pool.submit(Input=b"[ -e tried ] && reply second || { touch tried; reply first 3; }", Retries=1)
    assert (task.wait(), task.Attempt, task.read_output()) == (("succeeded", 0), 2, b"second")


def test_stored_request_records_status_and_reply(pool):
    task = pool.submit(Input=b"reply sorry 3")
    assert (task.wait(), task.ExitCode, task.read_output()) == (("failed", 3), 3, b"sorry")


def test_large_stored_request_persists_across_restart(daemon, client):
    pool = client.create_executor("echo", WorkerCommand=ECHO)
    pool.Pause()
    request = os.urandom(1 << 20)
    task = pool.submit(Input=request)
    daemon.restart()
    pool.Resume()
    assert task.wait() == ("succeeded", 0) and task.read_output() == request


def test_running_stored_request_is_lost_after_crash(daemon, pool, latch):
    task = pool.submit(Input=latch.make_script().encode())
    latch.wait()
    daemon.crash()
    daemon.start()
    assert task.wait()[0] == "lost"


def test_stored_request_can_be_cancelled_and_killed(pool, latch):
    cancelled, killed = (pool.submit(Input=latch.make_script().encode()) for _ in range(2))
    latch.wait(1)
    cancelled.Cancel()
    assert cancelled.wait()[0] == "cancelled"
    latch.wait(2)
    killed.Kill(signal.SIGKILL)
    assert killed.wait()[0] == "failed" and "SIGKILL" in killed.Error
    assert get_worker_pid(pool) not in latch.get_pids()


def test_task_kind_must_match_executor_kind(pool, executor):
    with expect_error("InvalidArgs", "warm workers"):
        pool.submit("true")
    with expect_error("InvalidArgs", "WorkerCommand"):
        executor.CallText("hello")


def test_submit_stores_request_from_command_line(ctl):
    ctl("create", "echo", format_worker_setting(ECHO))
    task = ctl("submit", "-e", "echo", "--input-text", "hello").stdout.strip()
    ctl("wait", task)
    assert ctl("logs", task).stdout == "hello"


@pytest.mark.parametrize("step", [-86400, 86400])
def test_wall_clock_step_terminates_no_worker(sandbox, bus, latch, step):
    offset = sandbox.root / "offset"
    client = Daemon(sandbox).start(env={
        "LD_PRELOAD": str(BUILD / "tests/programs/wall-clock.so"), "WALL_CLOCK_OFFSET": str(offset),
        "ASAN_OPTIONS": sandbox.environment["ASAN_OPTIONS"] + ":verify_asan_link_order=0"}).connect()
    pool = client.create_executor("pool", WorkerCommand=make_shell_worker(), CorePoolSize=0,
                                  MaximumPoolSize=1, KeepAliveTimeUSec=HOUR, TaskTimeoutUSec=HOUR)
    call = start_blocked_call(pool, latch)
    pid = latch.wait()
    offset.symlink_to(str(step))
    latch.release()
    assert int(call.result()) == pid == get_worker_pid(pool)
    with expect_error("WorkerFailed", "did not answer"):
        pool.Call(b"", {"TimeoutUSec": 10000})
