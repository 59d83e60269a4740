"""A task finishes when every process of its session has exited."""
import shlex
import signal

import pytest

from harness import SECOND, TIMEOUT, is_alive, wait_for, wait_until


def make_latch_line(latch, **scripts):
    return shlex.join(latch.make_command(**scripts))


def submit_background(executor, latch, after=":", suffix="", **options):
    """Returns a task whose command has exited, and the pid of the shell that is blocked on `latch`."""
    task = executor.submit("sh", "-c", f"{make_latch_line(latch, after=after)} & {suffix}", **options)
    pid = latch.wait()
    task.wait_for(State="running", RemainingProcesses=f"sh (pid {pid})")
    return task, pid


def test_task_waits_for_tee_process_substitution(sandbox, executor, latch):
    logger = make_latch_line(latch, after="exec tee job.log")
    task = executor.submit("bash", "-c", f"exec > >({logger}); echo done")
    member = f"sh (pid {latch.wait()})"
    wait_until(lambda: member in task.RemainingProcesses, "the command to exit")
    latch.release()
    assert task.wait() == ("succeeded", 0)
    assert (sandbox.home / "job.log").read_text() == "done\n"
    assert task.read_output() == b"done\n"
    assert task.get("TerminatedProcessCount", "RemainingProcesses") == (0, "")


@pytest.mark.parametrize("status, state", [(0, "succeeded"), (3, "failed")])
def test_exit_status_comes_from_main_process(executor, latch, status, state):
    task, _ = submit_background(executor, latch, after="echo late; exit 9", suffix=f"exit {status}")
    latch.release()
    assert task.wait() == (state, status)
    assert task.read_output() == b"late\n"


def test_task_waits_for_chain_of_short_lived_processes(executor):
    script = 'if [ "$1" = 0 ]; then echo done; else sh -c "$0" "$0" $(($1 - 1)) & fi'
    assert executor.check_output("sh", "-c", script, script, 200) == b"done\n"


def test_process_that_leaves_session_later_is_terminated(executor, latch):
    task, pid = submit_background(executor, latch, after="exec setsid sleep infinity")
    latch.release()
    assert task.wait() == ("succeeded", 0)
    assert task.TerminatedProcessCount == 1
    assert not is_alive(pid)


def test_member_whose_parent_left_session_is_awaited(executor, latch):
    """The exit of `member` sends the runner no SIGCHLD, and `member` stays a zombie."""
    member = make_latch_line(latch, after="echo late")
    task = executor.submit("sh", "-c", f"({member} & exec setsid sleep infinity) &")
    task.wait_for(RemainingProcesses=f"sh (pid {latch.wait()})")
    latch.release()
    assert task.wait() == ("succeeded", 0)
    assert (task.read_output(), task.TerminatedProcessCount) == (b"late\n", 1)


def test_exit_type_main_terminates_and_counts_remaining_processes(client, executor):
    command = ["sh", "-c", "sleep infinity & sleep infinity &"]
    main_executor = client.create_executor("main", ExitType="main")
    for task in (executor.submit(*command, ExitType="main"), main_executor.submit(*command)):
        assert task.wait() == ("succeeded", 0)
        assert task.TerminatedProcessCount == 2


def test_timeout_terminates_session(executor):
    task = executor.submit("sh", "-c", "sleep infinity &", TimeoutUSec=SECOND // 10)
    assert task.wait() == ("timed-out", 124)


def test_cancel_terminates_session_after_restart(daemon, executor, latch):
    task, pid = submit_background(executor, latch)
    daemon.restart()
    assert task.RemainingProcesses == f"sh (pid {pid})"
    task.Cancel()
    assert task.wait()[0] == "cancelled"
    assert not is_alive(pid)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL, signal.SIGINT, signal.SIGUSR1])
def test_task_killed_after_its_command_has_exited_fails(executor, latch, number):
    task, pid = submit_background(executor, latch)
    task.Kill(number)
    assert task.wait() == ("failed", 128 + number)
    assert not is_alive(pid)


def test_stopped_session_member_is_listed_and_resumes(executor, latch):
    task, pid = submit_background(executor, latch)
    task.Kill(signal.SIGSTOP)
    task.wait_for(RemainingProcesses=f"sh (pid {pid}, stopped)")
    task.Kill(signal.SIGCONT)
    latch.release()
    assert task.wait() == ("succeeded", 0)


def test_sigint_terminates_background_jobs_that_ignore_it(ctl, latch):
    process = ctl.spawn("run", "sh", "-c", f"{make_latch_line(latch)} & {make_latch_line(latch)}",
                        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    latch.wait(2)
    process.send_signal(signal.SIGINT)
    assert process.wait(TIMEOUT) == 128 + signal.SIGINT
    assert not any(map(is_alive, latch.get_pids()))


def test_remaining_processes_list_is_truncated(executor):
    task = executor.submit("sh", "-c", "for i in $(seq 40); do sleep infinity & done")

    def count_listed():
        listed, _, suffix = task.RemainingProcesses.partition(" and ")
        return listed.count("sleep (pid ") + int(suffix.removesuffix(" more") or 0)

    wait_for(count_listed, 40)
    task.Cancel()
    assert task.wait()[0] == "cancelled"
