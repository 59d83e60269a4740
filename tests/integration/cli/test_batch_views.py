"""executorctl's views of a batch, and the task verbs with --label. Batches are created over the bus."""
import csv
import io
import json
import os
import re

import pytest

from harness import TIMEOUT, wait_for, wait_until
from harness.batches import Batch, make_keys
from harness.cli import wait_for_pending_calls
from harness.terminal import Terminal

OUTCOME_COLUMNS = ["Id", "State", "Code", "Cause", "StartTimeUSec", "FinishTimeUSec", "RunTimeUSec",
                   "CPUUsageUSec", "MemoryPeak"]
RUN_ITEM = ["sh", "-c", "{1}"]


def create_part(executor, template, items, columns=(), is_complete=True, **options):
    """Adds a part to the batch `l`, and returns its id. An item is one value or a list of fields."""
    fields = [[*map(os.fsencode, item if isinstance(item, list) else [str(item)])] for item in items]
    keys = make_keys({"InputComplete": is_complete, "Columns": [*map(os.fsencode, columns)]})
    return executor.CreatePart([*map(os.fsencode, template)], {"Label": "l", **options}, fields, keys)


def read_csv(ctl, *arguments):
    output = ctl.spawn("results", "-l", "l", "--csv", *arguments).communicate(timeout=TIMEOUT)[0]
    assert output.endswith(b"\r\n")
    return list(csv.reader(io.StringIO(os.fsdecode(output), newline=""), strict=True))


def capture_screen(sandbox, arguments, columns):
    terminal = Terminal(sandbox, "sh", "-c", f"executorctl {arguments}; echo END; sleep 600", columns=columns,
                        rows=40)
    return terminal.wait_for_text("END").partition("END")[0]


@pytest.fixture
def bounded_pool(client):
    """An executor that has at most three unfinished tasks, so that further items have none."""
    return client.create_executor("bounded", CorePoolSize=1, MaximumPoolSize=1, QueueCapacity=2)


@pytest.fixture
def blocked_batch(client, bounded_pool, latch):
    """The batch `l`, with one item running, two tasks queued and seven items without a task."""
    create_part(bounded_pool, [*latch.make_command(after="echo out $0"), "{}"], range(10))
    latch.wait()
    wait_for(lambda: [task["State"] for task in bounded_pool.ListTasks({})], ["running", "queued", "queued"])
    return Batch(client, "l")


@pytest.fixture
def deleted_batch(ctl, client, executor):
    """The finished batch `l`, with one failure, whose tasks the history has deleted."""
    executor.HistoryLimit = 0
    create_part(executor, RUN_ITEM, ["true", "test -e fixed || exit 7", "true"],
                WorkingDirectory=str(ctl.sandbox.home))
    Batch(client, "l").wait()
    ctl("clean", "--state", "succeeded,failed")
    wait_for(executor.list_ids, [])


@pytest.mark.parametrize("verb", ["status", "results", "wait", "hold", "release"])
def test_unknown_label_is_an_error(ctl, verb):
    assert "'mistyped'" in ctl(verb, "-l", "mistyped", status=125).stderr


@pytest.mark.parametrize("arguments", [["results"], ["results", "-l", "l", "--csv", "--json"],
                                       ["results", "-l", "l", "-e", "default"], ["status", "-l", "l", "1"],
                                       ["status", "-l", ""], ["batches", "-e", "mistyped"]])
def test_invalid_arguments_are_refused(ctl, executor, arguments):
    executor.submit("true", Label="l")
    assert ctl(*arguments, status=125).stdout == ""


def test_batches_lists_progress(ctl, executor, blocked_batch, latch):
    executor.submit("false", Label="plain").wait()
    latch.release(4)
    latch.wait(5)
    wait_for(lambda: blocked_batch.Counts["succeeded"], 4)
    output = ctl("batches").stdout
    assert re.search(r"^l +bounded +running +40% +4/10 +1 .*\d/(s|min)", output, re.M)
    assert re.search(r"^plain +default +failed +100% +1/1 +1 ", output, re.M)
    batch, = ctl.json("batches", "--unfinished")
    assert (batch["Label"], batch["Total"], batch["InputComplete"]) == ("l", 10, True)
    assert batch["EstimatedRemainingUSec"] > 0 and batch["Parts"][0]["Template"][-1] == "{}"
    assert [batch["Label"] for batch in ctl.json("batches", "-e", "default")] == ["plain"]
    assert ctl("--complete", "results", "-l", "").stdout.split() == ["plain", "l"]


