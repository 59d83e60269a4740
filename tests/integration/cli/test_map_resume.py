"""executorctl map: interruption and --resume."""
import gzip
import os
import select
import shlex
import signal
import subprocess

import pytest

from harness import TIMEOUT, is_alive, wait_for, wait_until
from harness.cli import make_number_lines


@pytest.fixture
def spawn_map(sandbox, ctl):
    """spawn_map(text, *arguments) starts a map with the label "l" that reads `text` from a file."""
    def spawn_map(text, *arguments, **options):
        path = sandbox.make_unique_path("input")
        path.write_bytes(os.fsencode(text))
        with open(path) as file:
            return ctl.spawn("map", "--label", "l", *arguments, stdin=file, **options)
    return spawn_map


def wait_for_exit(process, status):
    output, errors = process.communicate(timeout=TIMEOUT)
    assert process.returncode == status, errors
    return os.fsdecode(output or b""), os.fsdecode(errors)


def test_interrupted_map_compresses_each_file_exactly_once(sandbox, ctl, client, latch, spawn_map):
    name_formats = [b"with space %d", b"new\nline %d", b"-dash%d", b"caf\xe9 %d", b"$(x)'\"%d"]
    names = [os.fsdecode(name_formats[number % 5] % number) for number in range(200)]
    missing, done_log = names[7::20], sandbox.root / "done"
    for name in set(names) - set(missing):
        (sandbox.home / name).write_bytes(os.fsencode(name))
    block_flag = sandbox.root / "hold"
    block_flag.touch()
    script = (f"case {{}} in *1[0-9][0-9]) if [ -e {block_flag} ]; then {latch.make_script()}; fi; esac\n"
              f"gzip -- {{}} && printf '%s\\0' {{}} >>{done_log}")

    process = spawn_map("\0".join(names), "-0", "-j", 4, "--shell", script)
    latch.wait(4)
    process.send_signal(signal.SIGINT)
    errors = wait_for_exit(process, 130)[1]
    assert "95 succeeded, 5 failed, 100 cancelled" in errors
    assert not any(map(is_alive, latch.get_pids()))

    block_flag.unlink()
    resume = shlex.split(errors.splitlines()[-1].rpartition(": ")[2])
    assert resume == ["executorctl", "map", "--resume", "l"]
    assert "95 succeeded, 10 failed" in sandbox.run(*resume, status=1).stderr

    for name in missing:
        (sandbox.home / name).write_bytes(os.fsencode(name))
    assert ": 10 succeeded." in sandbox.run(*resume).stderr
    assert "Nothing to run" in sandbox.run(*resume).stderr
    assert sorted(os.fsdecode(done_log.read_bytes()).split("\0")[:-1]) == sorted(names)
    files = {path.name: os.fsdecode(gzip.decompress(path.read_bytes())) for path in sandbox.home.iterdir()}
    assert files == {f"{name}.gz": name for name in names}


def test_halt_cancels_remaining_items(sandbox, ctl, single_pool):
    script = "case {} in 1) [ -e fixed ] || exit 7;; 2) [ -e fixed ] || sleep 600;; esac; echo {}"
    result = ctl("map", "-e", "single", "-l", "l", "--halt", "--shell", script, input=make_number_lines(5),
                 status=7)
    assert result.stdout == "0\n" and "1 succeeded, 1 failed, 3 cancelled" in result.stderr
    (sandbox.home / "fixed").touch()
    assert ctl("map", "--resume", "l").stdout == "1\n2\n3\n4\n"


def test_sigterm_stores_items_beyond_queue_capacity(ctl, single_pool, blocking_task, latch, spawn_map):
    single_pool.QueueCapacity = 2
    process = spawn_map(make_number_lines(30), "-e", "single", "echo")
    single_pool.wait_for(QueueSize=2)
    process.terminate()
    assert "30 cancelled" in wait_for_exit(process, 143)[1]
    latch.release()
    assert ctl("map", "-k", "--resume", "l").stdout == make_number_lines(30)


def test_sigterm_flushes_keep_order_buffer(client, latch, spawn_map):
    process = spawn_map(f"{latch.make_script()}\0echo later", "-0k", "-j", 2, "sh", "-c")
    wait_for(lambda: client.manager.CountTasks({}), {"running": 1, "succeeded": 1})
    process.terminate()
    assert wait_for_exit(process, 143)[0] == "later\n"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_resume_detects_incomplete_input(ctl, number):
    process = ctl.spawn("map", "-k", "--label", "l", "echo", stdin=subprocess.PIPE)
    process.stdin.write(b"a\nb\nhal")
    process.stdin.flush()
    assert process.stdout.read(4) == b"a\nb\n"
    process.send_signal(number)
    output, errors = wait_for_exit(process, 130 if number == signal.SIGINT else -number)
    assert output == "" and (number == signal.SIGKILL or "Only the first 2 items" in errors)

    assert "items may be missing" in ctl("map", "--resume", "l", status=125).stderr
    assert ctl("map", "-k", "--resume", "l", "echo", input="half\nb\na\nb\n").stdout == "half\nb\n"
    ctl("map", "--resume", "l")


