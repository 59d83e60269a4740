"""The verbs of executorctl that select tasks."""
import contextlib
import json
from pathlib import Path

import pytest

from harness import TIMEOUT, HOUR, wait_until


def list_task_ids(ctl, *selection):
    return [task["Id"] for task in ctl.json("tasks", *selection)]


def test_wait_returns_status_of_first_failure(ctl, executor):
    for status in 0, 3, 4:
        executor.submit("sh", "-c", f"exit {status}")
    assert ctl("wait", 1).stderr == ""
    assert "Task 2 failed: exit status 3" in ctl("wait", 1, 3, 2, status=4).stderr
    assert "99" in ctl("wait", 1, 99, status=125).stderr
    result = ctl.json("wait", "-e", "default", status=3)
    assert (result["Code"], result["Counts"]["failed"], result["Counts"]["succeeded"]) == (3, 2, 1)
    ctl("wait", "--state", "succeeded")
    ctl("wait", "--label", "mistyped", status=125)


@pytest.mark.parametrize("selection", [["1"], ["-e", "single"], ["--label", "l"], ["--state", "running"]])
def test_wait_timeout_exits_124(ctl, single_pool, latch, selection):
    blocking_task = single_pool.submit(*latch.make_command(), Label="l")
    blocking_task.wait_for(State="running")
    ctl("wait", "--timeout", "10ms", *selection, status=124)
    process = ctl.spawn("wait", *selection)
    latch.release()
    assert process.wait(TIMEOUT) == 0
    assert blocking_task.State == "succeeded"


def test_repeated_retry_skips_succeeded_tasks(sandbox, ctl, executor, single_pool):
    for pool, name in (executor, "a"), (single_pool, "b"), (single_pool, "c"):
        pool.submit("sh", "-c", f"test -e {name} && echo {name} >>done", Label="gz")
    executor.submit("false", Label="other")
    ctl("wait", "--label", "gz", status=1)

    for fixed, retried, status in ("ab", "5\n6\n7\n", 1), ("c", "8\n", 0), ("", "", 0):
        for name in fixed:
            (sandbox.home / name).touch()
        assert ctl("retry", "--label", "gz", "--state", "failed").stdout == retried
        ctl("wait", "--label", "gz", status=status)
    assert sorted((sandbox.home / "done").read_text().split()) == ["a", "b", "c"]
    ctl("retry", 1, status=75)
    assert ctl.json("retry", 4) == [{"Id": 9}]


def test_cancel_and_clean(ctl, executor, single_pool):
    for pool, label in (executor, "a"), (single_pool, "a"), (single_pool, "b"), (single_pool, "c"):
        pool.submit("true", Label=label, DelayUSec=HOUR)
    assert "Name the tasks" in ctl("cancel", status=125).stderr
    assert "99" in ctl("cancel", 1, 99, status=125).stderr
    assert ctl.json("cancel", "--label", "a", "-e", "single") == {"Count": 1}
    assert ctl("cancel", "--label", "a").stdout == "Cancelled 1 task.\n"
    ctl("cancel", 3, 3, 1)
    assert list_task_ids(ctl, "--state", "cancelled") == [1, 2, 3]
    assert ctl("clean").stdout == "Deleted 1 task of default.\n"
    assert ctl.json("clean", "--state", "cancelled,failed") == {"Count": 2}
    assert list_task_ids(ctl) == [4]


def test_kill_signals_only_running_tasks(ctl, single_pool, blocking_task):
    queued = single_pool.submit("true")
    ctl("kill", queued.id, status=75)
    assert ctl.json("kill", "-s", "usr1", "-e", "single") == {"Count": 1}
    ctl("wait", blocking_task.id, status=138)


def test_promote_moves_task_to_queue_head(ctl, single_pool, blocking_task, latch):
    for priority in 0, 7, 0:
        single_pool.submit("true", Priority=priority)
    ctl("promote", 2)
    ctl("promote", 4)
    ctl("promote", "--priority", -1, 3)
    latch.release()
    single_pool.drain()
    assert single_pool.list_ids(FinishedAfter=0) == [1, 4, 2, 3]


