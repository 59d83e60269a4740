"""executorctl map --line-buffer."""
import pytest

from harness import TIMEOUT


@pytest.mark.parametrize("tag, prefix", [([], b""), (["--tag"], b"a\t")])
def test_complete_lines_are_printed_while_task_runs(ctl, latch, tag, prefix):
    command = latch.make_command(before="printf 'one\\ntw'; echo error >&2", after="printf 'o\\nthree\\n'")
    process = ctl.spawn("map", "--line-buffer", *tag, *command, ":::", "a")
    assert process.stdout.readline() == prefix + b"one\n"
    assert process.stderr.readline() == prefix + b"error\n"
    latch.release()
    assert process.stdout.read() == prefix + b"two\n" + prefix + b"three\n"
    assert (process.stderr.read(), process.wait(TIMEOUT)) == (b"", 0)


def test_task_that_starts_without_result_is_followed(ctl, single_pool, blocking_task, latch):
    process = ctl.spawn("map", "--lb", "-e", "single", *latch.make_command(before="echo started"), ":::", "a")
    single_pool.wait_for(QueueSize=1)
    latch.release()
    assert process.stdout.readline() == b"started\n"


def test_lines_never_mix(ctl):
    script = "for i in 1 2 3 4 5; do yes {}{}{} | head -n 20000; sleep 0.01; done"
    lines = ctl("map", "--lb", "--tag", "-j", 4, "--shell", script, ":::", *"abcdef").stdout.splitlines()
    assert sorted(lines) == [f"{item}\t{item * 3}" for item in "abcdef" for _ in range(100000)]


def test_keep_order_follows_only_next_task(ctl, latch):
    command = latch.make_command(before='echo "start $0"', after='echo "end $0"')
    process = ctl.spawn("map", "--lb", "-k", "-j", 3, *command, ":::", 1, 2, 3)
    latch.wait(3)
    assert process.stdout.readline() == b"start 1\n"
    latch.release(3)
    assert process.stdout.read() == b"end 1\nstart 2\nend 2\nstart 3\nend 3\n"


def test_each_attempt_is_printed_from_its_start(ctl, latch):
    first_attempt = latch.make_script("echo first", "false")
    script = f"if [ -e tried ]; then echo second attempt; else touch tried; {first_attempt}; fi"
    process = ctl.spawn("map", "--lb", "--retries", 1, "sh", "-c", script, ":::", "a")
    assert process.stdout.readline() == b"first\n"
    latch.release()
    assert (process.stdout.read(), process.wait(TIMEOUT)) == (b"second attempt\n", 0)


def test_daemon_restart_repeats_no_line(ctl, daemon, latch):
    process = ctl.spawn("map", "--lb", *latch.make_command(before="echo one", after="echo two"), ":::", "a")
    assert process.stdout.readline() == b"one\n"
    daemon.restart()
    latch.release()
    assert (process.stdout.read(), process.wait(TIMEOUT)) == (b"two\n", 0)


@pytest.mark.parametrize("option", ["--json", "--detach"])
def test_conflicting_option_is_rejected(ctl, option):
    assert "--line-buffer" in ctl("map", "--lb", option, "true", input="a\n", status=125).stderr
