"""--check-config fails for settings that the daemon would reject or could not apply."""
import os
import resource

import pytest

from harness import Daemon
from harness.usage import skip_with_sanitizer


def check_config(sandbox, status):
    return sandbox.run(Daemon.PROGRAM, "--check-config", status=status).stderr


@pytest.mark.parametrize("line, cause", [
    ("WorkingDirectory=/no/such", "WorkingDirectory: Cannot change to '/no/such': No such file"),
    ("WorkingDirectory=/dev/null", "WorkingDirectory: Cannot change to '/dev/null': Not a directory"),
    ("Launcher=/no/such -x", "Launcher: Cannot run '/no/such': No such file"),
    ("Launcher=/etc/passwd", "Launcher: Cannot run '/etc/passwd': Permission denied"),
    ("Launcher=no-such-launcher", "Launcher: 'no-such-launcher' is not in PATH="),
    ("Launcher=env\nEnvironment=PATH=/no/such", "Launcher: 'env' is not in PATH=/no/such"),
    ("WorkerCommand=./no-such-worker", "WorkerCommand: Cannot run './no-such-worker'"),
    (f"Environment=A={'x' * 32 * resource.getpagesize()}", "Environment: A word has"),
], ids=lambda value: value[:30])
def test_setting_that_prevents_task_start_fails_check(sandbox, line, cause):
    path = sandbox.write_config("pool", f"[Executor]\n{line}\n")
    assert check_config(sandbox, 1).startswith(f"{path}:2: {cause}")


def test_valid_settings_pass_check(sandbox):
    sandbox.write_config("a", "[Executor]\nWorkingDirectory=/bin\nWorkerCommand=./cat\nNice=5\n")
    sandbox.write_config("b", "[Executor]\nLauncher=env\nWorkerCommand=/on/another/machine\n")
    assert check_config(sandbox, 0) == ""


def test_unpermitted_nice_value_fails_check(sandbox):
    path = sandbox.write_config("pool", "[Executor]\nNice=-5\n")
    unprivileged = ["setpriv", "--bounding-set=-sys_nice"] if os.geteuid() == 0 else []
    result = sandbox.run("prlimit", "--nice=0", *unprivileged, Daemon.PROGRAM, "--check-config", status=1)
    assert result.stderr.startswith(f"{path}:2: Nice: This user may not set the nice value -5")


@pytest.mark.parametrize("is_running", [True, False])
def test_conflict_with_stored_setting_fails_check(sandbox, daemon, client, is_running):
    client.create_executor("pool", CorePoolSize=6)
    if not is_running:
        daemon.stop()
    path = sandbox.write_config("pool", "[Executor]\nMaximumPoolSize=2\n")
    assert check_config(sandbox, 1).startswith(
        f"{path}: MaximumPoolSize=2 conflicts with a run-time setting, so MaximumPoolSize=6 is in effect.")


def test_executor_count_above_limit_fails_check(sandbox):
    for index in range(10000):
        path = sandbox.write_config(f"pool{index:05}", "")
    assert check_config(sandbox, 1) == f"{path}: There are 10000 executors already; remove some.\n"


@skip_with_sanitizer
def test_settings_memory_above_limit_fails_check(sandbox):
    for index in range(6):
        path = sandbox.write_config(f"pool{index}", f"[Executor]\nLauncher=env{' x' * 200000}\n")
    limit = 512 << 20
    errors = sandbox.run("prlimit", f"--data={limit}", Daemon.PROGRAM, "--check-config", status=1).stderr
    assert f"{path}: The executors' settings are at the limit" in errors
