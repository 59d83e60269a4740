"""SIGKILL or power loss at every step and at random. --full-size raises the iteration counts."""
import contextlib
import itertools
import random
import shutil
import signal
import tempfile
import threading

import pytest

from harness import HOUR, TIMEOUT, Client, Daemon
from harness.faults import Faults, RunJournal
from harness.store import query_store

WORKERS = 3


class CrashSimulator:
    """Starts and kills daemons on one store, and records the results that clients observed."""

    def __init__(self, sandbox, loses_power):
        sandbox.write_config("default", f"[Executor]\nCorePoolSize={WORKERS}\nHistoryLimit=infinity\n")
        self.daemon, self.faults, self.journal = Daemon(sandbox), Faults(sandbox), RunJournal(sandbox)
        self.loses_power = loses_power
        self.observed_results = {}
        if loses_power:
            self.faults.track_syncs()

    def start(self):
        self.daemon.start(env=self.faults.environment)

    def connect(self):
        return contextlib.closing(Client(self.daemon.direct_address))

    def crash(self):
        self.daemon.process.kill()
        assert self.daemon.process.wait(TIMEOUT) == -signal.SIGKILL, self.daemon.read_log()
        if self.loses_power:
            self.faults.simulate_power_loss()

    def submit(self, client, commands, **options):
        ids = client.get_executor("default").submit_many(commands, **options)
        self.journal.acknowledge(ids, commands)
        return ids

    def wait(self, client, id):
        self.observed_results[id] = client.get_task(id).wait()

    def verify_runs(self):
        self.start()
        with self.connect() as client:
            tasks = self.journal.verify_runs(client.get_executor("default"), allow_lost=self.loses_power)
        assert self.observed_results == {id: (tasks[id]["State"], tasks[id]["Code"])
                                         for id in self.observed_results}
        return tasks


def count_marked_tasks(store):
    """Reads a copy, so that the next daemon finds the write-ahead log as the crash left it."""
    with tempfile.TemporaryDirectory() as directory:
        for suffix in "", "-wal":
            shutil.copy(f"{store}{suffix}", directory)
        return query_store(f"{directory}/{store.name}", "SELECT count(*) FROM tasks WHERE start_mark")[0][0]


@pytest.fixture(params=["crash", "power cut"])
def simulator(sandbox, request):
    return CrashSimulator(sandbox, loses_power=request.param == "power cut")


def test_kill_at_each_step_of_task_lifecycle_keeps_store_consistent(simulator):
    for step in itertools.count(1):
        simulator.start()
        with simulator.connect() as client:
            client.get_executor("default").drain()
            with simulator.faults("kill", step), contextlib.suppress(ConnectionError):
                simulator.wait(client, *simulator.submit(client, [simulator.journal.make_command()]))
                break
        simulator.crash()
    simulator.crash()

    tasks = simulator.verify_runs()
    assert len(simulator.journal.acknowledged) < len(tasks) < step, "some kills must fall in each phase"


def test_state_observed_after_crash_survives_power_loss(sandbox):
    """SIGKILL during a commit leaves the transaction written to the WAL but not synced."""
    simulator = CrashSimulator(sandbox, loses_power=True)
    for step in itertools.count(1, 2):
        simulator.start()
        with simulator.connect() as client, simulator.faults("kill",
                                                             step), contextlib.suppress(ConnectionError):
            client.get_executor("default").submit("true", DelayUSec=HOUR)
            break
        simulator.daemon.process.wait(TIMEOUT)
        seen = []
        for _ in range(2):
            simulator.start()
            with simulator.connect() as client:
                seen.append(client.get_executor("default").list_ids())
            simulator.crash()
        assert seen[0] == seen[1]
    simulator.crash()


def test_kill_at_each_step_of_store_creation_is_recoverable(sandbox, simulator, select_size):
    for step in itertools.count(1, select_size(5, 1)):
        for path in sandbox.state.glob("executord/store.db*"):
            path.unlink()
        with simulator.faults("kill", step), contextlib.suppress(AssertionError):
            simulator.start()
            break
        simulator.crash()
        simulator.start()
        simulator.crash()
    simulator.crash()
    assert step > 20 and simulator.verify_runs() == {}


def generate_load(simulator, client, rng):
    while True:
        commands = [simulator.journal.make_command(rng.choice([0, 0, 0, 0.01, 0.08]))
                    for _ in range(rng.randint(1, 6))]
        options = rng.choice([{}, {}, {"DelayUSec": 5000}, {"Priority": 1}])
        ids = simulator.submit(client, commands, **options)
        if rng.random() < 0.6:
            simulator.wait(client, rng.choice(ids))


def test_random_kills_under_load_keep_store_consistent(simulator, select_size):
    rng = random.Random(1)
    marked_count = 0
    kill_count = select_size(25, 300 if simulator.loses_power else 1200)
    for _ in range(kill_count):
        simulator.start()
        # Also kill from a timer, because the step counter only fires at system calls.
        timer = threading.Timer(rng.uniform(0, 0.15), simulator.daemon.process.kill)
        with simulator.connect() as client, simulator.faults("kill", rng.randint(1, 600)):
            timer.start()
            with pytest.raises(ConnectionError):
                generate_load(simulator, client, random.Random(rng.random()))
        timer.cancel()
        timer.join()
        simulator.crash()
        marked_count += count_marked_tasks(simulator.daemon.store)

    tasks = simulator.verify_runs()
    lost = sum(task["State"] == "lost" for task in tasks.values())
    assert simulator.journal.acknowledged and lost <= marked_count + 2 * WORKERS * kill_count
    print(f"{kill_count} kills, {len(simulator.journal.acknowledged)} acknowledged, "
          f"{len(tasks)} stored, {lost} lost")


def test_kills_during_stream_of_short_tasks_run_none_twice(simulator, select_size):
    """Such tasks start on marks, and several results of each runner wait for a commit."""
    rng = random.Random(2)
    kill_count = select_size(4, 200)
    simulator.faults.environment["FAULTS_SYNC_USEC"] = "5000"
    marked_count = 0
    for _ in range(kill_count):
        simulator.start()
        with simulator.connect() as client:
            ids = simulator.submit(client, [simulator.journal.make_command() for _ in range(120)])
            simulator.wait(client, rng.choice(ids[:60]))
            with simulator.faults("kill", rng.randint(1, 200)), contextlib.suppress(ConnectionError):
                simulator.wait(client, ids[-1])
        simulator.crash()
        marked_count += count_marked_tasks(simulator.daemon.store)

    tasks = simulator.verify_runs()
    lost_count = sum(task["State"] == "lost" for task in tasks.values())
    assert 0 < marked_count and lost_count <= marked_count + 2 * WORKERS * kill_count


def test_power_loss_loses_running_tasks_and_keeps_queue(sandbox, latch):
    simulator = CrashSimulator(sandbox, loses_power=True)
    simulator.start()
    pool = simulator.daemon.connect(direct=True).create_executor("pool", CorePoolSize=2)
    ids = [pool.submit(*latch.make_command(), Retries=retries).id
           for retries in (0, 1)] + [pool.submit("true").id]
    latch.wait(2)
    (sandbox.state / "unflushed").write_text("gone")
    simulator.crash()
    assert not (sandbox.state / "unflushed").exists()

    simulator.start()
    lost, retried, queued = map(simulator.daemon.connect(direct=True).get_task, ids)
    latch.release()
    assert (lost.wait(), lost.Cause) == (("lost", 125), "vanished")
    assert (retried.wait(), retried.Attempt, queued.wait()) == (("succeeded", 0), 2, ("succeeded", 0))
    assert len(latch.get_pids()) == 3
