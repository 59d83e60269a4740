"""Short commands start without a flush of their own. A task with a start mark is still a queued task."""
import os
import signal

import pytest

from harness import Daemon, wait_for, wait_until
from harness.faults import list_all_tasks
from harness.store import query_store

WARM_UP_COUNT = 40
TASK_COUNT = 30


class Stream:
    """One slot, occupied by `blocker`. The tasks of `ids` are queued behind it, and each logs its index."""

    def __init__(self, sandbox, faults):
        self.sandbox, self.faults = sandbox, faults
        self.daemon = Daemon(sandbox)
        faults.track_syncs()
        self.start_daemon()
        self.client = self.daemon.connect()
        self.pool = self.client.create_executor("pool", CorePoolSize=1)

    def start_daemon(self):
        self.daemon.start(env=self.faults.environment)

    def get_marked_ids(self):
        return [id for id, in query_store(self.daemon.store, "SELECT id FROM tasks WHERE start_mark")]

    def _try_to_mark(self, blocker_end, options):
        self.latch, self.log = self.sandbox.create_latch(), self.sandbox.make_unique_path("log")
        self.log.touch()
        self.pool.Pause()
        self.pool.submit_many([["true"]] * WARM_UP_COUNT)
        self.blocker = self.pool.submit(*self.latch.make_command(after=blocker_end), **options)
        self.ids = self.pool.submit_many(
            [["sh", "-c", f"echo {index} >>{self.log}"] for index in range(TASK_COUNT)], **options)
        self.pool.Resume()
        self.latch.wait()
        if self.ids[0] in self.get_marked_ids():
            return True
        self.latch.release()
        self.pool.drain()
        return False

    def mark(self, blocker_end=":", **options):
        """Marks depend on measured run times, and expire, so a busy machine may need several attempts."""
        wait_until(lambda: self._try_to_mark(blocker_end, options), "start marks")

    def run_to_end(self):
        """Returns the indexes of the tasks that ran, in their order."""
        self.latch.release()
        self.pool.drain()
        return [int(line) for line in self.log.read_text().split()]

    def get_states(self):
        tasks = list_all_tasks(self.pool)
        return [tasks[id]["State"] for id in self.ids]

    def list_journals(self):
        return list(self.sandbox.runtime.glob("executord/runners/journal-*"))

    def stop_with_marks(self):
        """Returns the ids that are marked once SIGKILL has ended the daemon."""
        while True:
            self.mark()
            self.daemon.crash()
            if marked_ids := set(self.get_marked_ids()) & set(self.ids):
                return marked_ids
            self.start_daemon()
            self.run_to_end()


@pytest.fixture
def stream(sandbox, bus, faults):
    return Stream(sandbox, faults)


def test_marked_task_is_queued_until_it_starts(stream):
    stream.mark()
    assert stream.client.get_task(stream.ids[0]).get("State", "Attempt", "StartTimeUSec") == ("queued", 0, 0)
    stream.blocker.wait_for(State="running", Attempt=1)
    assert stream.run_to_end() == list(range(TASK_COUNT))
    for task in list_all_tasks(stream.pool).values():
        assert (task["State"], task["Attempt"]) == ("succeeded", 1)
        assert task["SubmitTimeUSec"] <= task["StartTimeUSec"] <= task["FinishTimeUSec"]
    wait_for(stream.list_journals, [])


def test_marks_expire_behind_long_task(stream):
    stream.mark()
    wait_for(stream.get_marked_ids, [])
    assert stream.run_to_end() == list(range(TASK_COUNT))


def test_pause_stops_marked_tasks(stream):
    stream.mark()
    stream.pool.Pause()
    assert stream.get_marked_ids() == []
    stream.latch.release()
    assert stream.blocker.wait() == ("succeeded", 0)
    stream.pool.wait_for(ActiveCount=0)
    assert (stream.log.read_text(), set(stream.get_states())) == ("", {"queued"})
    stream.pool.Resume()
    stream.pool.drain()
    assert set(stream.get_states()) == {"succeeded"}


def test_cancel_stops_marked_task(stream):
    stream.mark()
    stream.client.get_task(stream.ids[0]).Cancel()
    assert stream.run_to_end() == list(range(1, TASK_COUNT))
    assert stream.client.get_task(stream.ids[0]).get("State", "Attempt") == ("cancelled", 0)


def test_hold_stops_marked_task(stream):
    stream.mark()
    held = stream.client.get_task(stream.ids[0])
    held.Hold()
    assert held.id not in stream.get_marked_ids()
    stream.latch.release()
    assert stream.client.get_task(stream.ids[-1]).wait() == ("succeeded", 0)
    assert held.get("State", "Attempt") == ("waiting", 0)


def test_edit_replaces_prefetched_job(stream):
    stream.mark()
    stream.client.get_task(stream.ids[0]).Edit({"Argv": [b"sh", b"-c", b"echo -1 >>%s" % stream.log]})
    assert stream.run_to_end() == [-1, *range(1, TASK_COUNT)]


def test_higher_priority_overtakes_marked_tasks(stream):
    stream.mark()
    stream.pool.submit("sh", "-c", f"echo -1 >>{stream.log}", Priority=2)
    stream.client.get_task(stream.ids[5]).SetPriority(1)
    assert stream.run_to_end() == [-1, 5, *range(5), *range(6, TASK_COUNT)]


def test_new_slot_takes_marked_tasks(stream):
    stream.mark()
    stream.pool.Configure({"CorePoolSize": 2})
    assert stream.client.get_task(stream.ids[-1]).wait() == ("succeeded", 0)
    assert stream.blocker.State == "running"
    assert stream.run_to_end() == list(range(TASK_COUNT))


def test_failure_halts_marked_tasks(stream):
    stream.mark(blocker_end="exit 1", HaltGroup=1)
    assert stream.run_to_end() == []
    assert set(stream.get_states()) == {"cancelled"}


def test_cancelled_member_halts_marked_tasks(stream):
    stream.mark(HaltGroup=1)
    stream.client.get_task(stream.ids[-1]).Cancel()
    assert stream.run_to_end() == []


def test_crash_leaves_marked_tasks_queued(stream):
    stream.stop_with_marks()
    stream.start_daemon()
    assert stream.run_to_end() == list(range(TASK_COUNT))
    assert {(task["State"], task["Attempt"]) for task in list_all_tasks(stream.pool).values()} == {
        ("succeeded", 1)}
    wait_for(stream.list_journals, [])


@pytest.mark.parametrize("damage", ["deleted", "truncated", "overwritten"])
def test_marked_tasks_are_lost_without_intact_journal(stream, damage):
    marked_ids = stream.stop_with_marks()
    [journal] = stream.list_journals()
    if damage == "deleted":
        journal.unlink()
    elif damage == "truncated":
        os.truncate(journal, 100)
    else:
        with journal.open("r+b") as file:
            file.seek(16 << 10)
            file.write(b"damage")
    stream.start_daemon()
    assert stream.run_to_end() == [index for index, id in enumerate(stream.ids) if id not in marked_ids]
    assert stream.get_states() == ["lost" if id in marked_ids else "succeeded" for id in stream.ids]


def test_orderly_stop_leaves_no_mark(stream):
    stream.mark()
    stream.daemon.end(signal.SIGTERM)
    stream.faults.simulate_power_loss()
    assert stream.get_marked_ids() == []


def test_tasks_run_if_journal_cannot_be_written(stream):
    stream.mark()
    with stream.faults("fail-write", "journal-"):
        assert stream.run_to_end() == list(range(TASK_COUNT))