def test_resume_waits_for_tasks_of_killed_map(ctl, client, latch, spawn_map):
    process = spawn_map(make_number_lines(3), "-j", 1, *latch.make_command(after='echo "$0"'))
    latch.wait()
    process.kill()
    process = ctl.spawn("map", "--resume", "l", "-j", 3)
    latch.wait(3)
    latch.release(3)
    wait_for_exit(process, 0)
    assert client.manager.CountTasks({}) == {"succeeded": 3}


@pytest.mark.parametrize("order", [[], ["-k"]])
def test_daemon_restarts_neither_lose_nor_repeat_items(ctl, daemon, order):
    process = ctl.spawn("map", *order, "-j", 3, "echo", stdin=subprocess.PIPE)
    for part in range(3):
        process.stdin.write("".join(f"{part * 100 + number}\n" for number in range(100)).encode())
        process.stdin.flush()
        assert select.select([process.stdout], [], [], TIMEOUT)[0]
        daemon.restart()
    lines = wait_for_exit(process, 0)[0].splitlines(keepends=True)
    assert "".join(lines if order else sorted(lines, key=int)) == make_number_lines(300)


def test_crash_during_batch_neither_drops_nor_duplicates_items(ctl, daemon, executor, spawn_map):
    executor.Pause()
    process = spawn_map(make_number_lines(20000), "--detach", "true")
    wait_until(lambda: executor.QueueSize > 0)
    daemon.crash()
    daemon.start()
    wait_for_exit(process, 0)
    assert ctl.json("batches")[0]["Counts"]["queued"] == 20000


# Prints the item, and fails for one that starts with "bad" until the file "fixed" exists.
FAIL_ON_BAD_ITEM = ["-k", "--shell", "echo {}; case {} in bad*) test -e fixed;; esac"]


def test_resume_needs_no_history(sandbox, ctl, executor):
    items = "a\nbad1\na\nbad2\nbad3\nb\n"
    executor.Configure({"HistoryLimit": 3, "CorePoolSize": 1})
    ctl("map", "-l", "l", *FAIL_ON_BAD_ITEM, input=items, status=1)
    wait_for(executor.list_ids, [4, 5, 6])
    (sandbox.home / "fixed").touch()

    assert ctl("map", "-k", "--resume", "l").stdout == "bad1\nbad2\nbad3\n"
    ctl("clean", "--state", "succeeded,failed")
    assert ctl("map", "--resume", "l", *FAIL_ON_BAD_ITEM, input=items + "a\n").stdout == "a\n"
    assert "Nothing to run" in ctl("map", "--resume", "l").stderr


def test_resume_runs_cancelled_and_deleted_items(ctl, single_pool, latch, spawn_map):
    command = ["-k", "-e", "single", *latch.make_command(after='echo "$0"')]
    process = spawn_map(make_number_lines(4), *command)
    latch.release()
    latch.wait(2)
    process.terminate()
    assert wait_for_exit(process, 143)[0] == "0\n"
    assert single_pool.Clean({"States": ["succeeded", "cancelled"]}) == 4
    latch.release(3)
    assert ctl("map", "--resume", "l", *command, input=make_number_lines(4)).stdout == "1\n2\n3\n"


def test_resume_knows_results_that_no_map_has_seen(ctl, executor):
    ctl("map", "--detach", "-l", "l", *FAIL_ON_BAD_ITEM[1:], input="a\nbad\n")
    executor.drain()
    assert executor.Clean({"States": ["succeeded", "failed"]}) == 2
    assert ctl("map", "--resume", "l", *FAIL_ON_BAD_ITEM, input="a\nbad\nc\n", status=1).stdout == "bad\nc\n"


def test_resume_continues_newest_run_of_its_command(ctl):
    ctl("map", "-l", "l", "echo", input="a\n")
    ctl("map", "-l", "l", "echo", input="b\n")
    ctl("map", "-l", "l", "true", input="a\n")
    assert ctl("map", "--resume", "l", "echo", input="a\nb\n").stdout == "a\n"


def test_map_keeps_no_files(sandbox, ctl):
    ctl("map", "-l", "l", "false", input="a\n\0", status=125)
    assert not list(sandbox.state.glob("executord/maps*")) + list(sandbox.state.glob("executord/incomplete"))


@pytest.mark.parametrize("options, first_output, second_output", [
    ([], "1 a\n2 b\n3 c\n", "4 d\n5 e\n"), (["-n", 2], "1 a b\n", "2 c d\n3 e\n"),
])
def test_resume_continues_with_corrected_input(sandbox, ctl, options, first_output, second_output):
    path = sandbox.home / "rows.csv"
    command = *options, "-k", "--csv", "--header", "-a", path, "echo", "{#}", "{}"
    path.write_text("name\na\nb\nc\nd,x\ne\n")
    result = ctl("map", "-l", "l", *command, status=125)
    assert result.stdout == first_output and "Line 5" in result.stderr and "first 3 items" in result.stderr
    path.write_text("name\na\nb\nc\nd\ne\n")
    assert ctl("map", "--resume", "l", *command).stdout == second_output
    ctl("wait", "-l", "l")


