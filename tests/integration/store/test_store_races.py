"""Calls that race with a store commit. FAULTS_SYNC_USEC widens the race window."""
import pytest

from harness import HOUR, BusError, Daemon, expect_error, wait_until


@pytest.fixture
def daemon(sandbox, bus, faults):
    Daemon(sandbox).start().stop()
    return Daemon(sandbox).start(env={**faults.environment, "FAULTS_SYNC_USEC": "50000"})


def has_succeeded(call, error_name):
    try:
        call.result()
    except BusError as error:
        assert error.name == error_name
        return False
    return True


@pytest.mark.parametrize("cleans_first", [True, False])
def test_clean_racing_with_submit_never_cancels_dependent(sandbox, daemon, executor, cleans_first):
    first = executor.submit("head", "-c", 100000, "/dev/zero")
    first.wait()
    if cleans_first:
        clean_call = executor.call_async("Clean", {})
        wait_until(lambda: not (sandbox.state / f"executord/output/{first.id}.out").exists())
    submission = executor.call_async("Submit", ["true"], {"After": [first.id], "DelayUSec": HOUR})
    if not cleans_first:
        clean_call = executor.call_async("Clean", {})
    clean_call.result()
    expected = {"waiting": 1} if has_succeeded(submission, "NoSuchTask") else {}

    daemon.restart()
    executor.Resume()  # barrier: the reply follows the writes of recovery
    assert executor.CountTasks({"AfterId": first.id}) == expected


def test_rejected_settings_are_not_stored_with_next_change(sandbox, bus):
    """RLIMIT_FSIZE admits the `small` change, but not the `large` one."""
    daemon = Daemon(sandbox).start(prefix=["prlimit", f"--fsize={1 << 20}"])
    client = daemon.connect(direct=True)
    executor = client.get_executor("default")
    for nice in range(1, 6):
        large = executor.call_async("Configure", {"Environment": [f"V{n}={'x' * 100000}" for n in range(15)]})
        small = executor.call_async("Configure", {"Nice": nice})
        with expect_error("Storage"):
            large.result()
        small.result()
        assert executor.get("Environment", "Nice") == ([], nice)


def test_settings_changes_apply_in_order_and_do_not_recreate_executor(daemon, client, single_pool):
    calls = [single_pool.call_async("Configure", {"Nice": 1}), single_pool.call_async("Revert")]
    calls += [single_pool.call_async("Configure", settings)
              for settings in ({"CorePoolSize": 3}, {"MaximumPoolSize": 2}, {"QueueCapacity": 7})]
    assert [has_succeeded(call, "InvalidArgs") for call in calls] == [True, True, True, False, True]
    assert single_pool.get("Nice", "MaximumPoolSize", "QueueCapacity") == (0, 3, 7)

    calls = [single_pool.call_async("Configure", {"Nice": nice}) for nice in range(5)]
    client.manager.RemoveExecutor("single")
    for call in calls:
        has_succeeded(call, "NoSuchExecutor")
    daemon.restart()
    assert client.list_executor_names() == ["default"]
