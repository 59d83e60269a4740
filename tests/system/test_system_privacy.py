"""No user can read the command, environment, label or output of another user's task."""
import os
from pathlib import Path

import pytest

from harness import HOUR, BusError, expect_error, wait_until
from harness.client import INTERFACES
from harness.workers import make_shell_worker
from system_service import run_as_root, write_file

pytest_plugins = ["system_service"]
SECRET = "hush-hush"


def submit_secret_tasks(system, alice):
    """Submits tasks in various states as alice, with SECRET in every private field. Returns their ids."""
    root = system.create_executor(CorePoolSize=1, Environment=[f"SHARED={SECRET}"])
    executor = system.connect(alice).get_executor("shared")
    private = {"Label": SECRET, "Environment": [f"KEY={SECRET}", "PATH=/usr/bin"], "Input": SECRET.encode()}
    finished = [executor.submit("sh", "-c", f"echo {SECRET}; exit 3", **private),
                executor.submit("sh", "-c", f"yes {SECRET} | head -n 10000", **private),
                executor.submit(SECRET, **private),
                executor.submit("true", WorkingDirectory=f"/{SECRET}", **private),
                executor.submit("sh", "-c", f"sleep 100; : {SECRET}", TimeoutUSec=1000, **private)]
    root.drain()
    latch = system.create_latch()
    unfinished = [executor.submit(*latch.make_command(f"echo {SECRET}"), UniqueKey=SECRET, **private),
                  executor.submit("echo", SECRET, **private),
                  executor.submit("echo", SECRET, DelayUSec=HOUR, **private)]
    latch.wait()
    return [task.id for task in finished + unfinished]


def get_reply_or_error(call):
    try:
        return call()
    except BusError as error:
        return error


def test_calls_and_signals_leak_nothing(system, alice, bob, transport):
    client, listener = system.connect(bob, transport), system.connect(bob)
    client.manager.Subscribe()
    listener.watch_broadcasts()
    ids = submit_secret_tasks(system, alice)
    system.connect().get_executor("shared").Environment = [f"CHANGED={SECRET}"]

    executor = client.get_executor("shared")
    replies = [client.call("/org/executord", "org.freedesktop.DBus.ObjectManager", "GetManagedObjects"),
               executor.GetMetrics(), executor.ListTasks({"WithOutput": True}), client.manager.ListTasks({})]
    for proxy in client.manager, executor, *map(client.get_task, ids):
        replies.append(proxy.get_properties())
        for member in INTERFACES[proxy.interface].iter("property"):
            replies.append(get_reply_or_error(lambda: getattr(proxy, member.get("name"))))
    listener.receive_until(lambda: "Environment" in repr(listener.get_signals("PropertiesChanged")))
    assert SECRET not in repr([replies, client.signals, listener.signals])
    assert client.get_signals("TaskFinished") == []
    assert [(task["Id"], task["User"]) for task in executor.ListTasks({})] == [(id, "alice") for id in ids]
    assert SECRET in repr(system.connect(alice, transport).manager.ListTasks({}))

    # Neither a Label filter nor a UniqueKey confirms a guessed value.
    assert (executor.list_ids(Label=SECRET), executor.CountTasks({"Label": SECRET})) == ([], {})
    assert executor.submit("true", UniqueKey=SECRET).State == "queued"


def test_private_property_is_signalled_without_value(system, bob):
    root, listener = system.create_executor(), system.connect(bob)
    listener.watch_broadcasts()
    root.Environment = [f"KEY={SECRET}"]
    write_file("/etc/executord/executors.d/wrong.conf", f"[Executor]\nCorePoolSize={SECRET}\n")
    with expect_error("InvalidArgs", SECRET):
        root.client.manager.Reload()
    for proxy, name in (root, "Environment"), (root.client.manager, "ConfigurationErrors"):
        change = proxy.interface, {}, [name]
        listener.receive_until(lambda: change in listener.get_signals("PropertiesChanged"))
    assert SECRET not in repr(listener.signals)