@pytest.mark.parametrize("columns", [40, 60, 160])
def test_top_fits_batches_to_terminal(sandbox, executor, blocked_batch, columns):
    executor.submit("true", Label="finished").wait()
    screen = Terminal(sandbox, "executorctl", "top", columns=columns, rows=14).wait_for_text("q quits")
    assert re.search(r"^l .*░{10,30} +0% +0/10\b", screen, re.M) and "finished" not in screen
    assert screen.startswith("1 running") and re.search(r"^ *1 +bounded +running", screen, re.M)


def test_status_groups_failures_by_cause(ctl, client, executor):
    create_part(executor, RUN_ITEM, ["true", *(f"exit 2 #{n}" for n in range(5)), "exit 137", "kill -9 $$"])
    create_part(executor, ["sleep", "{}"], [600], TimeoutUSec=1000)
    create_part(executor, ["/missing", "{}"], ["\x1b[2J"])
    Batch(client, "l").wait()
    groups = {group["Description"]: group for group in ctl.json("status", "-l", "l")["Failures"]}
    assert {description: group["Count"] for description, group in groups.items()} == {
        "exit status 2": 5, "exit status 137": 1, "signal SIGKILL": 1, "timed out": 1,
        "not started (command not found)": 1}
    assert groups["exit status 2"]["Items"] == [{"Id": n + 2, "Fields": [f"exit 2 #{n}"]} for n in range(3)]

    output = ctl("status", "-l", "l").stdout
    assert re.search(r"^ +5 +exit status 2 +2 +'exit 2 #0'$", output, re.M) and "\x1b" not in output
    assert "10 of 10" in output and "Input: complete" in output and "executorctl map --resume l" in output
    assert ctl(*re.search(r"`executorctl (logs .*)`", output)[1].split()).stdout.count("==>") == 9


def test_status_shows_command_without_template_flags(ctl, executor):
    create_part(executor, ["echo", "out/{!p}.{1/.!p}", r"${\1}", "{a!b}"], ["a"])
    assert "Command: echo 'out/{}.{1/.}' '${1}' '{a!b}'\n" in ctl("status", "-l", "l").stdout


@pytest.mark.parametrize("arguments, expected", [
    (["--shell", """echo {} "a {/.}" '{#}' $(({}+{%})) >{a}.x"""],
     """echo {} "a {/.}" '{#}' $(({}+{%})) >{a}.x  (in /bin/sh)"""),
    (["-n", 2, "--shell", "echo {#} {} | cat"], "echo {#} {} | cat  (in /bin/sh)"),
    (["echo", "{%}", "{a}"], "exec echo '{%}' '{a}'  (in /bin/sh)"),
    (["echo", "x/{a.}", "{1}"], "echo 'x/{a.}' '{a}'"),
    (["sh", "-c", "echo $1", "sh"], "sh -c 'echo $1' sh '{}'"),
])
def test_status_shows_command_as_typed(ctl, arguments, expected):
    ctl("map", "-l", "l", "--csv", "--header", *arguments, input="a\n1\n", env={"SHELL": "/bin/sh"})
    assert f"Command: {expected}\n" in ctl("status", "-l", "l").stdout


@pytest.mark.parametrize("verb", ["results", "retry"])
def test_incomplete_input_is_reported(ctl, verb):
    result = ctl("map", "-l", "l", "--csv", "--header", "true", input="a,b\n1,2\n3\n", status=125)
    assert "Only the first item of the input was stored." in result.stderr
    wait_until(lambda: "The input of 'l' is incomplete" in ctl(verb, "-l", "l").stderr)


