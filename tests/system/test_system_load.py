"""Sharing the system service under load, within the system bus's default limits."""
import shutil
from pathlib import Path

import pytest

from harness import HOUR, BusError, expect_error, wait_for
from harness.client import PROPERTIES
from harness.processes import get_cpu_seconds
from system_service import run_as_root

pytest_plugins = ["system_service"]
TASK_COUNT = 10000


@pytest.fixture(params=["dbus-daemon", "dbus-broker"])
def broker(request, alice):
    """Runs the system bus on the broker `request.param`, with Debian's configuration."""
    if request.param == "dbus-daemon":
        yield request.param
        return
    if not shutil.which("dbus-broker"):
        pytest.skip("dbus-broker is missing: run scripts/packages test")
    switch_broker("enable")
    yield request.param
    switch_broker("disable")


def switch_broker(verb):
    units = ["dbus.socket", "dbus.service", "polkit.service", "systemd-logind.service"]
    run_as_root("systemctl", "stop", *units)
    run_as_root("systemctl", verb, "dbus-broker.service")
    run_as_root("systemctl", "start", *units)


def test_ten_thousand_tasks_within_bus_limits(broker, system, alice, bob):
    assert f"/{broker}" in run_as_root("systemctl", "show", "-p", "ExecStart", "dbus.service")
    # The test covers the bus, so a tmpfs avoids the time spent on disk flushes.
    run_as_root("mount", "--mkdir", "-t", "tmpfs", "-o", "mode=0700", "tmpfs", "/var/lib/executord")
    system.callback(run_as_root, "umount", "--lazy", "/var/lib/executord")
    root = system.create_executor()
    daemon_pid = root.client.manager.ProcessId
    root.Pause()
    client, other_client = system.connect(alice), system.connect(bob)
    client.manager.Subscribe()
    other_client.watch_broadcasts()
    ids = client.get_executor("shared").submit_many([["true"]] * TASK_COUNT, Label="many")

    ctl = ["executorctl", "--system", "--bus"]
    waiter = alice.spawn(*ctl, "wait", "--label", "many")
    assert alice.run(*ctl, "promote", "--label", "many", "--priority", -1) == f"Moved {TASK_COUNT} tasks."
    root.Resume()
    root.drain(120)
    assert waiter.communicate(timeout=30) == ("", "") and waiter.returncode == 0

    # The subscriber has read nothing so far.
    client.receive_until(lambda: len(client.signals) > TASK_COUNT)
    assert sorted(body[0] for body in client.get_signals("TaskFinished")) == ids
    assert len(bob.run(*ctl, "tasks", "--all").splitlines()) == 1 + TASK_COUNT
    assert other_client.manager.ProcessId == daemon_pid

    system.grant_actions(bob, "tune")
    other_client.get_executor("shared").QueueCapacity = 5
    with expect_error("AccessDenied"):
        client.get_executor("shared").QueueCapacity = 6


def test_authorizing_large_request_uses_little_cpu(system, alice):
    root = system.create_executor(WorkerCommand=["cat"], WorkerProtocol="lines", User="nobody")
    pid = root.client.manager.ProcessId
    executor, large_request = system.connect(alice, "direct").get_executor("shared"), bytes(16 << 20)

    def measure_cpu_seconds(executor, error, **options):
        before = get_cpu_seconds(pid)
        for _ in range(2):
            with expect_error(error):
                executor.Call(large_request, {"Input": large_request, **options})
        return get_cpu_seconds(pid) - before

    baseline_seconds = measure_cpu_seconds(system.connect(None, "direct").get_executor("shared"),
                                           "InvalidArgs")
    assert measure_cpu_seconds(executor, "AccessDenied", Priority=1) < 3 * baseline_seconds + 0.5


def test_users_are_scheduled_round_robin(system, alice, bob):
    root = system.create_executor(CorePoolSize=1)
    root.Pause()
    system.connect(alice).get_executor("shared").submit_many([["true"]] * 2000)
    bob_ids = system.connect(bob).get_executor("shared").submit_many([["true"]] * 5)
    root.Resume()
    root.client.get_task(bob_ids[-1]).wait()
    users = [task["User"] for task in root.ListTasks({"FinishedAfter": 0, "Limit": 10})]
    assert users in (["alice", "bob"] * 5, ["bob", "alice"] * 5)


