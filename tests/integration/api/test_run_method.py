"""The Run method, whose task is cancelled when its caller disconnects."""
import os

import pytest

from harness import FOREVER, expect_error, is_alive


def test_run_signals_admitted_before_replying(daemon, any_client, latch):
    other_client = daemon.connect()
    other_client.watch_broadcasts()
    call = any_client.get_executor("default").call_async("Run",
                                                         latch.make_command(after="echo kept; exit 3"), {})
    id, cookie = any_client.take_signal("Admitted")
    assert cookie == call.serial and not call.done()
    latch.release()
    assert call.result() == (id, "failed", 3)
    assert other_client.get_task(id).read_output() == b"kept\n"
    assert other_client.get_signals("Admitted") == []


def test_command_uses_caller_descriptors(any_client):
    (stdin, stdin_writer), (stdout_reader, stdout), (stderr_reader, stderr) = os.pipe(), os.pipe(), os.pipe()
    call = any_client.get_executor("default").call_async("Run", ["sh", "-c", "cat; echo error >&2"],
                                                         {"Stdin": stdin, "Stdout": stdout, "Stderr": stderr})
    os.write(stdin_writer, b"piped")
    for fd in stdin, stdin_writer, stdout, stderr:
        os.close(fd)
    id, *result = call.result()
    assert (result, any_client.get_task(id).read_output()) == (["succeeded", 0], b"")

    # End of file shows that neither the daemon nor the runner has kept a copy.
    any_client.ping()
    for fd, expected in (stdout_reader, b"piped"), (stderr_reader, b"error\n"):
        os.set_blocking(fd, False)
        assert (os.read(fd, 100), os.read(fd, 100)) == (expected, b"")
        os.close(fd)


@pytest.mark.parametrize("direct", [False, True], ids=["bus", "direct"])
def test_tasks_are_cancelled_when_caller_disconnects(daemon, client, single_pool, latch, direct):
    caller = daemon.connect(direct)
    for _ in range(2):
        caller.get_executor("single").call_async("Run", latch.make_command(), {})
    tasks = [client.get_task(caller.take_signal("Admitted")[0]) for _ in range(2)]
    shell_pid = latch.wait()
    caller.close()
    for task in tasks:
        assert (task.wait(), task.Cause) == (("cancelled", 125), "caller-gone")
    assert not is_alive(shell_pid)


def test_run_replies_when_task_is_cancelled_or_rejected(client, single_pool, blocking_task):
    call = single_pool.call_async("Run", ["true"], {})
    id, _ = client.take_signal("Admitted")
    client.get_task(id).Cancel()
    assert call.result() == (id, "cancelled", 125)

    single_pool.QueueCapacity = 0
    with expect_error("Rejected"):
        single_pool.Run(["true"], {})
    assert client.get_signals("Admitted") == []


def test_run_blocks_for_capacity(single_pool, blocking_task, latch):
    single_pool.Configure({"QueueCapacity": 0, "RejectionPolicy": "block"})
    call = single_pool.call_async("Run", ["true"], {"BlockUSec": FOREVER})
    assert not call.done()
    latch.release()
    assert call.result()[1:] == ("succeeded", 0)


def test_restart_cancels_queued_run(daemon, client, single_pool, blocking_task):
    single_pool.call_async("Run", ["true"], {})
    task = client.get_task(client.take_signal("Admitted")[0])
    daemon.restart()
    assert (task.wait(), task.Cause) == (("cancelled", 125), "service-restart")


@pytest.mark.parametrize("during_downtime", [False, True])
def test_caller_exit_cancels_run_after_restart(daemon, ctl, client, latch, during_downtime):
    caller = ctl.spawn("run", *latch.make_command())
    shell_pid, task = latch.wait(), client.get_task(1)
    daemon.stop_for_restart()
    if not during_downtime:
        daemon.start()
        assert task.Wait(1000) == ("running", -1)
    caller.kill()
    caller.wait()
    if during_downtime:
        daemon.start()
    assert (task.wait(), task.Cause) == (("cancelled", 125), "caller-gone")
    assert not is_alive(shell_pid)
