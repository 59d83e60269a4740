"""Each row of the permission table, allowed and denied, on the bus and on the direct socket."""
from xml.etree import ElementTree

import pytest

from harness import HOUR, SECOND, BusError, expect_error
from harness.client import PROPERTIES, SETTING_TYPES
from system_service import get_error_output

pytest_plugins = ["system_service"]

ACTIONS = {"tune", "shutdown", "manage"}
TUNE_SETTINGS = {"CorePoolSize", "MaximumPoolSize", "KeepAliveTimeUSec", "AllowCoreThreadTimeOut",
                 "QueueCapacity", "Growth", "RejectionPolicy"}
ECHO = {"WorkerCommand": ["cat"], "WorkerProtocol": "lines", "User": "bob"}


def generate_privileged_calls(executor, root):
    """Yields (polkit action, call that requires it), in an order in which every call can succeed."""
    manager = executor.client.manager
    for name, value in root.get_properties().items():
        if name in SETTING_TYPES and name != "Ephemeral":
            action = "tune" if name in TUNE_SETTINGS else "manage"
            yield action, lambda: setattr(executor, name, value)
            yield action, lambda: executor.Configure({"CorePoolSize": 1, name: value})
    task = executor.submit("true", DelayUSec=HOUR)
    yield "tune", lambda: task.SetPriority(1)
    task.Cancel()
    yield "tune", lambda: executor.submit("true", Priority=1).wait()
    yield "tune", lambda: executor.Run(["true"], {"Priority": 1})
    yield "tune", lambda: executor.submit_many([["true"]], Priority=1)
    failed = executor.submit("false", DelayUSec=HOUR)
    root.client.get_task(failed.id).SetPriority(1)
    failed.Cancel()
    yield "tune", failed.Retry
    for method in "Pause", "Resume", "PrestartCoreThreads", "RenewWorkers":
        yield "tune", getattr(executor, method)
    yield "shutdown", executor.Shutdown
    yield "shutdown", executor.ShutdownNow
    root.ShutdownNow()
    assert executor.AwaitTermination(30 * SECOND)
    yield "shutdown", executor.Start
    yield "manage", executor.Revert
    yield "manage", manager.Reload
    yield "manage", lambda: manager.CreateExecutor("another", {})
    yield "manage", lambda: manager.RemoveExecutor("another")


def test_privileged_bus_calls_require_their_polkit_action(system, alice):
    root = system.create_executor(CorePoolSize=1)
    for action, call in generate_privileged_calls(system.connect(alice).get_executor("shared"), root):
        system.grant_actions(alice, *ACTIONS - {action})
        with expect_error("AccessDenied", f"org.executord.{action}"):
            call()
        system.grant_actions(alice, action)
        call()


def test_privileged_direct_calls_require_root(system, alice):
    root = system.create_executor(CorePoolSize=1)
    system.grant_actions(alice, *ACTIONS)
    for _, call in generate_privileged_calls(system.connect(alice, "direct").get_executor("shared"), root):
        with expect_error("AccessDenied", "system bus"):
            call()


def test_root_needs_no_authorization(system, transport):
    root = system.create_executor(CorePoolSize=1, AllowUsers=[])
    for _, call in generate_privileged_calls(system.connect(None, transport).get_executor("shared"), root):
        call()


def test_busctl_set_property_checks_polkit(system, alice, bob):
    executor = system.create_executor(QueueCapacity=5)
    command = ["busctl", "set-property", "org.executord", executor.path, executor.interface, "QueueCapacity",
               "u", 7]
    system.grant_actions(alice, "tune")
    assert "Access denied" in get_error_output(bob, *command, status=1)
    assert executor.QueueCapacity == 5
    alice.run(*command)
    assert executor.QueueCapacity == 7


def test_settings_and_counters_are_public_except_environment(system, bob, transport):
    root = system.create_executor(AllowUsers=[], Environment=["TOKEN=1"], QueueCapacity=5)
    executor = system.connect(bob, transport).get_executor("shared")
    expected = root.get_properties()
    assert expected["Environment"] == root.Environment == ["TOKEN=1"]
    assert executor.get_properties() == {**expected, "Environment": []}
    assert (executor.QueueCapacity, executor.QueueSize) == (5, 0)
    with expect_error("AccessDenied"):
        executor.Environment


