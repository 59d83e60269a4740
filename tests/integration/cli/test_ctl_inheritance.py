"""What a task inherits from the caller of run, submit or map."""
import os

import pytest

from harness import TIMEOUT, wait_until
from harness.cli import BASH_ENVIRONMENT


def run_bash(sandbox, script, **options):
    return sandbox.run("bash", "-c", f"{script}\nexit", env=BASH_ENVIRONMENT, **options)


@pytest.mark.parametrize("shell, option, expected", [
    ("/bin/bash", "--shell", "/bin/bash"),
    ("/absent/bash", "--shell", "bash"),
    ("/usr/bin/fish", "--shell", "/bin/sh"),
    (None, "--shell", "/bin/sh"),
    ("/bin/bash", "--shell=/bin/dash", "/bin/dash"),
])
def test_shell_option_selects_interpreter(ctl, shell, option, expected):
    assert ctl("run", option, "echo", "$0", env={"SHELL": shell}).stdout == f"{expected}\n"


def test_shell_option_supports_bash_syntax(sandbox, ctl):
    ctl("run", "--shell", "(sleep 0.1; echo done) &> job.log", env=BASH_ENVIRONMENT)
    assert (sandbox.home / "job.log").read_text() == "done\n"
    script = "f() { echo \"<$1>\"; }; export -f f; executorctl run --shell f a; " \
             "echo b | executorctl map --shell 'f {}'"
    assert run_bash(sandbox, script).stdout == "<a>\n<b>\n"


def test_environment_precedence(sandbox, ctl):
    (sandbox.home / "sub").mkdir()
    ctl("create", "gpu", "Environment=A=executor B=executor", "WorkingDirectory=/")
    result = ctl("run", "-e", "gpu", "--env", "B=first", "--env", "B=option", "--env", "D=x=y", "--shell",
                 "echo $A $B $C $D $EXECUTOR_NAME $PWD", cwd=sandbox.home / "sub",
                 env={"A": "caller", "B": "caller", "C": "caller", "EXECUTOR_NAME": "outer", "PWD": "/stale"})
    assert result.stdout == f"executor option caller x=y gpu {sandbox.home}/sub\n"


def test_task_inherits_limits_and_nice(sandbox, ctl):
    report = "sh -c 'ulimit -Sn; nice'"
    script = f"""ulimit -Sn 333; ctl='nice -n 7 executorctl'
        $ctl run {report}; $ctl logs -f $($ctl submit {report}); echo x | $ctl map {report}"""
    assert run_bash(sandbox, script).stdout == f"333\n{min(os.nice(0) + 7, 19)}\n" * 3


@pytest.mark.parametrize("transport", ["", "--bus"])
def test_run_passes_inherited_descriptors(sandbox, ctl, transport):
    script = f"""executorctl {transport} run paste <(echo a) <(echo b)
        executorctl {transport} run sh -c 'echo three >&3' 3>log <&- >&- 2>&-; cat log"""
    assert run_bash(sandbox, script).stdout == "a\tb\nthree\n"


def test_descriptor_count_above_bus_limit(sandbox, ctl):
    arguments = "cat" + " <(echo x)" * 20
    assert run_bash(sandbox, f"executorctl run {arguments}").stdout == "x\n" * 20
    errors = run_bash(sandbox, f"executorctl --bus run {arguments}", status=125).stderr
    assert "descriptors" in errors and "lost" not in errors


@pytest.mark.parametrize("line", ["submit cat <(echo a)", "submit dd if=/proc/self/fd/3 3</dev/null",
                                  "map diff <(echo a) <<<x", "submit cat /dev/fd/9"])
def test_stored_task_rejects_descriptor_path(sandbox, ctl, line):
    assert "executorctl run" in run_bash(sandbox, f"executorctl {line}", status=125).stderr
    assert ctl.json("tasks") == []


def test_script_may_use_descriptor_that_it_opens(ctl):
    ctl("submit", "--shell", "exec 7</dev/null; cat /dev/fd/7")
    ctl("wait", 1)


@pytest.mark.parametrize("line", ["printf 'b\\na\\n' | executorctl submit sort -o sorted",
                                  "echo a >list; executorctl submit sh -c 'cat; true' <list"])
def test_reading_unstored_input_fails(sandbox, ctl, line):
    run_bash(sandbox, line)
    assert ctl("wait", 1, status=None).returncode != 0
    assert "--input -" in ctl("status", 1).stdout


def test_submit_does_not_consume_stdin(sandbox, ctl):
    script = "seq 3 | while read n; do executorctl submit sh -c 'cat 2>/dev/null; true'; done"
    assert run_bash(sandbox, script).stdout == "1\n2\n3\n"
    ctl("wait")


@pytest.mark.parametrize("arguments", ["cat </dev/null", "cat <&-", "cat <empty", "--input empty cat <<<x"])
def test_empty_input_is_readable(sandbox, ctl, arguments):
    (sandbox.home / "empty").touch()
    run_bash(sandbox, f"executorctl submit {arguments}")
    ctl("wait", 1)


def test_run_and_status_list_remaining_processes(ctl, latch):
    run = ctl.spawn("run", "sh", "-c", 'sh -c "$0" &', latch.make_script(), bufsize=0)
    process = f"sh (pid {latch.wait()})"
    wait_until(lambda: ctl.json("status", 1)["RemainingProcesses"] == process)
    assert process in ctl("status", 1).stdout and process in ctl("status").stdout
    assert process in run.stderr.readline().decode()
    latch.release()
    assert (run.communicate(timeout=TIMEOUT), run.returncode) == ((b"", b""), 0)


def test_run_and_status_count_terminated_processes(ctl):
    assert "1 process that outlived" in ctl("run", "--exit-type", "main", "--shell", "sleep 1000 &").stderr
    assert "1 process that outlived" in ctl("status", 1).stdout
    assert ctl.json("status", 1)["TerminatedProcessCount"] == 1