def test_logs_prints_stored_output(ctl, executor):
    executor.submit("sh", "-c", "echo out; echo err >&2", SeparateStderr=True, Label="l")
    executor.submit("seq", 100000, Label="l")
    executor.submit("printf", r"\351\0")
    executor.drain()
    result = ctl("logs", 1)
    assert (result.stdout, result.stderr) == ("out\n", "err\n")
    numbers = "".join(f"{n}\n" for n in range(1, 100001))
    assert ctl("logs", "--label", "l").stdout.endswith("out\n\n==> 2: seq 100000 <==\n" + numbers)
    chunks = map(json.loads, ctl("logs", "--json", 2).stdout.splitlines())
    assert "".join(chunk["Output"] for chunk in chunks) == numbers
    assert ctl.json("logs", 3) == {"Id": 3, "Output": [0xe9, 0]}
    with open("/dev/full", "wb") as full_device:
        assert "Cannot write" in ctl("logs", 2, stdout=full_device, status=125).stderr


def has_inotify_watch(process):
    with contextlib.suppress(FileNotFoundError):
        return any("inotify wd" in path.read_text() for path in Path(f"/proc/{process.pid}/fdinfo").iterdir())


def test_logs_follow_attaches_before_task_starts(ctl, single_pool, latch):
    single_pool.Pause()
    single_pool.submit(*latch.make_command("echo one; echo two >&2", "echo three"), SeparateStderr=True)
    assert "has not started" in ctl("logs", 1).stderr
    process = ctl.spawn("logs", "-f", 1, bufsize=0)
    wait_until(lambda: has_inotify_watch(process))
    single_pool.Resume()
    assert (process.stdout.readline(), process.stderr.readline()) == (b"one\n", b"two\n")
    latch.release()
    assert process.communicate(timeout=TIMEOUT) == (b"three\n", b"")
    assert process.returncode == 0


def test_logs_follow_prints_each_attempt(ctl, executor, latch):
    executor.submit(*latch.make_command("echo again", "false"), Retries=1)
    process = ctl.spawn("logs", "-f", 1, bufsize=0)
    for _ in range(2):
        assert process.stdout.readline() == b"again\n"
        latch.release()
    assert process.communicate(timeout=TIMEOUT) == (b"", b"executorctl: Task 1, attempt 2:\n")


def test_tasks_lists_newest_and_running_tasks(ctl, single_pool, blocking_task):
    single_pool.submit_many([["true"]] * 99, Label="l")

    def list_row_ids(*arguments):
        return [int(line.split()[0]) for line in ctl("tasks", *arguments).stdout.splitlines()[1:]]

    assert list_row_ids() == [1, *range(71, 101)]
    assert "31 of 100 shown" in ctl("tasks").stderr
    assert list_row_ids("-n", 2) == [99, 100]
    assert list_row_ids("--all") == list_task_ids(ctl) == list(range(1, 101))
    assert list_row_ids("--label", "l") == list(range(2, 101))
    assert list_row_ids(7, 5) == [5, 7]


@pytest.mark.system_limits
def test_bulk_verbs_respect_system_broker_limits(ctl, single_pool, select_size):
    single_pool.Pause()
    count = select_size(1200, 12000)
    task_ids = single_pool.submit_many([["true"]] * count, Label="l")
    assert ctl.json("--bus", "promote", "--label", "l") == {"Count": count}
    assert ctl.json("--bus", "cancel", *task_ids) == {"Count": count}
    assert f"{count} cancelled" in ctl("--bus", "wait", *task_ids, status=125).stderr
    assert len(ctl("--bus", "retry", "--label", "l").stdout.split()) == count
    assert len(list_task_ids(ctl, "--bus")) == 2 * count


@pytest.mark.parametrize("labels", [["--label", ""], ["--label", "a", "--label", "b"]])
def test_selection_requires_one_nonempty_label(ctl, blocking_task, labels):
    assert "--label" in ctl("cancel", *labels, status=125).stderr
    assert blocking_task.State == "running"