def test_results_joins_fields_to_outcomes(ctl, client, executor):
    create_part(executor, ["sh", "-c", "exit {2}"], [["a", "0"], ["b", "3"]], columns=["name", "status"])
    Batch(client, "l").wait()
    heading, *rows = read_csv(ctl)
    assert heading == ["name", "status", *OUTCOME_COLUMNS]
    assert [row[:5] for row in rows] == [["a", "0", "1", "succeeded", "0"], ["b", "3", "2", "failed", "3"]]
    row, = ctl.json("results", "-l", "l", "--state", "failed")
    task = ctl.json("status", 2)
    assert row == {"name": "b", "status": "3", "RunTimeUSec": task["FinishTimeUSec"] - task["StartTimeUSec"],
                   **{name: task[name] for name in OUTCOME_COLUMNS if name != "RunTimeUSec"}}
    assert rows[1] == [str(row[name]) for name in heading]
    assert re.search(r"^b +3 +2 +failed +3 +\S+s +\S+s +\S+[KM]$", ctl("results", "-l", "l").stdout, re.M)


def test_results_loses_no_column(sandbox, ctl, executor):
    executor.Pause()
    executor.submit("echo", "a b", Label="l")
    create_part(executor, ["true"], [["1", "2", "3", "4"]], columns=["x", "State", "x", ""])
    create_part(executor, ["true"], [["5", "6"]], columns=["y", "x"])
    create_part(executor, ["true"], [["7"], list("abcdefghijkl")])
    expected = [{"Command": "echo 'a b'"}, {"x": "1", "State_2": "2", "x_3": "3", "Field4": "4"},
                {"y": "5", "x": "6"}, {"Field1": "7"},
                {f"Field{number}": field for number, field in enumerate("abcdefghijkl", 1)}]
    heading, *rows = read_csv(ctl)
    for objects in ctl.json("results", "-l", "l"), [dict(zip(heading, row, strict=True)) for row in rows]:
        assert [{name: value for name, value in row.items() if value and name not in OUTCOME_COLUMNS}
                for row in objects] == expected
    assert "Field12=l" in ctl("results", "-l", "l").stdout
    assert capture_screen(sandbox, "results -l l", 80).count("queued") == 5


def test_results_keeps_text_as_text(sandbox, ctl, executor):
    formulas = ["=1+1", "+1", "-1+1", "-", "@SUM(A1)", "\t=1", "\r=1", " =1", "'=1", "-1e", "-inf"]
    texts = ["-5", "-2.5e-3", "a=b", 'a "b", c', "a\r\nb", " a ", "", "'a", "\x1b[2J", "\udce9"]
    executor.Pause()
    create_part(executor, ["true"], formulas + texts, columns=["=name"])
    assert [row[0] for row in read_csv(ctl)] == ["'=name", *("'" + text for text in formulas), *texts]
    assert [row["=name"] for row in ctl.json("results", "-l", "l")] == [*formulas, *texts[:-1], [0xe9]]
    for option in "--csv", "":
        screen = capture_screen(sandbox, f"results -l l {option}", 200)
        assert all(text in screen for text in ("=name", r"\x1b[2J", r"\xe9", r"a\r\nb"))


def test_results_streams_in_input_order(ctl, client, executor, select_size):
    count, page_size = select_size(2500, 1000000), select_size(2500, 10000)
    part = create_part(executor, ["true"], [], is_complete=False)
    for first in range(0, count, page_size):
        Batch(client, "l").append(part, first, range(first, first + page_size), Outcome="succeeded",
                                  InputComplete=first + page_size == count)
    process = ctl.spawn("results", "-l", "l", "--json")
    fields = [json.loads(line.strip(b"[],\n"))["Field1"] for line in process.stdout]
    assert fields == [*map(str, range(count))]
    assert process.wait(TIMEOUT) == 0


def test_results_reports_deleted_plain_task(ctl, executor):
    for command in "true", "false":
        executor.submit(command, Label="l").wait()
    ctl("clean", 2)
    result = ctl("results", "-l", "l", status=125)
    assert "succeeded" in result.stdout and "1 matching task is missing" in result.stderr


def test_items_without_task_are_reported(ctl, blocked_batch):
    assert [row["Id"] for row in ctl.json("results", "-l", "l")] == [1, 2, 3, *[None] * 7]
    assert "7 items have no task (7 queued)" in ctl("tasks", "-l", "l").stderr
    assert "7 items have no task yet" in ctl("logs", "-l", "l", status=125).stderr
    assert ctl("logs", "-l", "l", "--state", "running").stderr == ""


@pytest.mark.parametrize("selection", [["-l", "l"], ["-l", "l", "-e", "bounded"], ["-e", "bounded"],
                                       ["-l", "l", "--state", "queued"]])
