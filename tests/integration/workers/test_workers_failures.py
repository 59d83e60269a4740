"""Worker failures, and error detection in the lines protocol."""
import os
import signal

import pytest

from harness import SECOND, BusError, is_alive, expect_error, wait_until
from harness.workers import start_blocked_call, make_shell_worker, get_worker_pid

SHELL_LINES_WORKER = ["sh", "-c", 'while read -r line; do eval "$line"; done']


@pytest.fixture
def pool(client):
    return client.create_executor("pool", WorkerCommand=make_shell_worker(), CorePoolSize=1,
                                  KillGraceUSec=SECOND // 5)


@pytest.fixture
def require_full_size(request):
    if not request.config.getoption("full_size"):
        pytest.skip("it waits for 20 s; give --full-size")


def create_lines_pool(client, *command):
    return client.create_executor("lines", WorkerCommand=list(command), WorkerProtocol="lines",
                                  CorePoolSize=1)


@pytest.mark.parametrize("script, expected_errors", [
    ("echo out of luck >&2; exit 3", ["exited with status 3 without answering", "out of luck"]),
    ("exit 0", ["exited with status 0 without answering"]),
    ("kill -KILL $$", ["killed by SIGKILL"]),
    ("sleep 1000 & exit 3", ["exited with status 3"]),
    ("exec sleep 1000 3>&-", ["closed its channel"]),
    (r"printf 'hello\033\n' >&3", [r"hello\x1b", "STATUS LENGTH"]),
    ("yes >&3", ["STATUS LENGTH"]),
    ("echo 0 16777217 >&3", ["above the limit"]),
    (r"printf '0 2\nokay' >&3", ["more than one answer", "'ay'"]),
    (r"printf '0 9\nhalf' >&3; exit", ["in the middle of its answer"]),
    ("printf '0 ' >&3; exit", ["in the middle of its answer"]),
])
def test_protocol_violation_fails_one_request_and_replaces_worker(pool, script, expected_errors):
    old_pid = get_worker_pid(pool)
    failing_call, next_call = pool.call_async("CallText", script), pool.call_async("CallText", "reply $$")
    with expect_error("WorkerFailed", *expected_errors):
        failing_call.result()
    assert not is_alive(old_pid)
    assert int(next_call.result()) != old_pid and pool.WorkerError == ""


@pytest.mark.parametrize("script", ["sleep 1000", "trap '' TERM; sleep 1000", r"printf '0 9\nhalf' >&3"])
def test_hung_worker_is_replaced(pool, script):
    old_pid = get_worker_pid(pool)
    with expect_error("WorkerFailed", "did not answer within 50ms"):
        pool.Call(script.encode(), {"TimeoutUSec": 50000})
    assert not is_alive(old_pid) and get_worker_pid(pool) != old_pid


def test_task_timeout_applies_to_calls_and_stored_requests(pool):
    pool.TaskTimeoutUSec = 50000
    with expect_error("WorkerFailed", "50ms"):
        pool.CallText("")
    assert pool.submit(Input=b"sleep 1000").wait() == ("timed-out", 124)


def test_request_timeout_excludes_worker_startup(client):
    pool = client.create_executor("pool", WorkerCommand=make_shell_worker(before="sleep 0.3; echo started"))
    with expect_error("WorkerFailed", "did not answer within 50ms", "started"):
        pool.Call(b"sleep 1000", {"TimeoutUSec": 50000})


def test_calls_have_default_timeout(client, pool, require_full_size):
    unresponsive_pool = client.create_executor("deaf", WorkerCommand=["sleep", "1000"])
    unread, unanswered = unresponsive_pool.call_async("CallText", "hello"), pool.call_async("CallText", "")
    with expect_error("WorkerFailed", "did not read its first request within 20s"):
        unread.result()
    with expect_error("WorkerFailed", "did not answer within 20s"):
        unanswered.result()
    assert "did not read" in unresponsive_pool.WorkerError


def test_short_call_timeout_does_not_fail_slow_startup(client, require_full_size):
    pool = client.create_executor("pool", WorkerCommand=make_shell_worker(before="sleep 21"),
                                  TaskTimeoutUSec=60 * 1000000)
    assert pool.Call(b"reply up", {"TimeoutUSec": 5 * 1000000}) == b"up"
    assert pool.WorkerError == ""


def test_error_reply_keeps_worker(pool):
    old_pid = get_worker_pid(pool)
    with expect_error("WorkerFailed", "status 7: no such thing"):
        pool.CallText("reply 'no such thing' 7")
    with expect_error("WorkerFailed", r"\xff"):
        pool.CallText(r"printf '1 1\n\377' >&3")
    with expect_error("WorkerFailed", "not UTF-8"):
        pool.CallText(r"printf '0 1\n\377' >&3")
    assert get_worker_pid(pool) == old_pid


def test_extra_reply_is_not_delivered_to_next_caller(pool, latch):
    assert pool.CallText(latch.make_script("reply first", latch.make_script("reply second"))) == "first"
    latch.release(2)
    latch.wait(2)
    with expect_error("WorkerFailed", "'0 6\\nsecond'", "without a pending request"):
        pool.CallText("reply mine")
    assert pool.CallText("reply mine") == "mine"


def test_idle_worker_death_fails_no_request(pool):
    for _ in range(5):
        os.kill(pid := get_worker_pid(pool), signal.SIGKILL)
        wait_until(lambda: not is_alive(pid))


def test_worker_may_exit_after_any_reply(pool):
    calls = [pool.call_async("CallText", "reply $$; exit") for _ in range(30)]
    assert len({call.result() for call in calls}) == 30


def test_worker_output_is_logged_and_not_parsed_as_reply(daemon, pool):
    assert pool.CallText(r"printf '0 4\nfake\n'; echo warning >&2; reply real") == "real"
    wait_until(lambda: "pool: fake\npool: warning\n" in daemon.read_log())


@pytest.mark.parametrize("max_tasks", [1, 100])
def test_worker_log_is_bounded(daemon, pool, max_tasks):
    pool.WorkerMaxTasks = max_tasks
    for _ in range(10):
        assert pool.CallText("yes chatter | head -c 1000000; reply done") == "done"
    daemon.stop()
    log = daemon.read_log()
    assert "chatter" in log and "were not logged" in log and len(log) < 200000


@pytest.mark.parametrize("command, expected_errors", [
    (["sh", "-c", "echo no licence >&2; exit 9"], ["status 9", "no licence"]),
    (["no-such-program"], ["cannot start", "no-such-program"]),
    (["/bin/false"], ["status 1"]),
    (["cat"], ["WorkerProtocol=lines"]),
])
def test_worker_start_failure_reports_cause(client, ctl, executor, command, expected_errors):
    pool = client.create_executor("pool", WorkerCommand=command, CorePoolSize=4)
    for call in [pool.call_async("CallText", "hello") for _ in range(20)]:
        with expect_error("WorkerFailed", *expected_errors):
            call.result()
    task = pool.submit(Input=b"hello")
    assert task.wait()[0] == "failed"
    for text in task.Error, pool.WorkerError, ctl("status", "pool").stdout, ctl("status").stdout:
        assert all(expected_text in text for expected_text in expected_errors)
    assert executor.check_output("echo", "fine") == b"fine\n"

    pool.WorkerCommand = make_shell_worker()
    assert (pool.CallText("reply fixed"), pool.WorkerError) == ("fixed", "")


def test_failed_starts_back_off_and_recover(client, sandbox):
    starts = sandbox.home / "starts"
    command = make_shell_worker("echo >>starts; [ -e fixed ] || exit")
    pool = client.create_executor("pool", WorkerCommand=command, CorePoolSize=4)
    for call in [pool.call_async("CallText", "reply ok") for _ in range(500)]:
        with expect_error("WorkerFailed"):
            call.result()
    assert 2 <= len(starts.read_text()) < 20

    def try_call():
        try:
            return pool.CallText("reply ok")
        except BusError:
            return None

    (sandbox.home / "fixed").touch()
    wait_until(try_call)
    assert pool.WorkerError == ""


def test_requests_wait_for_healthy_worker_after_start_failure(client, latch):
    exclusive_worker = make_shell_worker("mkdir lock 2>/dev/null || { echo device busy; exit 1; }")
    pool = client.create_executor("pool", WorkerCommand=exclusive_worker, CorePoolSize=1)
    first = start_blocked_call(pool, latch)
    pid = latch.wait()
    pool.CorePoolSize = 3
    calls, task = [pool.call_async("CallText", "reply $$") for _ in range(20)], pool.submit(Input=b"reply $$")
    wait_until(lambda: "device busy" in pool.WorkerError)
    latch.release()
    assert {int(call.result()) for call in [first, *calls]} == {pid}
    assert (task.wait(), task.Attempt, int(task.read_output())) == (("succeeded", 0), 1, pid)
    pool.Shutdown()
    assert pool.AwaitTermination(10 * SECOND)


def test_lines_protocol_serves_filter_program(client):
    pool = create_lines_pool(client, "jq", "-c", "--unbuffered", ".a")
    assert [pool.CallText(f'{{"a": [{n}]}}') for n in range(3)] == ["[0]", "[1]", "[2]"]
    with expect_error("InvalidArgs", "newline"):
        pool.CallText("{}\n{}")
    with expect_error("InvalidArgs", "newline"):
        pool.submit(Input=b"{}\n")


def test_lines_worker_may_reply_while_reading_long_line(client):
    pool = create_lines_pool(client, "cat")
    for request in b"", b"\0\xff", b"x" * (16 << 20):
        assert pool.Call(request, {}) == request


@pytest.mark.parametrize("script, expected_errors", [
    (r"printf 'one\ntwo\n'", ["more than one answer", "two"]),
    ("printf half; exit", ["in the middle of its answer"]),
    ("cat /dev/zero", ["above the limit"]),
])
def test_desynchronized_lines_worker_is_replaced(client, script, expected_errors):
    pool = create_lines_pool(client, *SHELL_LINES_WORKER)
    old_pid = pool.CallText("echo $$")
    with expect_error("WorkerFailed", *expected_errors):
        pool.CallText(script)
    assert int(pool.CallText("echo $$")) != int(old_pid)


def test_late_line_is_not_delivered_as_reply(client, latch):
    pool = create_lines_pool(client, *SHELL_LINES_WORKER)
    first, second = (latch.make_script(f"echo {text}").replace("\n", "; ") for text in ("early", "late"))
    assert pool.CallText(f"{first}; {second}") == "early"
    latch.release(2)
    latch.wait(2)
    with expect_error("WorkerFailed", "late", "without a pending request"):
        pool.CallText("echo mine")
    assert pool.CallText("echo mine") == "mine"


def test_lines_timeout_error_suggests_flushing(client):
    with expect_error("WorkerFailed", "did not answer", "flush"):
        create_lines_pool(client, "tr", "a", "b").Call(b"a", {"TimeoutUSec": 50000})


@pytest.mark.parametrize("change, expected_text", [({"WorkerCommand": []}, "no longer"),
                                                   ({"WorkerProtocol": "lines"}, "line")])
def test_queued_request_fails_after_incompatible_reconfiguration(pool, change, expected_text):
    pool.Pause()
    call = pool.call_async("CallText", "two\nlines")
    pool.Configure(change)
    pool.Resume()
    with expect_error("WorkerFailed", expected_text):
        call.result()
