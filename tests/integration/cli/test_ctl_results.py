"""executorctl exits with 0 only for a complete result."""
import os
import signal

import pytest

from harness import TIMEOUT, wait_for
from harness.cli import wait_for_pending_calls


@pytest.mark.parametrize("options", [[1], ["-f", 1], ["--json", 1], [1, 2]])
def test_logs_reports_omitted_output(ctl, options):
    ctl("set", "OutputLimit=64K")
    ctl("submit", "seq", 100000)
    ctl("submit", "echo", "second")
    ctl("wait")
    omitted = f"{ctl.json('status', 1)['OmittedOutputBytes']} bytes"
    result = ctl("logs", *options, status=125)
    assert "100000" in result.stdout and omitted in result.stderr and omitted in ctl("status", 1).stdout
    assert ("second" in result.stdout) == (2 in options)


def test_logs_explains_missing_output_of_run(ctl):
    ctl("run", "echo", "a")
    ctl("submit", "true")
    ctl("wait")
    result = ctl("logs", 1)
    assert result.stdout == "" and "goes to its caller" in result.stderr
    assert ctl("logs", 2).stderr == ""


def test_logs_follow_reports_omitted_output(ctl, latch):
    ctl("set", "OutputLimit=64K")
    ctl("submit", *latch.make_command("echo started", "seq 100000"))
    logs = ctl.spawn("logs", "-f", 1, bufsize=0)
    assert logs.stdout.readline() == b"started\n"
    latch.release()
    assert b"omitted" in logs.communicate(timeout=TIMEOUT)[1] and logs.returncode == 125


def test_deleted_successes_are_counted(ctl):
    ctl("set", "HistoryLimit=2")
    ctl("map", "--detach", "--label", "l", "echo", input="a\nb\nc\nd\ne\n")
    ctl("wait", "--label", "l")
    wait_for(lambda: len(ctl.json("tasks")), 2)
    assert "3 matching tasks are missing" in ctl("logs", "--label", "l", status=125).stderr
    assert "3 matching tasks are missing" in ctl("tasks", "--label", "l").stderr
    ctl("clean", "--state", "succeeded")
    assert ctl.json("wait", "--label", "l")["Counts"]["succeeded"] == 5


@pytest.mark.parametrize("arguments", [["wait", "-l", "l"], ["wait", "-e", "default"], ["wait"],
                                       ["wait", "--state", "failed"], ["retry", "-l", "l"]])
def test_deleted_failure_exits_125(ctl, arguments):
    for command in "true", "false":
        ctl("submit", "--label", "l", command)
    ctl("wait", 1, 2, status=1)
    ctl("clean", "--state", "failed")
    assert "1 failed" in ctl(*arguments, status=125).stderr


def test_clean_retains_results_for_waiting_client(ctl, daemon, sandbox, latch):
    second_latch = sandbox.create_latch()
    ctl("set", "CorePoolSize=2")
    ctl("submit", "--label", "first", *latch.make_command())
    ctl("submit", *second_latch.make_command(after="exit 7"))
    wait = ctl.spawn("wait", 1, 2)
    wait_for_pending_calls(daemon, wait)
    second_latch.release()
    ctl("wait", 2, status=7)
    assert ctl.json("clean")["Count"] == 1
    latch.release()
    assert wait.wait(TIMEOUT) == 7


def test_clean_retains_output_for_logs_follow(ctl, latch):
    ctl("set", "CorePoolSize=2")
    ctl("submit", "--label", "l", *latch.make_command("echo started"))
    ctl("submit", "--label", "l", "seq", 10000)
    logs = ctl.spawn("logs", "-f", "--label", "l", bufsize=0)
    while logs.stdout.readline() not in (b"started\n", b""):
        pass
    ctl("wait", 2)
    ctl("clean")
    latch.release()
    assert logs.communicate(timeout=TIMEOUT)[0].endswith(b"\n10000\n") and logs.returncode == 0


@pytest.mark.parametrize("transport", [[], ["--bus"]], ids=["socket", "bus"])
def test_wait_accepts_more_ids_than_in_flight_limit(ctl, executor, transport):
    executor.submit_many([["true"]] * 2500, DelayUSec=10**10)
    wait = ctl.spawn(*transport, "--json", "wait", *range(1, 2501))
    ctl("cancel", "-e", "default")
    assert b'"cancelled":2500' in wait.communicate(timeout=TIMEOUT)[0]


def test_retry_follows_dependency_order(sandbox, ctl):
    ctl("submit", "--label", "l", "--shell", "test -e fixed && echo build >>order")
    ctl("submit", "--label", "l", "--after", 1, "--shell", "echo deploy >>order")
    ctl("wait", 1, 2, status=1)
    assert ctl("retry", 2, status=75).stdout == ""
    assert ctl("retry", 1).stdout == "3\n"
    ctl("wait", 3, status=1)
    assert "`executorctl wait 3`" in ctl("wait", 1, status=1).stderr

    (sandbox.home / "fixed").touch()
    assert ctl("retry", "--label", "l").stdout == "4\n5\n"
    ctl("wait", "--label", "l")
    assert (sandbox.home / "order").read_text() == "build\ndeploy\n"


def test_logs_follow_exits_on_closed_pipe(ctl, latch):
    ctl("submit", *latch.make_command("echo started"))
    logs = ctl.spawn("logs", "-f", 1, bufsize=0)
    assert logs.stdout.readline() == b"started\n"
    logs.stdout.close()
    assert logs.wait(TIMEOUT) == -signal.SIGPIPE


@pytest.mark.parametrize("line", ["logs 1", "logs -f 1", "tasks", "status", "status 1", "show", "list", "top",
                                  "metrics", "wait --json 1", "submit true", "run --json true", "--help"])
def test_output_write_error_exits_125(sandbox, ctl, line):
    ctl("submit", "echo", "text")
    ctl("wait")
    for redirection, error in (">/dev/full", 28), (">&-", 9):
        assert os.strerror(error) in sandbox.run("sh", "-c", f"executorctl {line} {redirection}",
                                                 status=125).stderr
