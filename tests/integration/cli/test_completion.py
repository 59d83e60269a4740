"""Completion in bash, zsh and fish, and the manual pages."""
import re
import shutil

import pytest

from harness import SOURCE, Ctl
from harness.terminal import Terminal

SCRIPTS = SOURCE / "ipc/ctl/completion"
SHELLS = {
    "bash": (["bash", "--norc"], f"source {SCRIPTS}/executorctl.bash"),
    "zsh": (["zsh", "-f"], f"fpath=({SCRIPTS} $fpath); autoload compinit; compinit -uD"),
    "fish": (["fish", "--no-config"], f"source {SCRIPTS}/executorctl.fish"),
}


def get_candidates(ctl, *arguments):
    return [line.split("\t")[0] for line in ctl("--complete", *arguments).stdout.splitlines()]


def parse_options(text):
    return re.findall(r"^  (?:-(\w), | {4})(--[\w-]+)", text, re.M)


def read_manual(name):
    return re.sub(r"[*\\]", "", (SOURCE / "docs" / name).read_text())


def test_every_verb_and_option_is_documented_and_completed(sandbox):
    ctl, page = Ctl(sandbox), read_manual("executorctl.1.scd")
    overview = ctl("--help").stdout
    verbs = re.findall(r"^  (\w+)  ", overview.partition("\nOptions:")[0], re.M)
    assert "map" in verbs and get_candidates(ctl, "") == verbs
    for verb in verbs:
        assert re.search(rf"^{verb}\b", page, re.M), verb
        options = parse_options(overview) + parse_options(ctl(verb, "--help").stdout)
        assert set(get_candidates(ctl, verb, "-")) == {name for _, name in options}
        for letter, name in options:
            assert re.search(rf"^\t?{f'-{letter}, ' if letter else ''}{name}\b", page, re.M), (verb, name)


def test_daemon_manual_lists_every_option(sandbox):
    options = re.findall(r"--[\w-]+", sandbox.run("executord", "--help").stdout)
    assert options and [name for name in options if name not in read_manual("executord.8.scd")] == []


@pytest.mark.parametrize("line, expected", [
    ("-e si", "single"), ("pause ", "default single"), ("pause single ", ""), ("create ", ""),
    ("tasks --executor=s", "--executor=single"), ("set single Keep", "KeepAliveTime="),
    ("create new Growth=q", "Growth=queue-first"), ("set Ephemeral=", "Ephemeral=yes Ephemeral=no"),
    ("show -p Nice,La", "Nice,Launcher"), ("wait --state failed,ti", "failed,timed-out"),
    ("kill -s USR", "USR1 USR2"), ("logs -f ", "1"), ("map -0k --resume ", "nightly"),
    ("submit --input ", ":files"), ("-H host -e ", ""),
])
def test_completion_candidates(ctl, single_pool, line, expected):
    single_pool.submit("true", Label="nightly")
    assert get_candidates(ctl, *line.split(" ")) == expected.split()


@pytest.mark.parametrize("line, command_index",
                         [("run gi", 2), ("--json map -kj 2 git --ver", 5), ("run -- -", 3)])
def test_command_completion_is_delegated_to_shell(sandbox, line, command_index):
    assert get_candidates(Ctl(sandbox), *line.split()) == [f":command {command_index}"]


def test_completion_does_not_start_daemon(sandbox, bus):
    sandbox.write_config("builds", "[Executor]\n")
    assert get_candidates(Ctl(sandbox), "-e", "") == ["default", "builds"]
    assert get_candidates(Ctl(sandbox), "logs", "") == []
    assert list(sandbox.state.iterdir()) == []


@pytest.mark.parametrize("shell", SHELLS)
def test_completion_in_interactive_shell(sandbox, single_pool, shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is missing")
    (sandbox.home / "notes.txt").touch()
    argv, setup = SHELLS[shell]
    terminal = Terminal(sandbox, *argv, columns=200)
    terminal.send_keys(f"{setup}; echo rea''dy", "Enter")
    terminal.wait_for_text("ready\n")
    for keys, expected in [
        ("prom\t--prio\t1", "promote --priority 1"),
        ("set sin\tRej\tblo\tNi\t5", "set single RejectionPolicy=block Nice=5"),
        ("tasks --executor=sin\t--state queued,run\t1", "tasks --executor=single --state queued,running 1"),
        ("run --input not\t-l a=b sha256s\tnot\t1", "run --input notes.txt -l a=b sha256sum notes.txt 1"),
    ]:
        terminal.send_keys("C-u", f"executorctl {keys}")
        terminal.wait_for_text(f"executorctl {expected}")
