"""Ctrl-Z on executorctl map."""
import os
import shlex
import signal

import pytest

from harness import TIMEOUT, wait_for, wait_until
from harness.processes import read_stat_fields
from harness.terminal import Terminal


def is_stopped(pid):
    return read_stat_fields(pid)[0] == b"T"


@pytest.fixture
def stopped_map(ctl, single_pool, latch):
    """A stopped map of three items in `single_pool`, of which one has started."""
    command = latch.make_command(after="echo $0")
    process = ctl.spawn("map", "-l", "l", "-k", "-e", "single", *command, ":::", 1, 2, 3,
                        preexec_fn=os.setpgrp)
    pid = latch.wait()
    process.send_signal(signal.SIGTSTP)
    wait_until(lambda: is_stopped(process.pid) and is_stopped(pid))
    return process


def test_ctrl_z_stops_tasks_until_fg(sandbox, daemon, latch):
    terminal = Terminal(sandbox, "env", "PS1=ready>", "bash", "--norc", "-i", columns=200)
    terminal.wait_for_text("ready>")
    script = sandbox.home / "task"
    script.write_text(latch.make_script(after="echo out $1"))
    terminal.send_keys(f"executorctl map -k -j 2 sh {shlex.quote(str(script))} ::: a b c", "Enter")
    latch.wait(2)
    terminal.send_keys("C-z")
    terminal.wait_for_text("Stopped")
    wait_until(lambda: all(map(is_stopped, latch.get_pids())))
    latch.release(3)
    terminal.send_keys('fg; echo "status $?"', "Enter")
    assert "out a\nout b\nout c\n" in terminal.wait_for_text("status 0")


def test_other_tasks_use_free_slots_but_items_do_not(single_pool, latch, stopped_map):
    single_pool.CorePoolSize = 2
    assert single_pool.submit("true").wait() == ("succeeded", 0)
    assert len(latch.get_pids()) == 1
    latch.release(3)
    stopped_map.send_signal(signal.SIGCONT)
    assert stopped_map.communicate(timeout=TIMEOUT) == (b"1\n2\n3\n", b"")


@pytest.mark.parametrize("crashes_daemon", [False, True])
def test_tasks_continue_after_stopped_map_is_killed(ctl, daemon, latch, stopped_map, crashes_daemon):
    if crashes_daemon:
        daemon.crash()
        daemon.start()
    stopped_map.kill()
    latch.release(3)
    assert ctl("attach", "-k", "l").stdout == "1\n2\n3\n"


def test_stopped_map_can_be_cancelled(ctl, single_pool, stopped_map):
    ctl("cancel", "-l", "l")
    wait_for(lambda: single_pool.CountTasks({}), {"cancelled": 3})
    stopped_map.send_signal(signal.SIGCONT)
    assert stopped_map.wait(TIMEOUT) != 0


def test_held_task_stays_held(ctl, single_pool, latch, stopped_map):
    ctl("hold", 3)
    latch.release(3)
    stopped_map.send_signal(signal.SIGCONT)
    wait_for(lambda: single_pool.CountTasks({}), {"succeeded": 2, "waiting": 1})
    ctl("release", 3)
    assert stopped_map.wait(TIMEOUT) == 0
