"""History and delays when the wall clock jumps, the machine suspends or it reboots."""
from pathlib import Path

import pytest

from harness import HOUR, Daemon, wait_for
from harness.store import open_store

DAY_SECONDS = 86400
YEAR_SECONDS = 365 * DAY_SECONDS
CLOCK_BOOTTIME = 7


@pytest.fixture
def daemon(sandbox, bus):
    return Daemon(sandbox).start_with_fake_clock()


@pytest.fixture
def pool(client):
    return client.create_executor("pool", HistoryAgeUSec=24 * HOUR, HistoryLimit=1)


def submit_failure(pool):
    task = pool.submit("false")
    task.wait()
    return task.id


def wait_for_trimming(pool):
    """Exceeds HistoryLimit with successes, waits until a pass deletes some, and returns the other ids."""
    pool.HistoryLimit = limit = len(pool.list_ids()) + 1
    ids = pool.submit_many([["true"]] * (limit + 1), Label="probe")
    pool.drain()
    wait_for(lambda: len(pool.list_ids(Label="probe")) < len(ids), True)
    return pool.list_ids(Label="")


def simulate_reboot(daemon):
    daemon.stop()
    with open_store(daemon.store) as store:
        store.execute("UPDATE high_water SET boot_stamp = (boot_stamp + (1 << 61)) % (1 << 62)")


@pytest.mark.parametrize("restarts", [False, True])
def test_history_survives_wall_clock_one_year_ahead(daemon, pool, restarts):
    id = submit_failure(pool)
    daemon.set_clock_offset(YEAR_SECONDS)
    if restarts:
        daemon.stop()
        daemon.start_with_fake_clock()
    assert wait_for_trimming(pool) == [id]


def test_history_survives_wall_clock_one_year_behind(daemon, pool):
    daemon.set_clock_offset(-YEAR_SECONDS)
    id = submit_failure(pool)
    simulate_reboot(daemon)
    daemon.start()
    assert wait_for_trimming(pool) == [id]


def test_task_that_finished_while_clock_was_ahead_expires(daemon, pool):
    daemon.set_clock_offset(YEAR_SECONDS)
    submit_failure(pool)
    daemon.set_clock_offset(0)
    pool.HistoryAgeUSec = 1000
    wait_for(pool.list_ids, [])


def test_time_between_boots_counts_toward_history_age(daemon, pool):
    submit_failure(pool)
    simulate_reboot(daemon)
    daemon.set_clock_offset(2 * DAY_SECONDS)
    daemon.start_with_fake_clock()
    wait_for(pool.list_ids, [])


def test_wall_clock_is_used_only_at_first_start_after_boot(daemon, pool):
    id = submit_failure(pool)
    simulate_reboot(daemon)
    daemon.start().stop()
    daemon.set_clock_offset(YEAR_SECONDS)
    daemon.start_with_fake_clock()
    assert wait_for_trimming(pool) == [id]


def test_delay_uses_clock_boottime(daemon, executor):
    def get_timer_clocks():
        lines = (line for path in Path(f"/proc/{daemon.pid}/fdinfo").iterdir()
                 for line in path.read_text().splitlines())
        return [int(line.split()[1]) for line in lines if line.startswith("clockid:")]

    due, late = executor.submit("true", DelayUSec=HOUR), executor.submit("true", DelayUSec=5 * HOUR)
    assert CLOCK_BOOTTIME in get_timer_clocks()
    daemon.stop_for_restart()
    daemon.start_with_fake_clock(suspended_seconds=9000)
    assert due.wait() == ("succeeded", 0)
    assert late.WaitReason.startswith("delayed for another 2h")
