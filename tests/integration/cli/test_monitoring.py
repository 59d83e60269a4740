"""Signals and metrics."""
import bisect
import time

from harness import HOUR


def wait_for_change(client, executor, **expected):
    """Applies PropertiesChanged signals, like a caching client, until the values equal `expected`."""
    def has_expected_values():
        values = {name: value for signal in client.signals
                  if signal.member == "PropertiesChanged" and signal.path == executor.path
                  for name, (_, value) in signal.body[1].items()}
        return {name: values.get(name) for name in expected} == expected

    client.receive_until(has_expected_values)


def test_property_changes_are_signalled(client, single_pool, latch):
    client.watch_broadcasts()
    single_pool.submit_many([latch.make_command()] * 2)
    wait_for_change(client, single_pool, PoolSize=1, ActiveCount=1, QueueSize=1)
    single_pool.Configure({"CorePoolSize": 2, "RejectionPolicy": "block"})
    wait_for_change(client, single_pool, CorePoolSize=2, MaximumPoolSize=2, RejectionPolicy="block",
                    QueueSize=0)
    single_pool.Pause()
    wait_for_change(client, single_pool, Paused=True)
    single_pool.Shutdown()
    wait_for_change(client, single_pool, RunState="SHUTDOWN", Paused=False)
    latch.release(2)
    wait_for_change(client, single_pool, RunState="TERMINATED", PoolSize=0, CompletedTaskCount=2)


def test_idle_worker_exit_is_signalled(client):
    client.watch_broadcasts()
    pool = client.create_executor("pool", CorePoolSize=1, AllowCoreThreadTimeOut=True)
    pool.PrestartCoreThreads()
    wait_for_change(client, pool, PoolSize=1)
    pool.KeepAliveTimeUSec = 300000
    wait_for_change(client, pool, PoolSize=0)


def test_changes_are_coalesced_under_load(client, executor):
    client.watch_broadcasts()
    start = time.monotonic()
    executor.submit_many([["true"]] * 200)
    wait_for_change(client, executor, CompletedTaskCount=200)
    assert len(client.get_signals("PropertiesChanged")) <= 2 + 10 * (time.monotonic() - start)


def test_task_finished_is_sent_once_and_only_to_subscribers(daemon, any_client, single_pool, blocking_task,
                                                            latch):
    other_client = daemon.connect()
    other_client.watch_broadcasts()
    any_client.manager.Subscribe()
    any_client.manager.Subscribe()

    expected = {blocking_task.id: ("succeeded", 0)}
    expected[single_pool.submit("no-such-command").id] = "failed", 127
    expected[single_pool.submit("true", After=[max(expected)]).id] = "cancelled", 125
    expected[single_pool.submit("sleep", 1000, TimeoutUSec=1000).id] = "timed-out", 124
    single_pool.Configure({"QueueCapacity": 0, "RejectionPolicy": "discard"})
    expected[single_pool.submit("true").id] = "discarded", 75
    latch.release()
    single_pool.drain()
    any_client.ping()
    assert sorted(any_client.get_signals("TaskFinished")) == [(id, "single", *r)
                                                              for id, r in expected.items()]

    any_client.manager.Unsubscribe()
    other_client.get_executor("default").check_output("true")
    any_client.ping()
    assert len(any_client.get_signals("TaskFinished")) == len(expected)
    assert other_client.get_signals("TaskFinished") == []


def test_get_metrics_counts_states_and_durations(single_pool):
    single_pool.submit_many([["sleep", "0.1"], ["false"]])
    single_pool.submit("true", DelayUSec=HOUR).Cancel()
    single_pool.drain()
    metrics = single_pool.GetMetrics()
    bounds = metrics["BucketBoundsUSec"]
    assert bounds == sorted(set(bounds))
    assert {state: n for state, n in metrics["Finished"].items() if n} == {
        "succeeded": 1, "failed": 1, "cancelled": 1}
    for name in "QueueWait", "RunTime":
        buckets = metrics[f"{name}Buckets"]
        assert (len(buckets), sum(buckets)) == (len(bounds) + 1, 2)
        assert sum(buckets[bisect.bisect_left(bounds, 90000):]) >= 1
        assert metrics[f"{name}SumUSec"] >= 90000
