"""Configuration files: syntax, error messages and reloading."""
import os
import re

import pytest

from harness import SECOND, SOURCE, Daemon, expect_error, wait_until
from harness.client import SETTING_TYPES

CANONICAL_CONFIG = """[Executor]
CorePoolSize=3
AllowCoreThreadTimeOut=yes
KeepAliveTime=1min 30s
RejectionPolicy=caller-runs
WorkingDirectory=/srv/o'brien/Take #2
Environment=A=1 'B=two # words' C=x#y
"""
EXPECTED_SETTINGS = {
    "CorePoolSize": 3, "AllowCoreThreadTimeOut": True, "KeepAliveTimeUSec": 90 * SECOND,
    "RejectionPolicy": "caller-runs", "WorkingDirectory": "/srv/o'brien/Take #2",
    "Environment": ["A=1", "B=two # words", "C=x#y"],
}


def replace_in_lines(pattern, replacement):
    return re.sub(pattern, replacement, CANONICAL_CONFIG, flags=re.MULTILINE)


SYNTAX_VARIANTS = {
    "clean": CANONICAL_CONFIG,
    "bom": "\ufeff" + CANONICAL_CONFIG,
    "crlf": CANONICAL_CONFIG.replace("\n", "\r\n"),
    "cr": CANONICAL_CONFIG.replace("\n", "\r"),
    "no-last-newline": CANONICAL_CONFIG.rstrip(),
    "indented": replace_in_lines("^", " \t"),
    "trailing-blanks": replace_in_lines("$", " \t"),
    "spaces": replace_in_lines(r"^(\w+)=", r"\1 \t=  "),
    "case": replace_in_lines(r"^\[?\w+|yes|caller-runs", lambda match: match[0].swapcase()),
    "true": CANONICAL_CONFIG.replace("yes", "true"),
    "on": CANONICAL_CONFIG.replace("yes", "On"),
    "comments": replace_in_lines("^", "# CorePoolSize=9\n  ; Nice=1\n\n"),
    "long-comment": f"# {'x' * 100000} Nice=1\n{CANONICAL_CONFIG}",
    "trailing-comments": replace_in_lines("$", "  # it's = 9"),
    "semicolon-comments": replace_in_lines(r"^(?!Env).+", r"\g<0> ; nine"),
    "quoted": replace_in_lines(r"^(?!Env)(\w+)=(.*)", r'\1="\2" # quoted'),
    "overridden": CANONICAL_CONFIG.replace("[Executor]",
                                           "[Executor]\nCorePoolSize=9\nEnvironment=Z=1\nEnvironment="),
    "added-to": CANONICAL_CONFIG.replace(" C=x#y", "\n[Executor]\nEnvironment=C=x#y"),
}


def test_syntax_variants_parse_identically(sandbox, client):
    for name, text in SYNTAX_VARIANTS.items():
        sandbox.write_config(name, text)
    client.manager.Reload()
    for name in SYNTAX_VARIANTS:
        executor = client.get_executor(name)
        assert dict(zip(EXPECTED_SETTINGS, executor.get(*EXPECTED_SETTINGS))) == EXPECTED_SETTINGS, name
        assert {key for key, origin in executor.Origins.items()
                if origin != "default"} == set(EXPECTED_SETTINGS), name


def test_command_setting_is_shell_split_and_replaced(sandbox, client):
    long_argument = "x" * 100000
    sandbox.write_config(
        "pool", f"[Executor]\nLauncher=old\nLauncher=env 'a; b' \\; \\ #c \"#\" $X {long_argument} # d\n")
    client.manager.Reload()
    assert client.get_executor("pool").Launcher == ["env", "a; b", ";", " #c", "#", "$X", long_argument]


SYNTAX_ERRORS = [
    ("[Executor]\n\nCorePoolSise=2\n", ":3: Unknown setting 'CorePoolSise'"),
    ("[Executor]\r\n# two\r\nCorePoolSize=two\r\n", ":3: CorePoolSize: 'two' is not an integer"),
    ("[Executor]\nNice=40\n", ":2: Nice must be an integer from -20 to 19"),
    ("[Executor]\nGrowth=fast\n", ":2: Growth: 'fast' is not one of"),
    ("[Executor]\nKeepAliveTimeUSec=5\n", ":2: KeepAliveTimeUSec: give a unit"),
    ("[Executor]\nCorePoolSize 2\n", ":2: 'CorePoolSize 2' is not of the form KEY=VALUE"),
    ("[Executor]\nLauncher=sh -c 'open\n", ":2: Launcher: 'sh -c 'open' is not a list of strings"),
    ("[Executor]\nLauncher=nice ; be kind\n", ":2: Launcher: a ; here could be"),
    ("[Executor]\nMaximumPoolSize=2\nCorePoolSize=4\n", ":3: CorePoolSize (4) cannot be above"),
    ("CorePoolSize=2\n", ":1: 'CorePoolSize' is not in the section [Executor]"),
    ("[Service]\nNice=1\n", ":2: 'Nice' is not in the section [Executor]"),
    ("# pool\n[Executor\n", ":2: A section's name lacks"),
    (b"[Executor]\nWorkingDirectory=/caf\xe9\n", ":2: WorkingDirectory: '/caf\\xe9' is not UTF-8"),
    (CANONICAL_CONFIG.encode("utf-16"), ": It has NUL bytes, as UTF-16 does"),
]


