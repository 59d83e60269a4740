"""Batches on the system service: a label belongs to its owner, and the administrator's limits apply."""
import csv

import pytest

from harness import SECOND, expect_error, wait_for
from harness.batches import Batch, make_keys, pack_items
from harness.client import Proxy
from system_service import get_error_output

pytest_plugins = ["system_service"]
CTL = ["executorctl", "--system"]
MAP = [*CTL, "map", "-e", "shared"]
SUBMIT = [*CTL, "submit", "-e", "shared"]
ECHO = ["echo", "{}"]


def get_foreign_batch(client, owner):
    return Proxy(client, f"/org/executord/batch/batch/{owner.passwd_entry.pw_uid}", "Batch1")


def test_users_with_same_label_have_separate_batches(system, alice, bob):
    system.create_executor()
    assert alice.run(*MAP, "-l", "l", "-k", "echo", ":::", "apple", "apricot") == "apple\napricot"
    assert bob.run(*MAP, "-l", "l", "sh", "-c", "id -un; exit 1", ":::", "banana", status=1) == "bob"

    assert alice.run(*CTL, "attach", "-k", "l") == "apple\napricot"
    assert bob.run(*CTL, "attach", "l", status=1) == "bob"
    for user, expected in (alice, ["apple", "apricot"]), (bob, ["banana"]):
        rows = list(csv.reader(user.run(*CTL, "results", "-l", "l", "--csv").splitlines()))[1:]
        assert len(rows) == len(expected) and all(item in row for item, row in zip(expected, rows))
        assert len(user.run(*CTL, "batches").splitlines()) == 2
    assert "echo" in alice.run(*CTL, "status", "-l", "l")
    assert "echo" not in bob.run(*CTL, "status", "-l", "l")

    bob.run(*CTL, "clean", "-l", "l")
    assert "no batch" in get_error_output(bob, *CTL, "attach", "l")
    assert alice.run(*CTL, "attach", "-k", "l") == "apple\napricot"


def test_user_holds_edits_and_chains_own_tasks(system, alice, bob):
    root = system.create_executor()
    root.Pause()
    id = alice.run(*SUBMIT, "-l", "first", "false")
    alice.run(*CTL, "hold", "-l", "first")
    assert "no batch" in get_error_output(bob, *SUBMIT, "--after-label", "first", "true")
    bob.run(*SUBMIT, "-l", "first", "false")
    second = alice.run(*SUBMIT, "--after-label", "first", "id", "-un")
    root.Resume()
    bob.run(*CTL, "wait", "-l", "first", status=1)
    for verb, *arguments in ["hold"], ["release"], ["edit", "--", "true"]:
        assert "only its owner and root" in get_error_output(bob, *CTL, verb, id, *arguments)
    assert "org.executord.tune" in get_error_output(alice, *CTL, "edit", id, "-p", 1)

    alice.run(*CTL, "edit", id, "--", "true")
    assert [root.client.get_task(int(task)).State for task in (id, second)] == ["waiting"] * 2
    alice.run(*CTL, "release", "-l", "first")
    alice.run(*CTL, "wait", second)
    assert alice.run(*CTL, "logs", second) == "alice"


def test_batch_access_is_limited_to_owner_and_root(system, alice, bob, transport):
    root = system.create_executor(QueueCapacity=1, CorePoolSize=1)
    root.Pause()
    batch = Batch(system.connect(alice, transport))
    part = batch.create_part(ECHO, range(5), executor="shared", Key=1)
    system.grant_actions(bob, "tune", "manage", "shutdown")
    client = system.connect(bob, transport)
    assert client.manager.ListBatches() == []

    foreign = get_foreign_batch(client, alice)
    for call in (foreign.get_properties, lambda: foreign.Parts, lambda: foreign.ListResults({}),
                 lambda: foreign.Append(part, [[b"x"]], make_keys({"FirstIndex": 5})),
                 lambda: foreign.Wait(0), foreign.Cancel, lambda: foreign.CancelPart(part),
                 lambda: foreign.CancelPending(0), lambda: foreign.Suspend(0), foreign.Continue,
                 foreign.Retry, lambda: foreign.RetryWith({}, {}), lambda: foreign.RetainResults(0, 0)):
        with expect_error("AccessDenied"):
            call()
    for target in client.manager, client.get_executor("shared"):
        for filter in {}, {"Label": "batch"}:
            assert target.HoldTasks(filter) == target.ReleaseTasks(filter) == target.CancelTasks(filter) == 0

    own = Batch(client)
    assert own.create_part(ECHO, executor="shared", Key=1) != part
    for call in (lambda: own.append(part, 5, ["x"]), lambda: own.CancelPart(part),
                 lambda: own.CancelPending(part), lambda: own.Suspend(part),
                 lambda: own.read_page(Part=part)):
        with expect_error("NoSuchBatch"):
            call()
    assert own.read_page() == []

    root.Resume()
    assert batch.wait() == {"succeeded": 5}
    assert get_foreign_batch(root.client, alice).Total == 5