def test_resume_matches_reordered_input_across_pages(ctl):
    ctl("map", "-l", "l", "-X", "true", input=make_number_lines(12000))
    items = [*range(6000), "new", *reversed(range(6000, 12000)), 7]
    ctl("map", "--resume", "l", "-X", "true", input="".join(f"{item}\n" for item in items))
    rows = ctl("results", "-l", "l", "--csv").stdout.splitlines()
    assert len(rows) == 1 + 12002 and "new" in rows[-2].split(",")


def test_cancelling_label_stops_endless_input(sandbox, ctl, latch):
    writer = sandbox.spawn("yes", stdout=subprocess.PIPE)
    process = ctl.spawn("map", "-l", "l", *latch.make_command(), stdin=writer.stdout)
    latch.wait()
    ctl("cancel", "-l", "l")
    errors = process.communicate(timeout=TIMEOUT)[1]
    assert process.returncode != 0 and b"Cancelled after" in errors


def test_closed_stdout_cancels_remaining_items(single_pool, latch, spawn_map):
    process = spawn_map(make_number_lines(5), "-e", "single", *latch.make_command(after="echo out"))
    latch.release()
    assert process.stdout.readline() == b"out\n"
    process.stdout.close()
    assert process.wait(TIMEOUT) == 141
    assert single_pool.CountTasks({}) == {"succeeded": 1, "cancelled": 4}


def test_blocked_stdout_does_not_delay_termination(single_pool, latch, spawn_map):
    process = spawn_map(f"seq 1000000\0{latch.make_script()}", "-0", "-e", "single", "sh", "-c")
    process.stdout.read(1)
    pid = latch.wait()
    process.terminate()
    assert process.wait(TIMEOUT) == 143
    assert not is_alive(pid) and b"Some output was not printed" in process.stderr.read()


def test_full_disk_exits_125(spawn_map):
    with open("/dev/full", "w") as full_device:
        assert "No space left" in wait_for_exit(spawn_map("a\n", "echo", stdout=full_device), 125)[1]


def test_clean_retains_results_for_attached_map(executor, latch, spawn_map):
    process = spawn_map("a\n", *latch.make_command(after="echo out"))
    latch.wait()
    process.send_signal(signal.SIGSTOP)
    latch.release()
    executor.drain()
    assert executor.Clean({}) == 0
    process.send_signal(signal.SIGCONT)
    assert wait_for_exit(process, 0)[0] == "out\n"


@pytest.mark.parametrize("policy", ["abort", "block", "discard", "discard-oldest", "caller-runs"])
def test_resume_of_plain_tasks_waits_for_capacity(sandbox, ctl, single_pool, policy):
    for number in range(6):
        ctl("submit", "-e", "single", "-l", "l", "sh", "-c", f"echo {number}; test -e fixed && sleep 0.02")
    ctl("wait", "-l", "l", status=1)
    ctl("set", "single", "QueueCapacity=1", f"RejectionPolicy={policy}")
    assert "6 failed" in ctl("map", "--resume", "l", status=1).stderr
    (sandbox.home / "fixed").touch()
    assert ctl("map", "-k", "--resume", "l").stdout == make_number_lines(6)


def test_resume_of_plain_tasks_obeys_block_timeout(ctl, single_pool, latch):
    single_pool.submit("false", Label="l").wait()
    single_pool.submit(*latch.make_command())
    latch.wait()
    single_pool.QueueCapacity = 0
    assert "had no free capacity" in ctl("map", "--resume", "l", "--block", "50ms", status=75).stderr


def test_resume_runs_the_items_of_a_cancelled_held_map(ctl):
    ctl("map", "--hold", "--detach", "--label", "l", "echo", input="a\nb\n")
    ctl("cancel", "--label", "l")
    assert ctl("map", "-k", "--resume", "l").stdout == "a\nb\n"


def test_resume_runs_the_items_of_an_interrupted_held_map(ctl, client, spawn_map):
    process = spawn_map("a\nb\n", "--hold", "echo")
    wait_for(lambda: client.manager.CountTasks({}), {"waiting": 2})
    process.terminate()
    wait_for_exit(process, 128 + signal.SIGTERM)
    assert ctl("map", "-k", "--resume", "l").stdout == "a\nb\n"


def test_attached_map_says_that_tasks_are_held(ctl, client, spawn_map):
    process = spawn_map("a\n", "--hold", "echo")
    wait_for(lambda: client.manager.CountTasks({}), {"waiting": 1})
    ctl("release", "--label", "l")
    output, errors = wait_for_exit(process, 0)
    assert output == "a\n" and "executorctl release --label l" in errors