def test_syntax_errors_report_file_line_and_cause(sandbox, client):
    expected = [f"{sandbox.write_config(f'pool{i:02}', text)}{cause}"
                for i, (text, cause) in enumerate(SYNTAX_ERRORS)]
    errors = sandbox.run(Daemon.PROGRAM, "--check-config", status=1).stderr.splitlines()
    assert [line[:len(prefix)] for line, prefix in zip(errors, expected, strict=True)] == expected

    with expect_error("InvalidArgs", expected[0]):
        client.manager.Reload()
    assert client.manager.ConfigurationErrors == errors
    assert client.list_executor_names() == ["default"]


def test_non_config_files_are_ignored_or_reported(sandbox):
    directory = sandbox.write_config("empty", "").parent
    for name in ("pool.conf~", ".#pool.conf", "pool.conf.dpkg-old", "README"):
        (directory / name).write_text("nonsense")
    assert sandbox.run(Daemon.PROGRAM, "--check-config").stdout.startswith("1 file in")

    os.mkfifo(directory / "fifo.conf")
    sandbox.write_config("no name", "")
    errors = sandbox.run(Daemon.PROGRAM, "--check-config", status=1).stderr
    assert "fifo.conf: It is not a regular file" in errors and "'no name' is not an executor name" in errors


def test_example_config_is_valid(sandbox, client):
    sandbox.write_config("example", (SOURCE / "systemd/example.conf").read_bytes())
    client.manager.Reload()
    assert client.get_executor("example").check_output("nice") == b"10\n"


def test_manual_documents_every_setting():
    manual = (SOURCE / "docs/configuration.md").read_text()
    assert SETTING_TYPES.items() <= dict(re.findall(r"^\| `(\w+)` (\w+) \|", manual, re.MULTILINE)).items()


def test_last_valid_settings_survive_restart(sandbox, daemon, client):
    sandbox.write_config("pool", "[Executor]\nCorePoolSize=3\n")
    client.manager.Reload()
    path = sandbox.write_config("pool", "[Executor]\nCorePoolSize=5\nNice=high\n")
    with expect_error("InvalidArgs", f"{path}:3:"):
        client.manager.Reload()
    assert client.get_executor("pool").CorePoolSize == 3

    daemon.restart()
    assert client.get_executor("pool").CorePoolSize == 3
    assert f"{path}:3:" in daemon.status

    sandbox.write_config("pool", "[Executor]\nCorePoolSize=5\n")
    client.manager.Reload()
    assert (client.get_executor("pool").CorePoolSize, client.manager.ConfigurationErrors) == (5, [])


def test_reload_applies_settings_without_affecting_running_tasks(sandbox, client, latch):
    sandbox.write_config("pool", "[Executor]\nCorePoolSize=1\nQueueCapacity=9\n")
    client.manager.Reload()
    pool = client.get_executor("pool")
    pool.submit_many([latch.make_command()] * 2)
    latch.wait()

    sandbox.write_config("pool", "[Executor]\nCorePoolSize=2\n")
    client.manager.Reload()
    latch.wait(2)
    latch.release(2)
    pool.drain()
    assert (pool.CountTasks({}), len(latch.get_pids()), pool.QueueCapacity) == (
        {"succeeded": 2}, 2, 2**32 - 1)


def test_runtime_setting_overrides_conflicting_file(sandbox, daemon, client):
    sandbox.write_config("pool", "[Executor]\n")
    client.manager.Reload()
    pool = client.get_executor("pool")
    pool.CorePoolSize = 6
    sandbox.write_config("pool", "[Executor]\nCorePoolSize=1\nMaximumPoolSize=2\n")
    daemon.restart()
    assert pool.get("CorePoolSize", "MaximumPoolSize") == (6, 6)
    pool.Revert()
    assert pool.get("CorePoolSize", "MaximumPoolSize") == (1, 2)


@pytest.mark.parametrize("restart", [False, True])
def test_executor_with_deleted_file_remains_until_tasks_finish(sandbox, daemon, client, latch, restart):
    path = sandbox.write_config("pool", "[Executor]\nCorePoolSize=1\nEnvironment=A=kept\n")
    client.manager.Reload()
    pool = client.get_executor("pool")
    pool.submit(*latch.make_command())
    task = pool.submit("printenv", "A")
    path.unlink()
    daemon.restart() if restart else client.manager.Reload()

    assert pool.CorePoolSize == 1
    latch.release()
    assert (task.wait(), task.read_output()) == (("succeeded", 0), b"kept\n")
    wait_until(lambda: "pool" not in dict(client.manager.ListExecutors()))


def test_deleting_file_reverts_only_its_settings(sandbox, client, single_pool):
    paths = [sandbox.write_config(name, "[Executor]\nNice=5\n") for name in ("default", "single")]
    client.manager.Reload()
    assert single_pool.get("Nice", "CorePoolSize") == (5, 1)
    for path in paths:
        path.unlink()
    client.manager.Reload()
    assert (single_pool.get("Nice", "CorePoolSize"), client.get_executor("default").Nice) == ((0, 1), 0)


def test_reload_during_removal_recreates_executor(sandbox, client, single_pool):
    single_pool.submit_many([["true"]] * 5)
    single_pool.drain()
    sandbox.write_config("single", "[Executor]\nCorePoolSize=3\n")
    for call in [client.manager.call_async("RemoveExecutor", "single"), client.manager.call_async("Reload")]:
        call.result()
    assert (single_pool.CorePoolSize, single_pool.list_ids()) == (3, [])
