"""A command's arguments, environment and input, and the properties that report its result."""
import os
import signal
import sys
import time

import pytest

from harness import FOREVER, HOUR, SECOND, Daemon, Typed, expect_error, is_alive, list_children
from harness.usage import MIB


def read_environment(executor, **options):
    entries = executor.check_output("/usr/bin/env", "-0", **options).split(b"\0")[:-1]
    assert len({entry.partition(b"=")[0] for entry in entries}) == len(entries)
    return dict(entry.split(b"=", 1) for entry in entries)


def test_arguments_are_passed_verbatim(any_client):
    arguments = ["$$", "${X}", "%n", "'a' \"b\"", " ", "a\nb", "", "*", "\\", "-n", ";", "é"]
    output = any_client.get_executor("default").check_output("printf", r"%s\0", *arguments)
    assert output.decode().split("\0")[:-1] == arguments


def test_non_utf8_bytes_round_trip(sandbox, executor):
    directory = os.fsencode(sandbox.home) + b"/caf\xe9"
    os.mkdir(directory)
    argv = [b"/bin/sh", b"-c", b'printf "%s\\n" "$0" "$A" "$(pwd -P)"', b"\xe9\xef\xb7\x90"]
    task = executor.submit("replaced", Argv=argv, Environment=Typed("aay", [b"A=\xe9"]),
                           WorkingDirectory=Typed("ay", directory))
    assert task.wait() == ("succeeded", 0)
    assert task.read_output().splitlines() == [argv[3], b"\xe9", directory]
    assert task.get("Argv", "WorkingDirectory") == (argv, directory)

    missing = executor.submit(Argv=[b"caf\xe9"])
    assert missing.wait() == ("failed", 127)
    assert r"caf\xe9" in missing.Error
    assert executor.list_ids() == [task.id, missing.id]
    with expect_error("InvalidArgs", r"caf\xe9"):
        executor.submit("true", Environment=Typed("aay", [b"caf\xe9"]))


def test_daemon_environment_is_not_inherited(sandbox, bus):
    daemon = Daemon(sandbox).start(env={"SECRET": "1", "LISTEN_FDS": "0"})
    pool = daemon.connect().create_executor("pool", CorePoolSize=1)
    added = {b"EXECUTOR_NAME": b"pool", b"EXECUTOR_SLOT": b"1"}
    assert read_environment(pool, Environment=["A=b=c", "EMPTY=", "EXECUTOR_TASK_ID=7"]) == {
        b"A": b"b=c", b"EMPTY": b"", b"EXECUTOR_TASK_ID": b"1", **added}
    assert read_environment(pool, Environment=[]) == {b"EXECUTOR_TASK_ID": b"2", **added}

    basic = read_environment(pool)
    assert set(basic) == {b"PATH", b"HOME", b"USER", b"LANG", b"EXECUTOR_TASK_ID", *added}
    assert basic[b"HOME"] == os.fsencode(sandbox.home)
    assert pool.check_output("pwd") == os.fsencode(sandbox.home.resolve()) + b"\n"


def test_signal_masks_and_descriptors_are_not_inherited(sandbox, bus):
    with open(os.devnull) as inherited:
        daemon = Daemon(sandbox).start(prefix=["env", "--ignore-signal=PIPE,QUIT", "--block-signal=USR1"],
                                       pass_fds=[inherited.fileno()])
    executor = daemon.connect().get_executor("default")
    masks = executor.check_output("grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status").split()[1::2]
    assert [int(mask, 16) for mask in masks] == [0, 0]
    assert executor.check_output("sh", "-c", "ls /proc/$$/fd; :").split() == [b"0", b"1", b"2"]


def test_command_lookup_uses_task_path_and_working_directory(sandbox, executor):
    program = sandbox.root / "program"
    program.write_text("#!/bin/sh\necho found\n")
    program.chmod(0o755)
    assert executor.check_output("program", Environment=[f"PATH=/nowhere:{sandbox.root}"]) == b"found\n"
    assert executor.check_output("./program", WorkingDirectory=str(sandbox.root)) == b"found\n"


def test_umask_option_applies(executor):
    assert executor.check_output("sh", "-c", "umask") == b"0022\n"
    assert executor.check_output("sh", "-c", "umask", UMask=0o027) == b"0027\n"
    assert executor.check_output("sh", "-c", "umask", UMask=0) == b"0000\n"


def test_input_option_becomes_stdin(executor):
    assert executor.check_output("cat") == b""
    assert executor.check_output("cat", Input=b"a\0\xe9") == b"a\0\xe9"
    assert executor.check_output("wc", "-c", Input=bytes(16 * MIB)) == b"%d\n" % (16 * MIB)
    assert executor.check_output("true", Input=bytes(MIB)) == b""


@pytest.mark.parametrize("argv, options, result", [
    (["true"], {}, ("succeeded", 0, 0, 0, "")),
    (["sh", "-c", "exit 255"], {}, ("failed", 255, 255, 0, "")),
    (["sh", "-c", "exit 127"], {}, ("failed", 127, 127, 0, "")),
    (["sh", "-c", "kill $$"], {}, ("failed", 143, -1, signal.SIGTERM, "")),
    (["no-such-command"], {}, ("failed", 127, 127, 0, "not-started")),
    (["/etc/passwd"], {}, ("failed", 126, 126, 0, "not-started")),
    (["true"], {"WorkingDirectory": "/no-such-directory"}, ("failed", 126, 126, 0, "not-started")),
    (["sleep", "1000"], {"TimeoutUSec": 50000}, ("timed-out", 124, -1, signal.SIGTERM, "timeout")),
])
def test_result_properties_distinguish_outcomes(executor, argv, options, result):
    task = executor.submit(*argv, **options)
    assert task.wait() == task.Wait(0) == result[:2]
    assert task.get("State", "Code", "ExitCode", "Signal", "Cause") == result
    if task.Cause == "not-started":
        assert options.get("WorkingDirectory", argv[0]) in task.Error


