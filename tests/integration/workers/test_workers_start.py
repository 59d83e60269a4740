"""Prestarting, renewing and reconfiguring report whether the workers can start. Also their slot numbers."""
import pytest

from harness import SECOND, is_alive, expect_error, wait_until
from harness.workers import (PYTHON, format_worker_setting, get_worker_pid, make_python_command,
                             make_shell_worker, start_blocked_call)

FAILING_COMMANDS = [
    (["no-such-program"], ["cannot start", "no-such-program"]),
    (["true"], ["status 0"]),
    (["sh", "-c", "sleep 0.2; echo no licence >&2; exit 9"], ["status 9", "no licence"]),
    (["sh", "-c", "echo ready >&3; read -r _ <&3"], ["ready", "without a pending request"]),
]


@pytest.mark.parametrize("maximum", [2, 4])  # with 4, the core threads start with the executor
@pytest.mark.parametrize("method", ["PrestartCoreThreads", "RenewWorkers"])
@pytest.mark.parametrize("command, messages", FAILING_COMMANDS)
def test_worker_start_failure_fails_method(client, method, maximum, command, messages):
    pool = client.create_executor("pool", WorkerCommand=command, CorePoolSize=2, MaximumPoolSize=maximum)
    for _ in range(2):
        with expect_error("WorkerFailed", *messages):
            getattr(pool, method)()


def test_prestart_checks_every_worker_and_retries(client, sandbox):
    command = make_shell_worker('[ $EXECUTOR_SLOT = 1 ] || [ -e fixed ] || { echo no device; exit 1; }')
    pool = client.create_executor("pool", WorkerCommand=command, CorePoolSize=2)
    with expect_error("WorkerFailed", "no device"):
        pool.PrestartCoreThreads()
    assert "no device" in pool.WorkerError
    (sandbox.home / "fixed").touch()
    assert (pool.PrestartCoreThreads(), pool.PoolSize, pool.WorkerError) == (0, 2, "")


@pytest.mark.parametrize("read_statement", [
    "os.read(3, 1)",
    "socket.socket(fileno=3).recv(1)",
    "select.select([3], [], [])",
    "p = select.poll(); p.register(3, select.POLLIN); p.poll()",
    "p = select.epoll(); p.register(3, select.EPOLLIN); p.poll()",
    "threading.Thread(target=os.read, args=(os.dup(3), 1)).start()",
])
def test_prestart_waits_until_the_worker_reads(client, sandbox, read_statement):
    source = ("import os, select, socket, threading; select.poll().poll(100); os.mkdir('loaded'); "
              f"{read_statement}")
    client.create_executor("pool", WorkerCommand=[PYTHON, "-c", source], CorePoolSize=1).PrestartCoreThreads()
    assert (sandbox.home / "loaded").exists()


def test_prestart_does_not_wait_for_active_request(client, latch):
    pool = client.create_executor("pool", WorkerCommand=make_shell_worker(), CorePoolSize=2)
    task = pool.submit(Input=latch.make_script(after="reply done").encode())
    latch.wait()
    assert pool.PrestartCoreThreads() == 1
    latch.release()
    assert task.wait() == ("succeeded", 0)


def test_failed_renewal_keeps_old_workers(sandbox, ctl):
    module = sandbox.home / "jobs.py"
    module.write_text("def f(_): return 'old'")
    ctl("create", "pool", format_worker_setting(make_python_command("jobs:f")), "CorePoolSize=2")
    ctl("prestart", "pool")

    module.write_text("import time; time.sleep(0.3); import missing_package")
    result = ctl("renew", "pool", status=None)
    assert result.returncode != 0 and "missing_package" in result.stderr and "are kept" in result.stderr
    assert ctl("call", "-e", "pool", "--lines", input="a\n" * 9).stdout == "old\n" * 9

    for version in "new", "wen":  # same size and mtime second, so a stale .pyc would match
        module.write_text(f"def f(_): return '{version}'")
        ctl("renew", "pool")
        assert ctl("call", "-e", "pool", "--lines", input="a\n" * 9).stdout == f"{version}\n" * 9