@pytest.mark.parametrize("first, second", [
    (f"kept={SECRET}; reply done", "echo $kept; exit 1"),
    (f"kept={SECRET}; reply done", "echo $kept >&3"),
], ids=["printed", "sent"])
def test_shared_worker_failure_leaks_nothing(system, alice, bob, first, second):
    system.create_executor(CorePoolSize=1, WorkerCommand=make_shell_worker(), User="nobody")
    alice_pool, bob_pool = (system.connect(user).get_executor("shared") for user in (alice, bob))
    for callers, is_disclosed in ([alice_pool], True), ([bob_pool], False), ([bob_pool, bob_pool], False):
        alice_pool.CallText(first)
        for caller in callers[:-1]:
            caller.CallText("reply done")
        with pytest.raises(BusError, match="The worker") as failure:
            callers[-1].CallText(second)
        assert (SECRET in str(failure.value)) == is_disclosed


def test_worker_start_failure_leaks_nothing(system, alice, bob):
    root = system.create_executor(WorkerCommand=["sh", "-c", "echo $KEY; exit 3"],
                                  Environment=[f"KEY={SECRET}"], User="nobody", AllowUsers=["alice"])
    listener = system.connect(bob)
    listener.watch_broadcasts()
    with expect_error("WorkerFailed", SECRET):
        system.connect(alice).get_executor("shared").CallText("")
    listener.receive_until(lambda: "status 3" in repr(listener.signals))
    public = listener.get_executor("shared").WorkerError
    assert "status 3" in public and SECRET in root.WorkerError
    assert SECRET not in repr([public, listener.signals])


def test_lines_worker_never_serves_two_users(system, alice, bob, transport):
    """A shared worker could reply to one user with a line left over from another user's request."""
    accumulating_worker = ["sh", "-c", 'while read -r word; do seen="$seen$word"; echo "$seen"; done']
    system.create_executor(CorePoolSize=1, WorkerCommand=accumulating_worker, WorkerProtocol="lines",
                           User="nobody")
    alice_pool, bob_pool, root_pool = (system.connect(user, transport).get_executor("shared")
                                       for user in (alice, bob, None))
    callers = {"a": alice_pool, "b": bob_pool, "r": root_pool}
    assert [callers[key].CallText(key)
            for key in "aabbarr"] == ["a", "aa", "b", "bb", "a", "r", "rr"]

    # The same applies to interleaved stored requests.
    root_pool.Pause()
    tasks = [(key, callers[key].submit(Input=key.encode())) for key in "aabab"]
    root_pool.Resume()
    for key, task in tasks:
        assert task.wait() == ("succeeded", 0)
        assert set(task.read_output().decode().strip()) == {key}


def test_journal_and_status_line_leak_nothing(system, alice):
    ids = submit_secret_tasks(system, alice)
    wait_until(lambda: system.get_unit_property("StatusText").startswith("1 running, 1 queued"))
    assert SECRET not in system.get_unit_property("StatusText")
    run_as_root("systemctl", "stop", "executord")
    run_as_root("journalctl", "--sync")
    journal = system.read_journal("verbose")
    assert f"TASK_ID={ids[0]}" in journal
    assert [line for line in journal.splitlines() if SECRET in line] == []


def test_files_leak_nothing(system, alice, bob):
    submit_secret_tasks(system, alice)
    directories = ["/var/lib/executord", "/run/executord", "/etc/executord", "/tmp", "/dev/shm"]
    search = ["grep", "--recursive", "--devices=skip", "--files-with-matches", "--no-messages", SECRET]
    assert "/var/lib/executord/" in run_as_root(*search, *directories)
    assert bob.run(*search, *directories, status=2) == ""


def test_task_environment_is_not_passed_to_root_processes(system, alice):
    submit_secret_tasks(system, alice)
    group = Path("/sys/fs/cgroup" + system.get_unit_property("ControlGroup"), "cgroup.procs")
    owner_uids = {os.stat(f"/proc/{pid}").st_uid for pid in group.read_text().split()
                  if SECRET.encode() in Path(f"/proc/{pid}/environ").read_bytes()}
    assert owner_uids == {alice.passwd_entry.pw_uid}


@pytest.mark.parametrize("options", [[], ["--json"]], ids=["text", "json"])
def test_executorctl_leaks_nothing(system, alice, bob, options):
    ids = submit_secret_tasks(system, alice)
    for arguments in ["tasks"], ["metrics"], ["show", "shared"], ["status"], ["status", "shared"]:
        assert SECRET not in bob.run("executorctl", "--system", *options, *arguments)
    for id in ids:
        assert SECRET not in bob.run("executorctl", "--system", *options, "status", id)