def test_task_properties_follow_lifecycle(sandbox, single_pool, blocking_task, latch):
    before = time.time_ns() // 1000
    argv = [sys.executable, "-c", "import time; b'x' * 50000000\nwhile time.process_time() < 0.05: pass"]
    task = single_pool.submit(*argv, Label="a\nlabel", Priority=-3, WorkingDirectory="/usr")
    queued = task.get_properties()
    assert queued.pop("WaitReason") and queued.pop("SubmitTimeUSec") >= before
    assert queued == {
        "Id": task.id, "Executor": "single", "State": "queued", "Code": -1, "ExitCode": -1, "Signal": 0,
        "Cause": "", "Error": "", "Argv": [argument.encode() for argument in argv],
        "WorkingDirectory": b"/usr",
        "Label": "a\nlabel", "User": sandbox.environment["USER"], "Priority": -3, "Attempt": 0,
        "StartTimeUSec": 0, "FinishTimeUSec": 0, "FinishSequence": 0, "CPUUsageUSec": 0, "MemoryPeak": 0,
        "RetriedAs": 0, "OutputBytes": 0, "OmittedOutputBytes": 0, "TerminatedProcessCount": 0,
        "RemainingProcesses": "", "Attached": False}
    assert blocking_task.get("Attempt", "WaitReason", "FinishTimeUSec") == (1, "", 0)
    assert blocking_task.Wait(1000) == ("running", -1)

    latch.release()
    assert task.wait() == ("succeeded", 0)
    times = [*task.get("SubmitTimeUSec", "StartTimeUSec", "FinishTimeUSec"), time.time_ns() // 1000]
    assert times == sorted(times)
    assert task.FinishSequence > blocking_task.FinishSequence > 0
    assert task.CPUUsageUSec >= 40000 and task.MemoryPeak >= 50000000
    assert single_pool.ListTasks({"Ids": [task.id]}) == [task.get_properties()]


def test_task_survives_submitter_disconnect(daemon, client, latch):
    other = daemon.connect()
    id = other.get_executor("default").submit(*latch.make_command()).id
    waiter = other.get_task(id).call_async("Wait", HOUR)
    assert not waiter.done()
    other.close()
    client.ping()
    latch.release()
    assert client.get_task(id).wait() == ("succeeded", 0)


def test_detached_descendants_are_killed_and_reaped(daemon, executor):
    detached_pid = int(executor.check_output("sh", "-c", "(true &); setsid sleep 1000 & echo $!"))
    assert not os.path.exists(f"/proc/{detached_pid}")
    runners = list_children(daemon.pid)
    assert all(map(is_alive, runners)) and not any(map(list_children, runners))


def test_invalid_arguments_are_reported_and_store_nothing(any_client):
    executor = any_client.get_executor("default")
    for name, value in [("Colour", Typed("s", "red")), ("Priority", Typed("u", 1)),
                        ("Environment", ["A"]), ("Environment", Typed("aay", [b"A=\0"])), ("UMask", 0o1000),
                        ("WorkingDirectory", "here"), ("WorkingDirectory", Typed("ay", b"/\0")),
                        ("Stdout", sys.__stderr__.fileno())]:
        with expect_error("InvalidArgs", name):
            executor.submit("true", **{name: value})
    for argv in [], [b""], [b"a\0b"]:
        with expect_error("InvalidArgs", "command"):
            executor.submit(Argv=argv)
    with expect_error("InvalidArgs"):
        executor.SubmitMany([[b"true"], []], {})
    for call in lambda: executor.Call(b"", {}), lambda: executor.CallText(""):
        with expect_error("InvalidArgs", "WorkerCommand"):
            call()
    assert (executor.list_ids(), executor.TaskCount) == ([], 0)


def test_each_size_limit_returns_named_error(executor):
    large = ["A=" + "a" * 100000] * 21
    for name, value in [("Environment", large), ("Input", bytes(16 * MIB + 1)), ("Label", "a" * 1025),
                        ("UniqueKey", "a" * 1025)]:
        with expect_error("LimitsExceeded", name):
            executor.submit("true", **{name: value})
    with expect_error("LimitsExceeded", "command", 2 * MIB):
        executor.submit(*large)
    with expect_error("InvalidArgs", "delay"):
        executor.submit("true", DelayUSec=FOREVER)
    with expect_error("LimitsExceeded", 100000):
        executor.SubmitMany([[b"a"]] * 100001, {"DelayUSec": HOUR})
    assert executor.list_ids() == []
    assert executor.submit("true", Label="a" * 1024).Label == "a" * 1024


def test_long_argv_runs_or_fails_only_its_task(executor):
    assert executor.check_output("sh", "-c", "echo $#", "sh", *range(10000)) == b"10000\n"
    task = executor.submit("true", "a" * MIB, TimeoutUSec=60 * SECOND)
    assert task.wait() == ("failed", 126)
    assert "too long" in task.Error