def test_wait_covers_items_without_task(ctl, daemon, blocked_batch, latch, selection):
    wait = ctl.spawn("wait", *selection)
    wait_for_pending_calls(daemon, wait)
    latch.release(9)
    latch.wait(10)
    wait_for_pending_calls(daemon, wait)
    assert wait.poll() is None
    latch.release()
    assert wait.wait(TIMEOUT) == 0


def test_logs_follow_covers_items_without_task(ctl, blocked_batch, latch):
    logs = ctl.spawn("logs", "-f", "-l", "l", bufsize=0)
    latch.release(10)
    output = logs.communicate(timeout=TIMEOUT)[0].decode()
    assert re.findall(r"^out (\d)$", output, re.M) == list("0123456789") and logs.returncode == 0


def test_cancel_and_retry_cover_items_without_task(ctl, blocked_batch, latch):
    assert ctl.json("cancel", "-l", "l") == {"Count": 10}
    assert ctl.json("wait", "-l", "l", status=125)["Counts"]["cancelled"] == 10
    assert "7 items have no task (7 cancelled)" in ctl("tasks", "-l", "l").stderr
    assert ctl.json("status", "-l", "l")["DeletedCount"] == 0 and ctl("logs", "-l", "l").stderr == ""
    latch.release(10)
    assert "10 items" in ctl("retry", "-l", "l").stderr
    assert ctl.json("wait", "-l", "l")["Counts"]["succeeded"] == 10


def test_retry_prints_ids_of_items_with_tasks(sandbox, ctl, executor):
    create_part(executor, RUN_ITEM, ["true", "test -e fixed"], WorkingDirectory=str(sandbox.home))
    ctl("wait", "-l", "l", status=1)
    (sandbox.home / "fixed").touch()
    assert ctl("retry", "-l", "l").stdout == "3\n"
    ctl("wait", "-l", "l")
    assert [row["Id"] for row in ctl.json("results", "-l", "l")] == [1, 3]


def test_outcomes_outlive_deleted_tasks(sandbox, ctl, deleted_batch):
    assert "exit 7': exit status 7" in ctl("wait", "-l", "l", status=7).stderr
    assert [row["Code"] for row in ctl.json("results", "-l", "l")] == [0, 7, 0]
    assert "3 matching tasks are missing" in ctl("logs", "-l", "l", status=125).stderr
    (sandbox.home / "fixed").touch()
    ctl("retry", "-l", "l")
    assert ctl.json("wait", "-l", "l")["Counts"]["succeeded"] == 3


def test_results_of_map_has_header_names(sandbox, ctl):
    (sandbox.home / "sweep.csv").write_text("name,status\n=a,0\nb,3\n")
    ctl("map", "--detach", "-l", "l", "--csv", "--header", "-a", "sweep.csv", "--shell", "exit {status}")
    ctl("wait", "-l", "l", status=3)
    assert [row[:2] + row[3:5] for row in read_csv(ctl)] == [
        ["name", "status", "State", "Code"], ["'=a", "0", "succeeded", "0"], ["b", "3", "failed", "3"]]


def test_clean_deletes_batch(ctl, deleted_batch):
    ctl("clean", "-l", "l")
    assert ctl.json("batches") == []
    ctl("wait", "-l", "l", status=125)


@pytest.mark.parametrize("selection", [[], ["-e", "default"]])
@pytest.mark.parametrize("ends_input", [True, False])
def test_wait_includes_input(ctl, daemon, ends_input, selection):
    writer = daemon.connect()
    part = create_part(writer.get_executor("default"), RUN_ITEM, ["true"], is_complete=False)
    wait_for(lambda: ctl.json("status", "-l", "l")["State"], "reading")
    ctl("wait", "-l", "l", "-t", "10ms", *selection, status=124)
    wait = ctl.spawn("wait", "-l", "l", *selection)
    wait_for_pending_calls(daemon, wait)
    if ends_input:
        Batch(writer, "l").append(part, 1, ["exit 4"], InputComplete=True)
    writer.close()
    assert wait.wait(TIMEOUT) == (4 if ends_input else 125)
    assert ("Input: incomplete" in ctl("status", "-l", "l").stdout) != ends_input
