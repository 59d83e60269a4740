"""executorctl's verbs that manage executors, and its output formatting."""
import contextlib
import fcntl
import os
import pty
import re
import struct
import termios
import unicodedata

import pytest

from harness import TIMEOUT, HOUR, Ctl

CONTROL_CHARACTERS = "a\x1b[2Jb\nc\x9bd\u202ee\x7f"


def run_on_terminal(ctl, *arguments, columns=80, **environment):
    master_fd, slave_fd = pty.openpty()
    fcntl.ioctl(slave_fd, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    process = ctl.spawn(*arguments, stdout=slave_fd, env={"TERM": "xterm", **environment})
    os.close(slave_fd)
    output = b""
    with contextlib.suppress(OSError):
        while chunk := os.read(master_fd, 4096):
            output += chunk
    os.close(master_fd)
    assert process.wait(TIMEOUT) == 0
    return output.decode().replace("\r\n", "\n")


def test_create_set_show_revert_remove(ctl, client):
    created = ctl.json("create", "1a.b", "CorePoolSize=2", "MaximumPoolSize=4", "Environment='A=1 2'")
    assert (created["Environment"], created["QueueCapacity"]) == (["A=1 2"], None)
    ctl("set", "1a.b", "CorePoolSize=8", "maximumpoolsize=16", "KeepAliveTime=90", "Nice=-1")
    assert client.get_executor("1a.b").get("CorePoolSize", "MaximumPoolSize") == (8, 16)
    shown = ctl("show", "1a.b", "-p", "KeepAliveTime,paused", "-p", "Nice").stdout
    assert shown == "KeepAliveTime=1min 30s\nPaused=no\nNice=-1\n"
    assert ctl.json("show", "-e", "1a.b", "-p", "KeepAliveTime") == {"KeepAliveTimeUSec": 90000000}
    assert set(ctl.json("show")) == set(client.get_executor("default").get_properties())
    ctl("revert", "1a.b")
    assert ctl("show", "1a.b", "-p", "Nice", "--value").stdout == "0\n"
    assert [executor["Name"] for executor in ctl.json("list")] == ["1a.b", "default"]
    ctl("remove", "1a.b")
    assert [line.split()[0] for line in ctl("list").stdout.splitlines()] == ["NAME", "default"]


def test_run_state_transitions(ctl, single_pool):
    assert ctl.json("prestart", "single")["PoolSize"] == 1
    ctl("renew", "single")
    assert ctl.json("pause", "single")["Paused"]
    single_pool.submit("true")
    assert "1 task never started" in ctl("shutdown", "--now", "--wait", "single").stderr
    assert "executorctl start single" in ctl("submit", "-e", "single", "true", status=125).stderr
    assert ctl.json("start", "single")["RunState"] == "RUNNING"
    assert not ctl.json("resume", "single")["Paused"]
    ctl("retry", "-e", "single", "--state", "cancelled")
    assert ctl.json("shutdown", "--wait", "single")["RunState"] == "TERMINATED"
    ctl("wait", "-e", "single")


def test_status_shows_setting_origins_and_wait_reasons(sandbox, ctl, client):
    path = sandbox.write_config("pool", "[Executor]\nCorePoolSize=1\n")
    ctl("reload")
    ctl("set", "pool", "Nice=5")
    ctl("pause", "pool")
    reason = client.get_executor("pool").submit("true").WaitReason
    output = ctl("status", "pool").stdout
    for setting, origin in ("CorePoolSize=1", path), ("Nice=5", "runtime"), ("Growth=auto", "default"):
        assert re.search(rf"{setting} +\({origin}\)", output)
    assert reason and reason in output and reason in ctl().stdout and reason in ctl("status", 1).stdout
    assert ctl.json("status", "pool")["Counts"]["queued"] == 1


def test_task_status_includes_output_tail(ctl, executor):
    task = executor.submit("sh", "-c", "seq 5000; exit 2")
    task.wait()
    head, tail = ctl("status", 1).stdout.split("\n\n")
    assert "failed: exit status 2" in head
    assert tail.split() == [str(n) for n in range(4991, 5001)]
    assert set(ctl.json("status", 1)) == set(task.get_properties())


def test_reload_reports_every_configuration_error(sandbox, ctl):
    paths = [sandbox.write_config(name, "[Executor]\nNice=high\n") for name in "ab"]
    for output in ctl("reload", status=125).stderr, ctl("status").stdout:
        assert all(f"{path}:2" in output for path in paths)


@pytest.mark.parametrize("format_options", [[], ["--json"]])
def test_control_characters_are_escaped(ctl, executor, format_options):
    executor.submit("echo", CONTROL_CHARACTERS, Label=CONTROL_CHARACTERS).wait()
    executor.submit("echo", CONTROL_CHARACTERS, Label=CONTROL_CHARACTERS, DelayUSec=HOUR)
    executor.submit(CONTROL_CHARACTERS).wait()
    executor.Environment = ["A=" + CONTROL_CHARACTERS]
    for arguments in (["tasks"], ["status"], ["status", 1], ["status", 3], ["status", "default"], ["show"],
                      ["wait", 3], ["status", CONTROL_CHARACTERS], [CONTROL_CHARACTERS],
                      ["set", CONTROL_CHARACTERS + "=1"]):
        result = ctl(*format_options, *arguments, status=None)
        text = result.stdout + result.stderr
        assert "2Jb" in text or format_options
        assert not re.search("[\x1b\x9b\u202e\x7f]", text), arguments
    assert ctl.json("status", 1)["Label"] == CONTROL_CHARACTERS


def test_displayed_command_round_trips_through_shell(ctl, executor):
    expected_argv = [b"echo", b"it's", b"", b"\\n\n'", b"caf\xe9", "日本".encode()]
    executor.Submit([], {"Argv": expected_argv, "DelayUSec": HOUR})
    shown = ctl("status", 1).stdout.splitlines()[0].split(" - ", 1)[1]
    read_back = ctl.sandbox.run("bash", "-c", r"printf '%s\0' " + shown, text=False).stdout
    assert read_back.split(b"\0")[:-1] == expected_argv
    argv = ctl.json("status", 1)["Argv"]
    assert [bytes(argument) if isinstance(argument, list) else argument.encode()
            for argument in argv] == expected_argv


@pytest.mark.parametrize("columns", [20, 61, 80])
def test_tables_fit_terminal_width(ctl, executor, columns):
    executor.submit("echo", "日本語" * 50, Label="label" * 20, DelayUSec=HOUR)
    for verb in "tasks", "list":
        for line in run_on_terminal(ctl, verb, columns=columns, NO_COLOR="1").splitlines():
            assert sum(1 + (unicodedata.east_asian_width(c) == "W") for c in line) <= columns
    assert "日本語" * 50 in ctl("tasks").stdout


def test_color_requires_capable_terminal(ctl):
    assert "\x1b[32mRUNNING" in run_on_terminal(ctl, "list")
    assert "\x1b" not in (run_on_terminal(ctl, "list", NO_COLOR="1") +
                          run_on_terminal(ctl, "list", TERM="dumb"))
    assert "\x1b" not in ctl("list", env={"TERM": "xterm"}).stdout


def test_every_verb_has_help_with_examples(sandbox):
    ctl = Ctl(sandbox)
    verbs = re.findall(r"^  ([a-z]+)  +[A-Z]", ctl("--help").stdout, re.MULTILINE)
    assert {"submit", "prestart", "list"} <= set(verbs)
    for verb in verbs:
        assert f"executorctl {verb}" in ctl(verb, "--help").stdout.split("Examples:")[1]
    assert not any(sandbox.state.iterdir())


def test_usage_errors_name_their_cause(ctl):
    for arguments, expected_error in {
        "frob": "Unknown verb 'frob'", "tasks --frob": "--frob", "tasks -Z": "-Z", "tasks --label": "a value",
        "submit": "Give a command", "submit --timeout soon true": "time span", "submit --after x true": "ids",
        "submit --unique -- true": "needs a value", "submit --input absent cat": "--input-text",
        "submit -e absent true": "absent", "wait default": "not a task id", "tasks --state done": "succeeded",
        "kill -s LOUD 1": "SIGUSR1", "set default": "KEY=VALUE", "set Frob=1": "Unknown setting",
        "set CorePoolSize=9 MaximumPoolSize=2": "MaximumPoolSize", "create": "Name the", "create a/b": "name",
        "show -p Frob": "Frob", "pause a b": "too many", "pause -e a b": "one executor", "status 99": "99",
    }.items():
        result = ctl(*arguments.split(), status=125)
        assert expected_error in result.stderr and result.stdout == "", arguments


def test_relative_working_directory_is_resolved_against_caller(sandbox, ctl):
    def get_working_directory():
        return ctl("show", "here", "-p", "WorkingDirectory", "--value").stdout.rstrip("\n")

    ctl("create", "here", "WorkingDirectory=.")
    assert get_working_directory() == str(sandbox.home)
    for value, expected in ("..", sandbox.root), ("new", sandbox.home / "new"), ("/usr", "/usr"), ("", ""):
        ctl("set", "here", f"workingdirectory={value}")
        assert get_working_directory() == str(expected)
    assert "not an absolute path" in ctl("set", "here", "WorkingDirectory=~/a", status=125).stderr


def test_repeated_list_setting_accumulates(ctl):
    ctl("create", "x", "Environment=A=0", "Environment=", "Environment='A=1 2'", "Environment=B=3",
        "Launcher=nice", "Launcher=env")
    assert ctl.json("show", "x", "-p", "Environment,Launcher") == {"Environment": ["A=1 2", "B=3"],
                                                                   "Launcher": ["env"]}
    ctl("set", "x", "Environment=C=4")
    assert ctl("show", "x", "-p", "Environment").stdout == "Environment=C=4\n"
