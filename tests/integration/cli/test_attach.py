"""executorctl attach."""
import json
import signal
import subprocess

from harness import TIMEOUT, is_alive, wait_for
from harness.cli import make_number_lines
from harness.terminal import Terminal


def test_attach_prints_earlier_and_later_output(ctl, single_pool, latch):
    ctl("map", "--detach", "-e", "single", "-l", "l", *latch.make_command(after="echo $0"), ":::", "a", "b")
    latch.release()
    latch.wait(2)
    process = ctl.spawn("attach", "--tag", "l")
    assert process.stdout.readline() == b"a\ta\n"
    latch.release()
    assert (process.stdout.read(), process.wait(TIMEOUT)) == (b"b\tb\n", 0)


def test_keep_order_covers_plain_tasks_and_every_part(ctl, executor):
    executor.submit("echo", "plain", Label="l").wait()
    for start in 0, 50:
        ctl("map", "--detach", "-l", "l", "echo", input=make_number_lines(50, start))
    assert ctl("attach", "-k", "l").stdout == "plain\n" + make_number_lines(100)


def test_exit_status_is_that_of_batch(sandbox, ctl):
    ctl("map", "--detach", "-l", "l", "sh", "-c", ":::", "true", "test -e fixed || exit 7")
    errors = ctl("attach", "l", status=7).stderr
    assert "1 succeeded, 1 failed" in errors and "map --resume l" in errors
    (sandbox.home / "fixed").touch()
    ctl("retry", "-l", "l")
    ctl("attach", "l")


def test_json_prints_one_line_per_task(ctl):
    ctl("map", "--detach", "-l", "l", "echo", ":::", "a", "b")
    lines = ctl("attach", "--json", "-k", "l").stdout.splitlines()
    assert [json.loads(line)["Output"] for line in lines] == ["a\n", "b\n"]


def test_executor_option_is_rejected(ctl):
    assert "-e" in ctl("attach", "-e", "default", "l", status=125).stderr


def test_unknown_label_is_error(ctl):
    assert "'nothing'" in ctl("attach", "nothing", status=125).stderr


def test_deleted_output_is_reported(ctl):
    ctl("map", "-l", "l", "echo", ":::", "a", "b")
    ctl("clean", "--state", "succeeded")
    assert "no longer has the output of 2 tasks" in ctl("attach", "l", status=125).stderr


def test_attach_waits_for_input_and_reports_its_abandonment(ctl, executor):
    writer = ctl.spawn("map", "-l", "l", "echo", stdin=subprocess.PIPE)
    writer.stdin.write(b"a\n")
    writer.stdin.flush()
    assert writer.stdout.readline() == b"a\n"
    process = ctl.spawn("attach", "l")
    assert process.stdout.readline() == b"a\n"
    writer.stdin.write(b"b\n")
    writer.stdin.flush()
    assert process.stdout.readline() == b"b\n"
    writer.kill()
    assert process.wait(TIMEOUT) == 125 and b"items may be missing" in process.stderr.read()


def test_signal_and_closed_output_only_detach(ctl, single_pool, latch):
    ctl("map", "--detach", "-e", "single", "-l", "l", *latch.make_command(before="echo out"), ":::", "a", "b")
    for status in 143, 141:
        process = ctl.spawn("attach", "--line-buffer", "l")
        assert process.stdout.readline() == b"out\n"
        if status == 143:
            process.send_signal(signal.SIGTERM)
        else:
            process.stdout.close()
        assert process.wait(TIMEOUT) == status
    wait_for(lambda: single_pool.CountTasks({}), {"running": 1, "queued": 1})


def test_terminal_shows_progress_and_ctrl_c_detaches(sandbox, ctl, single_pool, latch):
    ctl("map", "--detach", "-e", "single", "-l", "l", *latch.make_command(), ":::", 1, 2, 3, 4)
    latch.release()
    terminal = Terminal(sandbox, "sh", "-c", 'trap : INT; executorctl attach l; echo "status $?"; sleep 600')
    terminal.wait_for_text("1/4")
    latch.release()
    terminal.wait_for_text("2/4")
    pid = latch.wait(3)
    terminal.send_keys("C-c")
    assert "The batch continues" in terminal.wait_for_text("status 130")
    assert is_alive(pid)
    latch.release(2)
    ctl("wait", "-l", "l")