def test_only_allowed_users_submit_and_call(system, alice, bob, transport):
    system.create_executor(AllowUsers=["alice"])
    system.create_executor("warm", AllowUsers=["alice"], **ECHO)

    def list_calls(user):
        client = system.connect(user, transport)
        shared, warm = client.get_executor("shared"), client.get_executor("warm")
        return [lambda: shared.submit("true"), lambda: shared.submit_many([["true"]]),
                lambda: shared.Run(["true"], {}), lambda: warm.Call(b"a", {}), lambda: warm.CallText("a"),
                *[lambda: warm.CallMany([], {}) is None] * (transport == "direct")]

    for call in list_calls(alice) + list_calls(None):
        assert call()
    for call in list_calls(bob):
        with expect_error("AccessDenied", "bob", "AllowUsers"):
            call()
    with expect_error("AccessDenied"):
        system.connect(alice, transport).get_executor("default").submit("true")


@pytest.mark.parametrize("actor", ["owner", "root"])
def test_task_access_is_limited_to_owner_and_root(system, alice, bob, transport, actor):
    system.create_executor()
    system.grant_actions(bob, *ACTIONS)
    latch = system.create_latch()
    id = system.connect(alice, transport).get_executor("shared").submit(*latch.make_command("id -un"),
                                                                        Label="alice-label").id
    latch.wait()

    def list_calls(client):
        task = client.get_task(id)
        return [lambda: task.Argv, lambda: task.Label, task.read_output, task.read_error_output,
                lambda: task.Wait(0),
                lambda: task.SetPriority(-1), lambda: task.Kill(18),
                lambda: client.get_executor("shared").submit("true", After=[id]),
                task.Cancel, task.wait, task.Retry]

    other_client = system.connect(bob, transport)
    for call in list_calls(other_client):
        with expect_error("AccessDenied"):
            call()
    other_executor = other_client.get_executor("shared")
    assert other_client.manager.CancelTasks({}) == other_executor.CancelTasks({"Ids": [id]}) == 0
    public_task = other_client.get_task(id)
    assert (public_task.Id, public_task.User, public_task.State) == (id, "alice", "running")
    assert 0 < public_task.SubmitTimeUSec <= public_task.StartTimeUSec

    client = system.connect(alice if actor == "owner" else None, transport)
    retry = client.get_task([call() for call in list_calls(client)][-1])
    latch.release()
    assert (retry.wait(), retry.User, retry.read_output()) == (("succeeded", 0), "alice", b"alice\n")
    assert (other_client.manager.Clean({}), other_executor.Clean({"Ids": [id]})) == (0, 0)
    assert client.manager.Clean({"Label": "alice-label"}) == 2


def test_retry_requires_submit_permission(system, alice, transport):
    root = system.create_executor()
    task = system.connect(alice, transport).get_executor("shared").submit("false")
    task.wait()
    root.AllowUsers = []
    with expect_error("AccessDenied", "AllowUsers"):
        task.Retry()


def test_every_member_has_access_rule(system, transport):
    """A member without an access rule fails with UnknownMethod. The wrong signature prevents execution."""
    executor = system.create_executor()
    client = system.connect(None, transport)
    checked = set()
    for path in client.manager.path, executor.path, executor.submit("true").path:
        node = ElementTree.fromstring(client.call(path, "org.freedesktop.DBus.Introspectable", "Introspect"))
        for interface in node.iter("interface"):
            name = interface.get("name")
            for method in interface.iter("method"):
                try:
                    client.call(path, name, method.get("name"), "d", 0.0)
                except BusError as error:
                    assert error.name != "UnknownMethod", f"{name}.{method.get('name')}: {error}"
            for member in interface.iter("property"):
                client.call(path, PROPERTIES, "Get", "ss", name, member.get("name"))
            checked.add(name)
    assert checked >= {f"org.executord.{name}1" for name in ("Manager", "Executor", "Task")}
