"""executorctl logs -n."""
import subprocess

import pytest

from harness import TIMEOUT, wait_until


@pytest.mark.parametrize("script", ["true", "echo", r"printf 'a\n\nb'", "seq 5", "seq 100000",
                                    r"seq 3; head -c 200000 /dev/zero | tr '\0' x"])
def test_logs_lines_matches_tail(ctl, script):
    ctl("submit", "--shell", script)
    ctl("wait")
    for line_count in (0, 1, 2, 20000, 200000):
        expected = subprocess.check_output(f"({script}) | tail -n {line_count}", shell=True, text=True)
        assert ctl("logs", "-n", line_count, 1).stdout == expected


def test_logs_lines_then_follows(ctl, latch):
    ctl("submit", *latch.make_command("seq 9", "seq 3"))
    wait_until(lambda: ctl("logs", "-n", 2, 1).stdout == "8\n9\n", "the output of the running task")
    logs = ctl.spawn("logs", "-f", "-n", 1, 1, bufsize=0)
    assert logs.stdout.readline() == b"9\n"
    latch.release(1)
    assert logs.communicate(timeout=TIMEOUT) == (b"1\n2\n3\n", b"")
