"""A task's output."""
import os

import pytest

from harness import expect_error, wait_for

WRITE_BOTH_STREAMS = "echo 1; echo 2 >&2; echo 3"


@pytest.mark.parametrize("count", [0, 1, 4095, 4096, 4097, 300000])
def test_output_of_any_size_is_stored_verbatim(any_client, count):
    data = (bytes(range(256)) * (count // 256 + 1))[:count]
    task = any_client.get_executor("default").submit("cat", Input=data)
    task.wait()
    assert (task.read_output(), task.read_output(), task.OutputBytes) == (data, data, count)


def test_streams_are_merged_in_order_unless_separate_stderr(executor):
    merged, separate = executor.submit("sh", "-c", WRITE_BOTH_STREAMS), executor.submit(
        "sh", "-c", WRITE_BOTH_STREAMS, SeparateStderr=True)
    executor.drain()
    assert (merged.read_output(), merged.read_error_output(), merged.OutputBytes) == (b"1\n2\n3\n", b"", 6)
    assert (separate.read_output(), separate.read_error_output(), separate.OutputBytes) == (
        b"1\n3\n", b"2\n", 6)


def test_output_opened_before_start_receives_data(sandbox, single_pool, blocking_task, latch):
    second_latch = sandbox.create_latch()
    task = single_pool.submit(*second_latch.make_command(before="echo early", after="echo late"))
    with task.OpenOutput() as file:
        def read_content():
            return os.pread(file.fileno(), 100, 0)

        assert read_content() == b""
        latch.release()
        wait_for(read_content, b"early\n")
        second_latch.release()
        task.wait()
        assert read_content() == b"early\nlate\n"


def test_output_opened_while_running_receives_data(executor, latch):
    task = executor.submit(*latch.make_command(before="echo early", after="echo late"))
    latch.wait()
    with task.OpenOutput().to_file("rb") as file:
        latch.release()
        task.wait()
        assert file.read() == b"early\nlate\n"


@pytest.mark.parametrize("count", [10, 100000])
def test_output_descriptor_is_read_only(executor, count):
    task = executor.submit("head", "-c", count, "/dev/zero")
    task.wait()
    with task.OpenOutput() as file, pytest.raises(OSError):
        os.write(file.fileno(), b"x")


def test_output_above_limit_keeps_head_and_tail(executor):
    executor.OutputLimit = 20000
    output = executor.check_output("seq", 1000000)
    assert output.startswith(b"1\n2\n3\n") and output.endswith(b"\n999999\n1000000\n")
    assert len(output) <= 20200
    assert not output.replace(b"\n", b"").isdigit(), "the truncation marker is missing"


def test_running_task_output_is_capped_at_limit(executor, latch):
    executor.OutputLimit = 100000
    task = executor.submit(*latch.make_command(before="yes | head -c 50000000"))
    latch.wait()
    assert len(task.read_output()) <= 100200


def test_purged_output_returns_no_such_task(sandbox, executor):
    task = executor.submit("head", "-c", 100000, "/dev/zero")
    task.wait()
    [file] = (sandbox.state / "executord/output").iterdir()
    file.unlink()
    with expect_error("NoSuchTask", task.id, "deleted"):
        task.read_output()


def test_output_opened_before_restart_receives_data(daemon, single_pool):
    single_pool.Pause()
    task = single_pool.submit("echo", "short")
    with task.OpenOutput().to_file("rb") as file:
        daemon.restart()
        single_pool.Resume()
        task.wait()
        assert file.read() == b"short\n"