def test_allow_users_applies_to_parts(system, alice, bob, transport):
    root = system.create_executor(AllowUsers=["alice"])
    system.create_executor("other")
    with expect_error("AccessDenied", "AllowUsers"):
        Batch(system.connect(bob, transport)).create_part(ECHO, [1], executor="shared")
    batch = Batch(system.connect(alice, transport))
    part = batch.create_part(["false", "{}"], [1], executor="shared", Key=1)
    assert batch.wait() == {"failed": 1}

    root.AllowUsers = []
    for call in lambda: batch.append(part, 1, [2]), batch.Retry:
        with expect_error("AccessDenied", "AllowUsers"):
            call()
    with expect_error("InvalidArgs", "Key"):
        batch.create_part(["false", "{}"], [1, 2], executor="other", Key=1)
    assert batch.Total == 1


def test_part_with_positive_priority_requires_polkit(system, alice):
    system.create_executor()
    assert "org.executord.tune" in get_error_output(alice, *MAP, "-p", 1, "echo", ":::", 1)
    system.grant_actions(alice, "tune")
    authorized = Batch(system.connect(alice))
    part = authorized.create_part(["false", "{}"], [1], {"Priority": 1}, "shared", False, Key=1)
    system.grant_actions(alice)
    authorized.append(part, 1, [2], InputComplete=True)
    assert authorized.wait() == {"failed": 2}

    batch = Batch(system.connect(alice))
    calls = [lambda: batch.append(part, 2, [3], InputComplete=True), batch.Retry,
             lambda: batch.RetryWith({}, {})]
    for call in calls:
        with expect_error("AccessDenied", "org.executord.tune"):
            call()
    with expect_error("InvalidArgs", "Key"):
        batch.create_part(["false", "{}"], [1, 2, 3], executor="shared", Key=1)
    system.grant_actions(alice, "tune")
    for call in calls:
        call()
        assert batch.wait() == {"failed": 3}


def test_batch_retry_of_promoted_task_requires_polkit(system, alice):
    root = system.create_executor()
    root.Pause()
    id = alice.run(*SUBMIT, "-l", "batch", "true")
    root.client.get_task(int(id)).SetPriority(1)
    batch = Batch(system.connect(alice))
    assert batch.Cancel() == 1
    for call in batch.Retry, lambda: batch.RetryWith(make_keys({"OnlyItems": False}), {}):
        with expect_error("AccessDenied", "org.executord.tune"):
            call()
    system.grant_actions(alice, "tune")
    assert batch.Retry() == 1


@pytest.mark.parametrize("timeout", [0, 2**64 - 1])
def test_task_timeout_caps_items(system, alice, timeout):
    system.create_executor(TaskTimeoutUSec=SECOND // 5)
    batch = Batch(system.connect(alice))
    batch.create_part(["sleep", "{}"], [1000], {"TimeoutUSec": timeout}, "shared")
    assert batch.wait() == {"timed-out": 1}
    assert batch.RetryWith({}, {"TimeoutUSec": timeout}) == 1
    assert batch.wait() == {"timed-out": 1}


def test_short_items_of_two_users_run_round_robin(system, alice, bob):
    root = system.create_executor(CorePoolSize=1)
    root.Pause()
    batches = {user: Batch(system.connect(user)) for user in (alice, bob)}
    for batch in batches.values():
        batch.create_part(["sh", "-c", "echo $USER $0", "{}"], range(100), executor="shared")
    root.Resume()
    starts = []
    for user, batch in batches.items():
        assert batch.wait() == {"succeeded": 100}
        name, rows = user.passwd_entry.pw_name, batch.list_results(WithOutput=True)
        assert [row.output.decode() for row in rows] == [f"{name} {index}\n" for index in range(100)]
        starts += [(row.start_time, name) for row in rows]
    assert [name for _, name in sorted(starts)] in (["alice", "bob"] * 100, ["bob", "alice"] * 100)


def test_append_waits_while_backlog_is_full(system, alice):
    """The backlog of a user's part is limited to 256 MiB."""
    system.create_executor(CorePoolSize=1, QueueCapacity=1).Pause()
    batch = Batch(system.connect(alice, "direct"))
    part = batch.create_part(ECHO, executor="shared", InputComplete=False)
    packed = pack_items(["x" * 100000] * 20)
    for index in range(0, 2700, 20):
        pending = batch.call_async("Append", part, [],
                                   make_keys({"FirstIndex": index, "PackedItems": packed}))
        if index < 2680:
            assert pending.result() == index + 20
    wait_for(lambda: batch.Total, 2700)
    assert not batch.Wait(SECOND // 5)[0] and not pending.done()
    assert batch.Cancel() == pending.result() == 2700