def test_trial_worker_becomes_replacement(client, sandbox):
    pool = client.create_executor("pool", WorkerCommand=make_shell_worker("echo $$ >>starts"), CorePoolSize=1)
    old_pid = get_worker_pid(pool)
    pool.RenewWorkers()
    starts = sandbox.home / "starts"
    assert [old_pid, get_worker_pid(pool)] == [int(pid) for pid in starts.read_text().split()]


@pytest.mark.parametrize("change", [{"WorkerCommand": ["false"]}, {"WorkingDirectory": "/missing"},
                                    {"WorkerProtocol": "lines"}, {"Launcher": ["no-such-program"]}])
def test_settings_that_break_worker_start_are_rejected(client, change):
    pool = client.create_executor("pool", WorkerCommand=make_shell_worker(), CorePoolSize=1)
    pid, before = get_worker_pid(pool), [getattr(pool, name) for name in change]
    with expect_error("WorkerFailed", "are kept"):
        pool.Configure(change)
    assert (get_worker_pid(pool), [getattr(pool, name) for name in change],
            pool.WorkerError) == (pid, before, "")


@pytest.mark.parametrize("method", ["PrestartCoreThreads", "RenewWorkers"])
def test_shutdown_aborts_start_check_and_its_worker(client, latch, method):
    pool = client.create_executor("pool", WorkerCommand=make_shell_worker(latch.make_script()),
                                  CorePoolSize=1, KillGraceUSec=1000)
    first, second = pool.call_async(method), pool.call_async("RenewWorkers")
    pid = latch.wait()
    pool.Shutdown()
    assert pool.AwaitTermination(10 * SECOND) and not is_alive(pid)
    with expect_error("ShutDown"):
        second.result()
    with expect_error("ShutDown"):
        first.result()


def test_worker_that_never_reads_fails_prestart(client, request):
    if not request.config.getoption("full_size"):
        pytest.skip("it waits for 20 s; give --full-size")
    with expect_error("WorkerFailed", "within 20s"):
        client.create_executor("pool", WorkerCommand=["sleep", "1000"], CorePoolSize=1).PrestartCoreThreads()


def get_slot_numbers(pool, latch, count):
    previous_count = len(latch.get_pids())
    calls = [start_blocked_call(pool, latch, "reply $EXECUTOR_SLOT") for _ in range(count)]
    latch.wait(previous_count + count)
    latch.release(count)
    return sorted(int(call.result()) for call in calls)


def test_slot_numbers_stay_distinct_and_within_the_pool_size(client, latch):
    pool = client.create_executor("pool", WorkerCommand=make_shell_worker(), CorePoolSize=4, WorkerMaxTasks=2)
    for _ in range(3):
        assert get_slot_numbers(pool, latch, 4) == [1, 2, 3, 4]
    pool.RenewWorkers()
    assert get_slot_numbers(pool, latch, 4) == [1, 2, 3, 4]
    for size in 3, 2, 1:
        pool.Configure({"CorePoolSize": size, "MaximumPoolSize": size})
        wait_until(lambda: pool.PoolSize == size)
        assert get_slot_numbers(pool, latch, size) == list(range(1, size + 1))


@pytest.mark.parametrize("sleep_statement", ["time.sleep(0.05)", "select.select([], [], [], 0.05)"])
def test_polling_worker_counts_as_started(client, sleep_statement):
    source = f"import select, time\nwhile not select.select([3], [], [], 0)[0]: {sleep_statement}"
    pool = client.create_executor("pool", WorkerCommand=[PYTHON, "-c", source], CorePoolSize=1)
    assert (pool.PrestartCoreThreads(), pool.WorkerError) == (1, "")
