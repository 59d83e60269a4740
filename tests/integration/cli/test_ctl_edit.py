"""executorctl hold, release and edit."""
import re
from pathlib import Path

import pytest


def make_editor(sandbox, script):
    """Returns an environment whose editor runs `script`, with the file as $1."""
    path = sandbox.make_unique_path("editor")
    path.write_text(script)
    return {"VISUAL": "", "EDITOR": f"sh {path}", "TMPDIR": str(path.parent)}


def test_hold_and_release(ctl):
    ctl("run", "-l", "l", "true")
    ctl("pause")
    ctl("submit", "-l", "l", "true")
    ctl("submit", "-l", "l", "--hold", "true")
    assert "Task 1 has finished" in ctl("hold", 1, status=75).stderr
    assert ctl("hold", "-l", "l").stdout == "Held 1 task.\n"
    ctl("resume")
    assert "executorctl release 2" in ctl("status", 2).stdout
    assert ctl("release", "-l", "l").stdout == "Released 2 tasks.\n"
    ctl("wait", 2, 3)


def test_edit_with_options(ctl):
    ctl("submit", "--hold", "false")
    ctl("edit", 1, "--env", "A=b", "--directory", "/usr", "-p", 2, "--shell", "--", "echo $A $PWD -n")
    assert ctl.json("status", 1)["Priority"] == 2
    ctl("release", 1)
    assert ctl("logs", "-f", 1).stdout == "b /usr -n\n"


def test_editor_round_trips_the_command_while_the_task_is_held(sandbox, ctl):
    arguments = [b"", b"a b", b"it's", b"\n# x\n", b"$HOME\\\n", b"\xff\r", b"*", b'"', b"~"]
    ctl("pause")
    ctl("submit", "printf", "old%s|", *(argument.decode(errors="surrogateescape") for argument in arguments))
    script = f'{ctl.PROGRAM} status 1 | grep -q "held until" && LC_ALL=C sed -i s/old/new/ "$1"'
    ctl("edit", 1, env=make_editor(sandbox, script))
    ctl("resume")
    assert ctl("logs", "-f", 1, text=False).stdout == b"".join(b"new%s|" % argument for argument in arguments)


def test_editor_keeps_an_earlier_hold(sandbox, ctl):
    ctl("submit", "--hold", "true")
    assert "unchanged" in ctl("edit", 1, env=make_editor(sandbox, "")).stderr
    ctl("edit", 1, env=make_editor(sandbox, "printf '%s\\n' 'echo a \\' ' b' '# comment' >\"$1\""))
    task = ctl.json("status", 1)
    assert (task["State"], task["Argv"]) == ("waiting", ["echo", "a", "b"])


@pytest.mark.parametrize("text, status, message", [
    ("false", 3, "failed with status 3"), ("echo 'a", 0, "open quote"), ("# only a comment", 0, "is empty"),
    ("echo a | wc", 0, "unquoted '|'"), ("true\nfalse", 0, "second command"), ("'' a", 0, "is empty")])
def test_failed_edit_changes_nothing_and_keeps_the_text(sandbox, ctl, text, status, message):
    ctl("pause")
    ctl("submit", "true")
    editor = make_editor(sandbox, f"cat >\"$1\" <<'END'\n{text}\nEND\nexit {status}")
    errors = ctl("edit", 1, env=editor, status=125).stderr
    assert message in errors and Path(re.search(r"text is in (.*)\.", errors)[1]).read_text() == text + "\n"
    task = ctl.json("status", 1)
    assert (task["State"], task["Argv"]) == ("queued", ["true"])