def test_discard_oldest_discards_only_own_tasks(system, alice, bob):
    root = system.create_executor(CorePoolSize=1, QueueCapacity=4, RejectionPolicy="discard-oldest")
    latch = system.create_latch()
    root.submit(*latch.make_command())
    latch.wait()
    oldest = system.connect(bob).get_executor("shared").submit("true")
    alice_ids = system.connect(alice).get_executor("shared").submit_many([["true"]] * 10)
    assert root.list_ids(States=["queued"]) == [oldest.id, *alice_ids[-3:]]


@pytest.mark.parametrize("limit", [{"HistoryLimit": 10}, {"HistoryBytes": 10 * 100}])
def test_history_is_shared_fairly_between_users(system, alice, bob, limit):
    root = system.create_executor(CorePoolSize=1, **limit)

    def run_tasks(user, count):
        ids = system.connect(user).get_executor("shared").submit_many([["printf", "%100s"]] * count)
        root.drain()
        return ids

    bob_ids, alice_ids = run_tasks(bob, 3), run_tasks(alice, 30)
    wait_for(root.list_ids, bob_ids + alice_ids[-7:])
    assert system.connect(bob).get_task(bob_ids[0]).read_output() == b" " * 100

    # When bob needs his half of the history, alice's tasks are evicted.
    bob_ids = run_tasks(bob, 8)
    wait_for(root.list_ids, alice_ids[-5:] + bob_ids[-5:])


def test_connection_limit_is_per_user(system, alice, bob):
    override = Path("/run/systemd/system/executord.service.d")
    override.mkdir(parents=True)
    system.callback(run_as_root, "systemctl", "daemon-reload")
    system.callback(shutil.rmtree, override)
    (override / "few-files.conf").write_text("[Service]\nLimitNOFILE=1024\n")
    run_as_root("systemctl", "daemon-reload")
    system.create_executor()

    with pytest.raises((BusError, OSError)):
        for _ in range(1024 // 32 + 1):
            system.connect(alice, "direct").manager.Version
    for transport in "direct", "bus":
        assert system.connect(bob, transport).get_executor("shared").check_output("id", "-un") == b"bob\n"


def test_pending_call_limit_is_per_user(system, alice, bob):
    system.create_executor()
    task = system.connect(alice).get_executor("shared").submit("true", DelayUSec=HOUR)
    waits = [task.call_async("Wait", HOUR) for _ in range(200)]
    with expect_error("LimitsExceeded"):
        waits[-1].result()
    assert system.connect(bob).get_executor("shared").check_output("id", "-un") == b"bob\n"


def test_unread_replies_do_not_block_other_users(system, alice, bob):
    system.create_executor()
    system.create_executor("warm", WorkerCommand=["cat"], WorkerProtocol="lines", User="nobody")
    reader = system.connect(alice)
    alice_task, bob_task = (client.get_executor("shared").submit("echo", *["x" * 100000] * 20, DelayUSec=HOUR)
                            for client in (reader, system.connect(bob)))

    stalled_clients = []
    with expect_error("LimitsExceeded", "have not read"):
        while len(stalled_clients) < 100:
            stalled_clients.append(client := system.connect(alice))
            client.ping()
            for _ in range(8):
                client.call_async(alice_task.path, PROPERTIES, "GetAll", "s", "")
                client.get_task(alice_task.id).call_async("OpenOutput")
            alice_task.Argv

    large_request = b"x" * (8 << 20)
    assert bob_task.client.get_executor("warm").Call(large_request, {}) == large_request
    assert bob_task.client.get_executor("shared").check_output("id", "-un") == b"bob\n"

    # alice is still served. A large reply waits for buffer capacity, with a timeout.
    assert alice_task.State == "waiting"
    with expect_error("LimitsExceeded", "have not read"):
        reader.get_executor("warm").Call(large_request, {})
    call = reader.get_executor("warm").call_async("Call", large_request, {})
    for client in stalled_clients:
        client.close()
    assert call.result() == large_request
