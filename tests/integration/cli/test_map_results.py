"""map's exit status 0 means that every item ran as requested, and that all output was delivered."""
import json
import subprocess

import pytest

from harness import TIMEOUT, wait_until
from harness.cli import make_number_lines


def test_attached_map_delivers_all_output(ctl):
    ctl("set", "OutputLimit=64K")
    assert ctl("map", "seq", input="200000\n").stdout == make_number_lines(200000, start=1)


def test_json_contains_large_output(ctl):
    result = ctl("map", "--json", "sh", "-c", input="yes | head -c 17000000\n")
    assert json.loads(result.stdout)["Output"] == "y\n" * 8500000


def test_omitted_output_of_detached_map_is_reported(ctl, single_pool):
    ctl("set", "single", "OutputLimit=64K")
    single_pool.Pause()
    ctl("map", "-e", "single", "--detach", "-l", "l", "seq", input="200000\n")
    process = ctl.spawn("map", "--resume", "l", "seq", stdin=subprocess.PIPE)
    process.stdin.write(b"200000\n1\n")
    process.stdin.flush()
    single_pool.wait_for(QueueSize=2)
    single_pool.Resume()
    assert b"OutputLimit" in process.communicate(timeout=TIMEOUT)[1] and process.returncode == 125


def test_resume_treats_deleted_failure_as_failed(sandbox, ctl, executor):
    command = "--shell", "echo {}; test -e {}"
    (sandbox.home / "a").touch()
    ctl("map", "--detach", "-l", "l", *command, input="a\nb\n")
    executor.drain()
    ctl("clean", "--state", "failed")
    assert ctl("map", "--resume", "l", status=1).stdout == "b\n"
    (sandbox.home / "b").touch()
    assert ctl("map", "--resume", "l", *command, input="a\nb\n").stdout == "b\n"
    ctl("map", "--resume", "l")


def test_resume_treats_deleted_success_as_succeeded(ctl, executor):
    ctl("map", "--detach", "-l", "l", "echo", input="a\nb\n")
    executor.drain()
    ctl("clean", "--state", "succeeded")
    assert ctl("map", "--resume", "l", "echo", input="a\nb\nc\n").stdout == "c\n"


@pytest.mark.parametrize("order", [[], ["-k"]])
@pytest.mark.parametrize("resume", [False, True])
def test_no_item_starts_after_halt(sandbox, ctl, single_pool, order, resume):
    command = "-e", "single", "--shell", "echo {} >>started; test {} != 2 || exit 7"
    if resume:
        single_pool.Pause()
        ctl("map", "--detach", "-l", "l", *command, input=make_number_lines(200, start=1))
    process = ctl.spawn("map", "--halt", *order, "--resume" if resume else "-l", "l", *command,
                        stdin=subprocess.PIPE)
    process.stdin.write(make_number_lines(200, start=1).encode())
    process.stdin.flush()
    if resume:
        wait_until(lambda: single_pool.CountTasks({}) == {"cancelled": 200, "queued": 200})
        single_pool.Resume()
    errors = process.communicate(timeout=TIMEOUT)[1].decode()
    assert (process.returncode, (sandbox.home / "started").read_text()) == (7, "1\n2\n")
    assert "failed (exit status 7)" in errors and "1 succeeded, 1 failed, 198 cancelled" in errors


def test_halt_with_parallel_jobs_reports_failed_task(sandbox, ctl):
    line = "touch {}; case {} in 4) exit 7;; *) sleep 600;; esac"
    result = ctl("map", "--halt", "-k", "-j", 4, "--shell", line, input=make_number_lines(200, start=1),
                 status=7)
    assert "Task 4 failed" in result.stderr and "1 failed, 199 cancelled" in result.stderr
    assert {path.name for path in sandbox.home.iterdir()} <= set("1234")


def test_resume_applies_delay_and_dependency(ctl, blocking_task, latch):
    ctl("map", "-l", "l", "false", input="a\n", status=1)
    for option, value, reason in [("--delay", "1h", "delay"),
                                  ("--after", blocking_task.id, f"task {blocking_task.id}")]:
        ctl("map", "--resume", "l", "--detach", option, value)
        task, = ctl.json("tasks", "--state", "waiting")
        assert reason in task["WaitReason"]


def test_resume_applies_task_options(sandbox, ctl, client):
    line = '[ "$A" = set ] || exec sleep 600; [ -e {} ] || ! touch {}'
    ctl("map", "-l", "l", "-t", "10ms", "-p", 3, "--shell", line, input="a\n", status=124)
    ctl("map", "--resume", "l", "-t", "1h", "-p", 0, "--retries", 1, "--env", "A=set")
    task, = ctl.json("tasks", "--state", "succeeded")
    assert (task["Priority"], task["Attempt"]) == (0, 2)


def test_resume_rejects_inapplicable_options(ctl, single_pool):
    ctl("map", "-l", "l", "--shell", "false", input="a\n", status=1)
    for arguments, cause in [(["--shell"], "COMMAND"), (["-0"], "COMMAND"), (["-j", 2], "-j"),
                             (["-e", "single", "false"], "-e"), (["--shell=/bin/bash", "false"], "/bin/sh")]:
        assert cause in ctl("map", "--resume", "l", *arguments, input="a\n", status=125).stderr
    assert len(ctl.json("tasks")) == 1


def test_resume_keeps_dependencies(sandbox, ctl):
    build = ctl("submit", "test", "-e", "fixed").stdout.strip()
    ctl("wait", build, status=1)
    assert ctl("map", "-l", "l", "--after", build, "echo", input="a\nb\n", status=None).stdout == ""
    result = ctl("map", "--resume", "l", status=125)
    assert result.stdout == "" and f"task {build}" in result.stderr
    (sandbox.home / "fixed").touch()
    ctl("retry", build)
    assert ctl("map", "-k", "--resume", "l").stdout == "a\nb\n"


@pytest.mark.parametrize("arguments", [["map", "sh", "-c"], ["call", "-e", "pool", "--lines"],
                                       ["call", "-e", "pool"]])
def test_closed_stdout_terminates_client(ctl, client, latch, arguments):
    client.create_executor("pool", WorkerCommand=["sh", "-c", 'while read -r line; do eval "$line"; done'],
                           WorkerProtocol="lines")
    process = ctl.spawn(*arguments, stdin=subprocess.PIPE)
    process.stdin.write(latch.make_script().replace("\n", ";").encode())
    process.stdin.close()
    latch.wait()
    process.stdout.close()
    assert process.wait(TIMEOUT) in (141, -13)
