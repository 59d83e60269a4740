"""executorctl map: items, commands and output."""
import json
import os
import subprocess

import pytest

from harness import TIMEOUT, wait_for, wait_until
from harness.cli import make_number_lines

SPECIAL_ITEMS = ["a b", "-n", "$(touch x)", "`touch x`", "'; touch x; '", '"; touch x; "', "*", "", "{}",
                 "\\", os.fsdecode(b"caf\xe9"), "new\nline"]


@pytest.mark.parametrize("transport", ["--user", "--bus"])
def test_each_line_becomes_task_without_requiring_final_newline(ctl, executor, transport):
    result = ctl(transport, "map", "--label", "l", "echo", input="a\n\nb c")
    assert (sorted(result.stdout.splitlines()), result.stderr) == (["a", "b c"], "")
    assert executor.CountTasks({"Label": "l"}) == {"succeeded": 2}


def test_empty_input_succeeds(ctl, executor):
    assert ctl("map", "false", input="").stdout == ""
    assert executor.list_ids() == []


@pytest.mark.parametrize("item, expected", [
    ("a/b.tar.gz", "a/b.tar|b.tar.gz|a|b.tar"), ("b", "b|b|.|b"), ("a.d/b", "a.d/b|b|a.d|b"),
    ("a/.rc", "a/.rc|.rc|a|.rc"), ("/b.c", "/b|b.c|/|b"), ("a//b/", "a//b/|b|a|b"), ("/", "/|/|/|/"),
    ("..", "..|..|.|.."), ("{.}", "{|{.}|.|{"),
])
def test_placeholder_expansion(ctl, item, expected):
    command = ctl.json("map", "--dry-run", "echo", "{.}|{/}|{//}|{/.}", "{x}", input=item)
    assert command == ["echo", expected, "{x}"]


@pytest.mark.parametrize("shell_word", [
    "{}", "'{}'", '"{}"', '"$(printf %s {})"', '"`printf %s {}`"', "''{}\"\"",
    '"$(case a in a) printf %s {};; esac)"', '"$(case a in (b) ;; a) printf %s \'{}\'; esac)"',
    '"$(if :; then case a in a) case b in b) :;; esac esac; fi){}"', '"$(case a in esac){}"',
    r'"`printf %s \"{}\"`"', '"$(: case a in a){}"', '"$(case a in b) : esac;; a) printf %s {};; esac)"',
])
def test_shell_item_is_never_evaluated(sandbox, ctl, shell_word):
    result = ctl("map", "-0", "-k", "--shell", f"printf '<%s>' {shell_word}", input="\0".join(SPECIAL_ITEMS))
    assert result.stdout == "".join(f"<{item}>" for item in SPECIAL_ITEMS)
    assert not (sandbox.home / "x").exists()


@pytest.mark.parametrize("line, item, output", [
    ("echo $(({} * (2 + {})))", "-3", "3"), ('echo "$((1 << {}))"\necho {}', "3", "8\n3"),
    ("# it's a comment\necho {}", "a  b", "a  b"), ("echo a#'{}' ${#1}", "b  c", "a#b  c 4"),
    ("x={}; cat <<END\n$x\nEND", "a  b", "a  b"), ("echo \\;", "a", "; a"),
    ("f() { echo {} $1; }; f x", "a  b", "a  b x"), ("set -- x y; shift; echo {/} {}", "a/b", "b a/b"),
])
def test_shell_placeholder_is_quoted_for_its_context(ctl, line, item, output):
    assert ctl("map", "--shell", line, input=item).stdout == output + "\n"


def test_shell_arithmetic_accepts_only_integers(ctl):
    result = ctl("map", "--shell", "echo $(({}))", input="x=1\n-\n1+1\n", status=2)
    assert (result.stdout, result.stderr.count("Not a whole number.\n")) == ("", 3)


@pytest.mark.parametrize("line", ["", "true;", "true &", "true\n", "true # note", "cat <<END\n{}\nEND", "!"])
def test_shell_line_without_item_position_is_rejected(ctl, line):
    assert "{}" in ctl("map", "--shell", line, input="true\n", status=125).stderr
    assert ctl.json("tasks") == []


def test_exec_failure_is_reported_once(ctl):
    for options in [], ["--json"]:
        errors = ctl("map", *options, "no-such-command", input="a\n", status=127).stderr
        assert errors.count('Cannot run "no-such-command"') == 1


def test_dry_run_prints_bash_commands_without_daemon(sandbox):
    lines = sandbox.run("executorctl", "map", "-0", "--dry-run", "printf", "<%s>",
                        input="\0".join(SPECIAL_ITEMS))
    assert sandbox.run("bash", input=lines.stdout).stdout == "".join(f"<{item}>" for item in SPECIAL_ITEMS)
    assert list(sandbox.state.iterdir()) == []


def test_results_stream_in_completion_order(ctl, latch):
    process = ctl.spawn("map", "-j", 2, "sh", "-c", stdin=subprocess.PIPE)
    process.stdin.write(latch.make_script(after="echo slow").replace("\n", ";").encode() + b"\necho fast\n")
    process.stdin.flush()
    assert process.stdout.readline() == b"fast\n"
    latch.release()
    assert process.communicate(timeout=TIMEOUT) == (b"slow\n", b"")


