"""Every option either applies or is rejected, and every hint is a runnable command."""
import json
import re

import pytest

from harness import Ctl

# Arguments that make each verb succeed, where task 1 of the executor `other` has failed and task 2 waits.
VERB_ARGUMENTS = {
    "submit": "true", "run": "true", "tasks": "", "wait": "--state succeeded", "logs": "1", "cancel": "2",
    "kill": "--state running", "retry": "1", "promote": "2", "clean": "1", "create": "new", "set": "Nice=1",
    "show": "", "revert": "", "remove": "spare", "reload": "", "pause": "", "resume": "", "start": "",
    "shutdown": "spare", "prestart": "", "renew": "", "status": "", "list": "", "top": "", "metrics": "",
    "hold": "2", "release": "2", "edit": "2 -p 1", "batches": "", "results": "-l l",
}
REJECTED_LINES = [
    "--user --system list", "--system list --user", "--user -H host.invalid list", "--bus --address x list",
    "-H host.invalid --address x list", "-e default list -e other", "reload -e default",
    "show --json --value",
    "status -e default 1", "top --once -i 2", "top --json -i 2", "top -i 2", "tasks -n 0", "tasks -n 1 -a",
    "tasks -n 1 1", "tasks -n 1 -n 2", "tasks -l a -l b", "wait -t 1 -t 2", "kill -9 -s TERM 1",
    "promote -p 1 -p 2 2", "retry -l absent 1", "wait -l absent 1", "submit -l a -l b true",
    "submit --input-text a --input-text b true", "submit --input-text a --shell",
    "submit --input-text a --env A=b", "submit --input-text a --exit-type main",
    "submit --input-text a --separate-stderr", "submit --env A true", "submit --env EXECUTOR_SLOT=9 true",
    "submit --exit-type never true", "submit --shell= true", "-H host.invalid submit --env A=b true",
    *(f"{verb} -e default other" for verb in (
        "create", "show", "revert", "remove", "pause", "resume", "start", "shutdown", "prestart", "renew",
        "status", "top", "metrics")),
    "set -e default other Nice=1",
]


@pytest.fixture
def populated_ctl(ctl):
    ctl("create", "other")
    ctl("create", "spare")
    ctl("submit", "-e", "other", "-l", "l", "--shell", "echo text; false")
    ctl("submit", "-e", "other", "--delay", "1h", "true")
    ctl("wait", 1, status=1)
    return ctl


def test_verb_arguments_table_covers_every_verb(sandbox):
    verbs = re.findall(r"^  (\w+) {2,}[A-Z]", Ctl(sandbox)("--help").stdout, re.MULTILINE)
    assert set(verbs) == {*VERB_ARGUMENTS, "map", "attach", "call"}


def test_options_without_effect_are_rejected(populated_ctl):
    before = populated_ctl.json("tasks")
    for line in REJECTED_LINES:
        result = populated_ctl(*line.split(), status=125, env={"PATH": "/absent"})
        assert result.stdout == "" and re.search(r" --?[a-z]|one executor", result.stderr), line
    assert [task["State"] for task in populated_ctl.json("tasks")] == [task["State"] for task in before]


@pytest.mark.parametrize("verb", VERB_ARGUMENTS)
def test_global_options_apply(sandbox, populated_ctl, verb):
    arguments = VERB_ARGUMENTS[verb].split()
    absent_address = f"unix:path={sandbox.root}/absent"
    assert absent_address in populated_ctl(verb, "--address", absent_address, *arguments, status=125).stderr
    assert "system service" in populated_ctl(verb, "--system", "--bus", *arguments, status=125).stderr
    populated_ctl(verb, "-e", "absent", *arguments, status=125)
    json.loads(populated_ctl(verb, "--json", "--user", "--no-ask-password", *arguments).stdout)


@pytest.mark.parametrize("verb", ["tasks", "logs", "cancel", "kill", "promote", "clean"])
@pytest.mark.parametrize("option", ["-e spare", "-l absent", "--state lost"])
def test_selection_options_filter_ids(populated_ctl, verb, option):
    assert populated_ctl(verb, "--json", *option.split(), 1, 2).stdout in ("", "[]\n", '{"Count":0}\n')


def test_list_options_accumulate_and_equal_values_may_repeat(populated_ctl):
    tasks = populated_ctl.json("-e", "other", "tasks", "-e", "other", "--state", "failed", "--state",
                               "waiting")
    assert [task["Id"] for task in tasks] == [1, 2]


def test_hints_select_the_same_service(sandbox, bus, ctl):
    ctl("submit", "--label", "it's a label", "false")
    ctl("wait", status=1)
    no_local_service = {"XDG_RUNTIME_DIR": "/absent", "XDG_STATE_HOME": "/proc/absent",
                        "DBUS_SESSION_BUS_ADDRESS": None, "DBUS_SYSTEM_BUS_ADDRESS": bus.address}
    for options in ["--address", bus.address], ["--system", "--address", bus.address]:
        for arguments in ["status", 99], ["show", "absent"], ["status", "default"]:
            result = ctl(*options, *arguments, status=None)
            hint = re.findall(r"`(executorctl [^`]*)`", result.stdout + result.stderr)[0]
            assert hint.split()[1] == options[0]
            sandbox.run("sh", "-c", hint, env=no_local_service)
    errors = ctl("--address", bus.address, "wait", "--label", "it's a label", status=1).stderr
    hint = re.findall(r"`(executorctl [^`]*)`", errors)[0]
    assert sandbox.run("sh", "-c", hint, env=no_local_service).stdout == "2\n"


def test_reload_reports_overridden_setting(sandbox, ctl):
    sandbox.write_config("default", "[Executor]\nNice=3\n")
    ctl("set", "Nice=5")
    assert "`executorctl revert default`" in ctl("reload").stderr
    assert "`executorctl revert default`" in ctl("status").stdout
