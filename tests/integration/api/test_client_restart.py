"""A libexecutor-client subscription, and retained history, across restarts of the daemon."""
import select
import subprocess

import pytest

from harness import BUILD, TIMEOUT, wait_until


class Subscriber:
    def __init__(self, sandbox, address):
        self._process = sandbox.spawn(BUILD / "tests/programs/subscriber", stdin=subprocess.PIPE, bufsize=0,
                                      stdout=subprocess.PIPE, env={"EXECUTORD_ADDRESS": address})
        sandbox.callback(self._process.stdin.close)
        sandbox.callback(self._process.stdout.close)
        assert self.read_until("connected") == []

    def read_line(self):
        assert select.select([self._process.stdout], [], [], TIMEOUT)[0], "the subscriber printed nothing"
        line = self._process.stdout.readline()
        assert line, "the subscriber has exited"
        return line.decode().strip()

    def read_until(self, last_line):
        return list(iter(self.read_line, last_line))

    def reconnect(self):
        """Returns the lines that were replayed."""
        self._process.stdin.write(b"\n")
        return self.read_until("connected")


def run_task(executor, **options):
    """Returns the line that a subscriber prints for the task."""
    task = executor.submit("false", **options)
    task.wait()
    return f"{task.id} default failed 1"


@pytest.mark.parametrize("address", [None, "bus"], ids=["socket", "bus"])
@pytest.mark.parametrize("reported_count", [0, 2])
def test_subscription_replays_missed_tasks(sandbox, daemon, executor, address, reported_count):
    for _ in range(20):
        run_task(executor)
    subscriber = Subscriber(sandbox, address)

    for missed_count in (20, 0, 1):
        for _ in range(reported_count):
            assert run_task(executor) == subscriber.read_line()
        daemon.restart()
        assert subscriber.read_until("disconnected") == []
        expected = [run_task(executor) for _ in range(missed_count)]
        assert subscriber.reconnect() == expected
    assert run_task(executor) == subscriber.read_line()


def test_history_retention_is_restored_on_reconnect(sandbox, daemon, executor):
    subscriber = Subscriber(sandbox, None)
    daemon.restart()
    subscriber.read_until("disconnected")
    subscriber.reconnect()

    executor.HistoryLimit = 1
    for label in ("kept", "kept", "other", "other", "other"):
        run_task(executor, Label=label)
    wait_until(lambda: len(executor.list_ids(Label="other")) <= 1, "the history limit to apply")
    assert len(executor.list_ids(Label="kept")) == 2