def test_keep_order_buffers_later_results(ctl, client, latch):
    items = [latch.make_script(after="echo first"), *(f"echo {number}" for number in range(300))]
    process = ctl.spawn("map", "-0k", "-j", 3, "sh", "-c", stdin=subprocess.PIPE)
    process.stdin.write("\0".join(items).encode() + b"\0")
    process.stdin.flush()
    wait_for(lambda: client.manager.CountTasks({}), {"running": 1, "succeeded": 300})
    latch.release()
    assert process.communicate(timeout=TIMEOUT)[0].decode() == "first\n" + make_number_lines(300)


def test_large_outputs_and_streams_do_not_interleave(ctl):
    script = "yes {} | head -n 100000; yes E{} | head -n 3000 >&2"
    result = ctl("map", "-j", 4, "--shell", script, input="a\nb\nc\nd")
    order = result.stdout[::200000]
    assert sorted(order) == list("abcd")
    assert result.stdout == "".join(f"{item}\n" * 100000 for item in order)
    assert result.stderr == "".join(f"E{item}\n" * 3000 for item in order)


def test_tag_prefixes_lines_with_item(ctl):
    result = ctl("map", "-k", "--tag", "--shell", "printf '1\\n2'; echo e >&2; : {.}", input="a.x\n\x1b.y\n")
    assert result.stdout == "a.x\t1\na.x\t2\n\\x1b.y\t1\n\\x1b.y\t2\n"
    assert result.stderr == "a.x\te\n\\x1b.y\te\n"


def test_json_prints_one_line_per_task(ctl):
    result = ctl("map", "--json", "-k", "sh", "-c", input="seq 2000\necho e >&2; exit 3\n", status=3)
    first, second = map(json.loads, result.stdout.splitlines())
    assert (first["Code"], first["Output"].split()[-1]) == (0, "2000")
    assert (second["State"], second["Output"], second["ErrorOutput"]) == ("failed", "", "e\n")


def test_failure_summary_includes_resume_command(ctl):
    errors = ctl("map", "--label", "my job", "sh", "-c", input="true\nexit 3\n", status=3).stderr
    assert "Task 2 failed (exit status 3): sh -c 'exit 3'" in errors
    assert "1 succeeded, 1 failed" in errors and "executorctl map --resume 'my job'" in errors


def test_detach_prints_label(ctl, executor, latch):
    label = ctl("map", "--detach", *latch.make_command(), input="1\n2\n").stdout.strip()
    assert len(executor.list_ids(Label=label, States=["queued", "running"])) == 2
    latch.release(2)
    ctl("wait", "--label", label)


def test_jobs_option_creates_ephemeral_executor(ctl, client, latch):
    stored = ctl.json("map", "--detach", "-j", 5, *latch.make_command(), input=make_number_lines(7))
    latch.wait(5)
    client.get_executor(stored["Executor"]).wait_for(ActiveCount=5, QueueSize=2)
    latch.release(7)
    wait_for(lambda: [name for name, _ in client.manager.ListExecutors()], ["default"])
    ctl("wait", "--label", stored["Label"])


