"""Drop-ins, continuation lines, ignored files, and values that run-time settings override."""
import signal

import pytest

from harness import Daemon, expect_error, wait_until


@pytest.fixture
def write_file(sandbox):
    """Writes a section with the given lines to a path relative to executors.d."""
    placeholder = sandbox.write_config("placeholder", "")
    placeholder.unlink()

    def write(name, *lines):
        path = (placeholder.parent / name).resolve()
        path.parent.mkdir(exist_ok=True)
        path.write_text("\n".join(["[Executor]", *lines, ""]))
        return str(path)
    return write


def test_drop_ins_apply_in_order_and_set_origins(write_file, daemon, client):
    main = write_file("pool.conf", "CorePoolSize=8", "Nice=1", "QueueCapacity=5", "HistoryLimit=7",
                      "Environment=A=1", "Launcher=env")
    last = write_file("pool.conf.d/20-b.conf", "Nice=3", "Environment=C=3", "QueueCapacity=", "Launcher=nice")
    first = write_file("pool.conf.d/10-a.conf", "Nice=2", "Environment=B=2", "CorePoolSize=1")
    for apply in client.manager.Reload, daemon.restart:
        apply()
        pool = client.get_executor("pool")
        assert pool.get("CorePoolSize", "Nice", "QueueCapacity", "Environment", "Launcher") == (
            1, 3, 2**32 - 1, ["A=1", "B=2", "C=3"], ["nice"])
        assert {name: origin for name, origin in pool.Origins.items() if origin != "default"} == {
            "HistoryLimit": main, "CorePoolSize": first, "Nice": last, "Environment": last, "Launcher": last}

    write_file("pool.conf.d/30-c.conf", "Environment=", "Environment=D=4")
    client.manager.Reload()
    assert pool.Environment == ["D=4"]


def test_drop_ins_need_no_main_file(sandbox, write_file, client):
    path = write_file("default.conf.d/nice.conf", "Nice=4")
    client.manager.Reload()
    assert client.get_executor("default").check_output("nice") == b"4\n"
    sandbox.run("rm", path)
    client.manager.Reload()
    assert client.get_executor("default").Nice == 0


def test_settings_are_validated_after_last_drop_in(write_file, client):
    write_file("pool.conf", "CorePoolSize=4", "MaximumPoolSize=2")
    write_file("pool.conf.d/a.conf", "MaximumPoolSize=4")
    client.manager.Reload()
    path = write_file("pool.conf.d/b.conf", "Nice=1", "CorePoolSize=5")
    with expect_error("InvalidArgs", f"{path}:3: CorePoolSize (5) cannot be above"):
        client.manager.Reload()
    assert client.get_executor("pool").get("CorePoolSize", "Nice") == (4, 0)


def test_backslash_continues_value_but_not_comment(write_file, client):
    write_file("pool.conf", "Launcher=env \\\r", "  # A=0 \\", "  A=1\\ ", "  B=2", "Environment=C=\\\\",
               "Nice=5 # see C:\\", "# D:\\", "QueueCapacity=3")
    client.manager.Reload()
    assert client.get_executor("pool").get("Launcher", "Environment", "Nice", "QueueCapacity") == (
        ["env", "A=1", "B=2"], ["C=\\"], 5, 3)


@pytest.mark.parametrize("line, cause", [
    ("WorkingDirectory=build", "'build' is not an absolute path"),
    ("WorkingDirectory=~", "'~' is not expanded"),
    ("WorkingDirectory=/scratch/$USER", "'$USER' is not expanded"),
    ("WorkingDirectory=/scratch/%u", "'%u' is not expanded"),
    ("Environment=TMPDIR=~/tmp", "'~' is not expanded"),
    ('Environment="PATH=/opt/bin:${PATH}"', "'${PATH}' is not expanded"),
    ("Environment=CACHE=%h/.cache", "'%h' is not expanded"),
    ("WorkerCommand=python3 $HOME/worker.py", "'$HOME' is not expanded"),
    ("Environment=A=1\u00a0B=2", "a no-break space does not delimit words"),
    ("Launcher=sh -c \u201ca b\u201d", "a typographic quote does not delimit words"),
    ("[Executor] Nice=5", "'Nice=5' must be on a line of its own"),
])
def test_ambiguous_syntax_is_rejected(write_file, client, line, cause):
    path = write_file("pool.conf", line)
    with expect_error("InvalidArgs", f"{path}:2: ", cause):
        client.manager.Reload()


def test_quoted_special_characters_are_literal(write_file, client):
    write_file("pool.conf", "Environment='A=$HOME' B=\\~/x C=pa$word D=100% E=a~ F=%H:%M",
               'Launcher=sh -c "cd $HOME"', "WorkingDirectory='/srv/$USER'")
    client.manager.Reload()
    assert client.get_executor("pool").get("Environment", "Launcher", "WorkingDirectory") == (
        ["A=$HOME", "B=~/x", "C=pa$word", "D=100%", "E=a~", "F=%H:%M"], ["sh", "-c", "cd $HOME"],
        "/srv/$USER")


def test_ignored_config_like_files_produce_warnings(sandbox, write_file, client):
    paths = [write_file(name, "Nice=1") for name in (
        "../pool.conf", "pool.conf.txt", "pool.CONF", "pool", "pool.ini", "default.conf.d/nice.conf.txt")]
    paths += [write_file(name, "Nice=1").removesuffix("/a.conf")
              for name in ("../executor.d/a.conf", "pool.d/a.conf")]
    for name in "pool.conf.bak", "pool.conf.disabled", "pool~", ".pool.conf", "../worker.py":
        write_file(name, "Nice=1")

    client.manager.Reload()
    warnings = client.manager.ConfigurationWarnings
    assert sorted(warning.partition(": It is ignored")[0] for warning in warnings) == sorted(paths)
    assert sandbox.run(Daemon.PROGRAM, "--check-config").stderr.splitlines() == warnings


def test_reload_warns_about_runtime_overrides(sandbox, write_file, daemon, client):
    client.create_executor("pool", Nice=7, QueueCapacity=4, Environment=["KEY=old-secret"])
    path = write_file("pool.conf", "Nice=3", "QueueCapacity=4", "Environment=KEY=new-secret")
    hint = "`executorctl revert pool` discards the run-time settings."
    expected = [f"{path}: Nice=3 is overridden by a run-time setting, so Nice=7 is in effect. {hint}",
                f"{path}: Environment is overridden by a run-time setting. {hint}"]

    daemon.process.send_signal(signal.SIGHUP)
    wait_until(lambda: all(line in daemon.read_log() for line in expected))
    assert client.manager.ConfigurationWarnings == expected
    assert sandbox.run(Daemon.PROGRAM, "--check-config").stderr.splitlines() == expected

    client.get_executor("pool").Revert()
    assert client.manager.ConfigurationWarnings == []


@pytest.mark.parametrize("command", ["ssh host ~/worker", "/bin/ssh host $HOME/worker", "bash -c ~/worker"])
def test_shell_command_arguments_are_literal(write_file, client, command):
    write_file("pool.conf", f"WorkerCommand={command}", "CorePoolSize=0", "MaximumPoolSize=1")
    client.manager.Reload()
    assert client.get_executor("pool").WorkerCommand == command.split()
