"""map --resume on the journal and the marker file of version 0.2.0."""
import struct

import pytest

UNKNOWN, FAILED, SUCCEEDED = range(3)

# Prints the item, and fails for one that starts with "bad" until the file "fixed" exists.
COMMAND = ["sh", "-c", 'echo "$0"; case $0 in bad*) test -e fixed;; esac']


@pytest.fixture
def journal(sandbox):
    """The path of the journal of the label "l"."""
    path = sandbox.state / "executord/maps/d8b78a186b9024ab"
    path.parent.mkdir(parents=True)
    return path


@pytest.fixture
def marker(journal):
    path = journal.parent.with_name("incomplete") / journal.name
    path.parent.mkdir()
    path.touch()
    return path


def pack_entry(task_id, item, state):
    value = 0xcbf29ce484222325
    for byte in "\0".join([*COMMAND, item, ""]).encode():
        value = (value ^ byte) * 0x100000001b3 % 2**64
    return struct.pack("=3Q", task_id, value, state)


# The hashes that version 0.2.0 wrote for the items "\ufeffa\r", "b\r" and "c\r".
@pytest.mark.parametrize("command, hashes", [
    (["echo"], [0xceadfec324b115bb, 0x7815b357fcea4d5f, 0x809d325801b56c70]),
    (["--shell", 'echo {} "{/}" $((1+1)) >/dev/null; echo {}'],
     [0xb0ada78b627a5e23, 0x27d17e96e2897005, 0x53e501b7c3a983fb]),
])
def test_resume_reads_journal_of_previous_version(ctl, journal, command, hashes):
    entries = zip([101, 102, 103], hashes, [SUCCEEDED, SUCCEEDED, FAILED])
    journal.write_bytes(b"".join(struct.pack("=3Q", *entry) for entry in entries))
    result = ctl("map", "-k", "--resume", "l", *command, input="\ufeffa\r\nb\r\nc\r\nd\r\n",
                 env={"SHELL": "/bin/bash"})
    assert result.stdout == "c\nd\n"


def test_import_runs_each_remaining_item_once_and_deletes_files(sandbox, ctl, executor, journal, marker):
    for item in "kept", "bad-kept":
        executor.submit(*COMMAND, item, Label="l", WorkingDirectory=str(sandbox.home)).wait()
    entries = [(1, "kept", UNKNOWN), (2, "bad-kept", UNKNOWN), (101, "a", SUCCEEDED), (102, "bad", FAILED)]
    journal.write_bytes(b"".join(pack_entry(*entry) for entry in entries) + b"torn")
    (sandbox.home / "fixed").touch()

    items = "a\nbad\nkept\nbad-kept\na\nnew\n"
    assert ctl("map", "-k", "--resume", "l", *COMMAND, input=items).stdout == "bad\nbad-kept\na\nnew\n"
    assert not journal.exists() and not marker.exists()
    assert "Nothing to run" in ctl("map", "--resume", "l", *COMMAND, input=items).stderr
    ctl("wait", "-l", "l")


def test_resume_without_command_updates_journal(sandbox, ctl, executor, journal, marker):
    executor.submit(*COMMAND, "bad-kept", Label="l", WorkingDirectory=str(sandbox.home)).wait()
    journal.write_bytes(pack_entry(1, "bad-kept", FAILED) + pack_entry(101, "bad", FAILED))
    (sandbox.home / "fixed").touch()
    result = ctl("map", "--resume", "l", status=125)
    assert result.stdout == "bad-kept\n"
    assert "no longer has 1 task" in result.stderr and "may be missing" in result.stderr

    ctl("clean", "--state", "succeeded,failed")
    assert ctl("map", "--resume", "l", *COMMAND, input="bad-kept\nbad\n").stdout == "bad\n"


def test_item_with_unknown_result_is_reported(ctl, journal):
    journal.write_bytes(pack_entry(101, "a", UNKNOWN))
    for output in "b\n", "":
        result = ctl("map", "--resume", "l", *COMMAND, input="a\nb\n", status=125)
        assert result.stdout == output and "Skipped 1 item " in result.stderr


def test_import_continues_after_input_error(ctl, journal):
    journal.write_bytes(pack_entry(101, "a", SUCCEEDED) + pack_entry(102, "c", SUCCEEDED))
    assert ctl("map", "--resume", "l", *COMMAND, input="a\nb\n\0\nc\n", status=125).stdout == "b\n"
    assert ctl("map", "--resume", "l", *COMMAND, input="a\nb\nc\nd\n").stdout == "d\n"
    assert not journal.exists()


def test_new_map_deletes_journal_of_its_label(ctl, journal, marker):
    journal.write_bytes(pack_entry(101, "a", SUCCEEDED))
    assert ctl("map", "-l", "l", *COMMAND, input="a\n").stdout == "a\n"
    assert not journal.exists() and not marker.exists()