@pytest.mark.parametrize("value, get_expected", [
    ("3", lambda cpus: 3), ("0", lambda cpus: 10000), ("+2", lambda cpus: cpus + 2),
    ("-1", lambda cpus: max(cpus - 1, 1)), ("-99999", lambda cpus: 1), ("50%", lambda cpus: (cpus + 1) // 2),
    ("0.01%", lambda cpus: 1), ("300%", lambda cpus: 3 * cpus), ("99999999%", lambda cpus: 10000),
])
def test_jobs_option_is_relative_to_cpus(ctl, client, executor, latch, value, get_expected):
    stored = ctl.json("map", "--detach", "-j", value, *latch.make_command(), input="a\n")
    assert client.get_executor(stored["Executor"]).MaximumPoolSize == get_expected(executor.CorePoolSize)


def test_zero_jobs_runs_all_items_at_once(ctl, latch):
    process = ctl.spawn("map", "-j", 0, *latch.make_command(), ":::", *range(40))
    latch.wait(40)
    latch.release(40)
    assert process.wait(TIMEOUT) == 0


def test_automatic_chunks_keep_order_and_tags(ctl):
    items = make_number_lines(3000)
    assert ctl("map", "-k", "-X", "printf", "%s\\n", input=items).stdout == items
    result = ctl("map", "-k", "-X", "--tag", "echo", input=items)
    lines = [line.split("\t") for line in result.stdout.splitlines()]
    assert len(lines) < 300 and all(tag == output for tag, output in lines)
    assert " ".join(output for _, output in lines).split() == items.split()


def test_first_item_of_endless_input_runs(sandbox, ctl):
    writer = sandbox.spawn("yes", stdout=subprocess.PIPE)
    process = ctl.spawn("map", "echo", stdin=writer.stdout)
    assert process.stdout.readline() == b"y\n"
    process.stdout.close()
    assert process.wait(TIMEOUT) == 141


def test_reused_label_excludes_unrelated_tasks(ctl, executor, latch):
    ctl("map", "--label", "l", "false", input="old\n", status=1)
    other = executor.submit(*latch.make_command(), Label="l")
    assert ctl("map", "-k", "--label", "l", "echo", input="new\n").stdout == "new\n"
    ctl("map", "--halt", "--label", "l", "false", input="new\n", status=1)
    assert other.State == "running"


def test_history_limit_retains_unread_results(ctl, executor, latch):
    executor.Configure({"HistoryLimit": 1, "CorePoolSize": 2})
    process = ctl.spawn("map", "-0k", "sh", "-c", stdin=subprocess.PIPE)
    process.stdin.write(f"{latch.make_script()}\0echo a\0echo b\0".encode())
    process.stdin.flush()
    wait_for(lambda: executor.CountTasks({}), {"running": 1, "succeeded": 2})
    unrelated_task = executor.submit("true")
    executor.submit("true")
    wait_until(lambda: unrelated_task.id not in executor.list_ids(), "the history to be trimmed")
    latch.release()
    assert process.communicate(timeout=TIMEOUT) == (b"a\nb\n", b"")


@pytest.mark.parametrize("policy", ["abort", "caller-runs", "discard", "discard-oldest", "block"])
@pytest.mark.parametrize("capacity", [0, 3])
def test_bounded_queue_drops_no_item(ctl, client, policy, capacity):
    pool = client.create_executor("small", CorePoolSize=2, QueueCapacity=capacity, RejectionPolicy=policy)
    assert ctl("map", "-e", "small", "-k", "echo",
               input=make_number_lines(40)).stdout == make_number_lines(40)
    assert pool.CountTasks({}) == {"succeeded": 40}


@pytest.mark.parametrize("order", [[], ["-k"]])
def test_discarded_item_is_resubmitted(ctl, single_pool, blocking_task, latch, order):
    single_pool.Configure({"QueueCapacity": 1, "RejectionPolicy": "discard-oldest"})
    process = ctl.spawn("map", *order, "-e", "single", "echo", stdin=subprocess.PIPE)
    process.stdin.write(b"item\n")
    process.stdin.flush()
    single_pool.wait_for(QueueSize=1)
    single_pool.submit("true")
    latch.release()
    assert process.communicate(timeout=TIMEOUT) == (b"item\n", b"")


def test_block_timeout_exits_75(ctl, single_pool, blocking_task):
    single_pool.QueueCapacity = 0
    assert "no free capacity" in ctl("map", "-e", "single", "--block", "1ms", "true", input="a\n",
                                     status=75).stderr


@pytest.mark.parametrize("text, expected_error", [("a\nb\0c\nd\n", "use -0"), ("a\n" + "x" * 2**20, "1 MiB")],
                         ids=["nul", "long"])
def test_invalid_item_is_reported_after_valid_items_run(ctl, text, expected_error):
    result = ctl("map", "echo", input=text, status=125)
    assert result.stdout == "a\n" and "Line 2" in result.stderr and expected_error in result.stderr


@pytest.mark.parametrize("arguments, expected_error", [
    ([], "Give a command"), (["-j", "2x", "true"], "from 1"), (["-j", 1, "-e", "x", "true"], "leave out -e"),
    (["--label", "", "true"], "empty"), (["--detach", "--halt", "true"], "--halt"),
    (["-e", "no", "true"], "'no'"),
    (["--resume", "no"], "No task has the label"), (["--unique", "k", "true"], "Unknown option"),
])
def test_usage_errors_name_their_cause(ctl, arguments, expected_error):
    assert expected_error in ctl("map", *arguments, input="a\n", status=125).stderr


def test_shut_down_executor_rejects_map(ctl, executor):
    executor.Shutdown()
    assert "shut down" in ctl("map", "true", input="a\n", status=125).stderr


@pytest.mark.parametrize("options", ["", "-j 1"])
def test_maps_nest_to_any_depth(sandbox, ctl, client, executor, options):
    executor.CorePoolSize = 1
    (sandbox.home / "descend").write_text(f"""case $1 in
        0) echo bottom ;;
        3) echo 2 | executorctl map {options} sh descend ;;
        *) echo $(($1 - 1)) | executorctl map sh descend ;;
    esac""")
    assert ctl("map", "sh", "descend", input="3\n").stdout == "bottom\n"
    wait_for(lambda: [name for name, _ in client.manager.ListExecutors()], ["default"])


def test_nested_map_does_not_deadlock_on_parent_slot(ctl, client, executor):
    executor.Configure({"CorePoolSize": 1, "Launcher": ["env", "WORD=launched"]})
    inner = "echo {} | env -u WORD executorctl map sh -c 'echo $WORD $0'"
    assert ctl("map", "-k", "--shell", inner, input="a\nb\n").stdout == "launched a\nlaunched b\n"
    wait_for(lambda: [name for name, _ in client.manager.ListExecutors()], ["default"])
