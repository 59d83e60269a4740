"""Compatibility hints for the syntax of kill, pueue, task-spooler, xargs and GNU parallel."""
import pytest

from harness import TIMEOUT


@pytest.mark.parametrize("option, signal_number", [("-9", 9), ("-HUP", 1), ("-SIGUSR1", 10), ("-sKILL", 9)])
def test_kill_accepts_shell_signal_syntax(ctl, blocking_task, option, signal_number):
    ctl("kill", option, 1)
    assert blocking_task.wait() == ("failed", 128 + signal_number)


def test_ids_accept_comma_separated_lists(ctl, executor):
    for _ in range(4):
        executor.submit("true")
    assert [task["Id"] for task in ctl.json("tasks", "1,2", 4)] == [1, 2, 4]
    assert "not a task id" in ctl("tasks", "1,", status=125).stderr


def test_syntax_of_other_tools_prints_hint(ctl):
    for arguments, expected_hint in {
        "add true": "`submit`", "follow 1": "logs -f", "submit -g one true": "-e NAME",
        "map -L2 echo": "-n N",
        "map -i echo": "{} stands", "cancel --all": "--state", "--label x tasks": "go after",
        "show 1": "executorctl status 1", "pause 1": "kill -STOP 1", "remove 1": "executorctl cancel 1",
    }.items():
        assert expected_hint in ctl(*arguments.split(), status=125).stderr, arguments


def test_ambiguous_command_is_not_stored(ctl):
    for arguments, expected_hint in {
        "submit --after 1 2 true": "commas", "run --unique sleep 3": "a key",
        "map A=1": "Write {}", "map --halt now,fail=1 echo": "no value", "map": "map sh -c",
    }.items():
        assert expected_hint in ctl(*arguments.split(), input="a\n", status=125).stderr, arguments
    assert ctl.json("tasks") == []
    assert ctl("map", "-k", "sh", "-c", input="echo a\necho b | tr b c\n").stdout == "a\nc\n"


@pytest.mark.parametrize("line", ["echo a | wc", "A=1"])
def test_shell_syntax_without_shell_option_prints_hint(ctl, line):
    assert "--shell" in ctl("submit", line).stderr
    assert ctl("run", "--shell", line).stderr == ""


@pytest.mark.parametrize("program, status", [("absent", 127), ("/dev/null", 126)])
def test_run_reports_exec_failure_once(ctl, program, status):
    assert ctl("run", program, status=status).stderr.count(program) == 1


@pytest.mark.parametrize("verb", ["run", "map"])
def test_deleted_working_directory_is_reported_once(sandbox, ctl, single_pool, verb):
    directory, items = sandbox.home / "deleted", sandbox.home / "items"
    directory.mkdir()
    items.write_text("a\n")
    single_pool.Pause()
    with open(items) as file:
        process = ctl.spawn(verb, "-e", "single", "true", cwd=directory, stdin=file)
    single_pool.wait_for(QueueSize=1)
    directory.rmdir()
    single_pool.Resume()
    assert process.communicate(timeout=TIMEOUT)[1].count(b"Cannot change to directory") == 1
    assert process.returncode == 126
