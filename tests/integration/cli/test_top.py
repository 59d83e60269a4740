"""executorctl top, and the progress line of map, on a real terminal."""
import re
import shlex

from harness.terminal import Terminal

PRINT_STATUS_AND_MODE = '; echo "status $?"; stty -a | grep -o -- "-*icanon"; sleep 600'


def test_top_prints_once_to_pipe(ctl, single_pool, blocking_task):
    single_pool.submit("true")
    output = ctl("top").stdout
    assert output.startswith("1 running, 1 queued, 0 waiting (2 executors)\n") and "\x1b" not in output
    assert re.search(r"^single +RUNNING +1/1 +0 +0.0 +1 ", output, re.M)
    assert re.search(r"^ +1 +single +running .* sh -c ", output, re.M)
    assert "default" not in ctl("top", "single").stdout
    state = ctl.json("top", "-e", "single")
    assert ([e["QueueSize"] for e in state["Executors"]], [t["Id"] for t in state["Running"]]) == ([1], [1])


def test_top_refreshes_reconnects_and_restores_terminal(sandbox, daemon, single_pool, blocking_task):
    terminal = Terminal(sandbox, "sh", "-c", "executorctl top -i 50ms" + PRINT_STATUS_AND_MODE)
    terminal.wait_for_text("1 running, 0 queued")
    single_pool.submit_many([["true"]] * 5)
    assert "▁█" in terminal.wait_for_text("1 running, 5 queued")
    daemon.stop_for_restart()
    terminal.wait_for_text("not running")
    daemon.start()
    terminal.wait_for_text("1 running, 5 queued")
    terminal.send_keys("q")
    assert terminal.wait_for_text("icanon").split() == ["status", "0", "icanon"]


def test_top_prefers_active_executors_on_small_terminal(sandbox, client, latch):
    for number in range(20):
        client.create_executor(f"idle{number}")
    busy = client.create_executor("work", CorePoolSize=12)
    busy.submit_many([latch.make_command()] * 12, Label="\x1b[2J")
    latch.wait(12)
    terminal = Terminal(sandbox, "executorctl", "top", "-i", "50ms", columns=70, rows=12)
    screen = terminal.wait_for_text("q quits")
    assert screen.startswith("12 running, 0 queued, 0 waiting (2 of 22 executors)")
    assert "12/12" in screen and "0/12" in screen and "\\x1b[2J" in screen


def test_map_shows_progress_until_control_c(sandbox, daemon, latch):
    command = shlex.join(["executorctl", "map", "-j", "1", "-l", "l",
                          *latch.make_command(after="echo out $0")])
    terminal = Terminal(sandbox, "sh", "-c", f"trap : INT; seq 4 | {command}" + PRINT_STATUS_AND_MODE)
    latch.release(2)
    screen = terminal.wait_for_text("2/4")
    assert re.fullmatch(r"out 1\nout 2\n█{13}░{13} 2/4  [\d.]+/\w+  .+ left  l\n+", screen)
    terminal.send_keys("C-c")
    screen = terminal.wait_for_text("status 130")
    assert "2 succeeded, 2 cancelled" in screen and "map --resume l" in screen and "█" not in screen
