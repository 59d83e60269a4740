"""Stores of format 1 under the current daemon.

store-v1-dependencies.tar.gz was written by a daemon of format 1, which was then killed. FLAKY stands for a
command that fails until $HOME/fixed exists.

    1 FLAKY; 2, 3 after 1, submitted together; 4 after 2      11 failed, retried as 13, a success; 12 after 11
    5 FLAKY, retried as 7, retried as 8; 6 after 5            14 delayed; 15, 16 after 14; 16 cancelled
    9 failed and deleted; 10 after 9                          17 a failed Run: FLAKY, then cat
    18 a queued request; 19 a queued Run; 20 running and cancelled; 21 backing off
"""
import contextlib
import itertools
import re
import shutil
import signal
import subprocess
import tarfile
import time
from pathlib import Path

import pytest

from harness import HOUR, SOURCE, Daemon, expect_error
from harness.disk import SmallDisk
from harness.faults import Faults, list_all_tasks
from harness.store import execute_script, open_store, query_store, repair_store

ARCHIVE = SOURCE / "tests/integration/store/store-v1-dependencies.tar.gz"
SUCCESS = ("succeeded", 0)


def extract_store(directory):
    shutil.rmtree(directory / "executord", ignore_errors=True)
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(directory)
    return directory / "executord/store.db"


def dump_store(path):
    """Returns (format, SQL dump). Opens a copy, so that SQLite does not recover the original files."""
    copy = path.parent.with_name("copy")
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(path.parent, copy, ignore=shutil.ignore_patterns("*-reserve", "*-shm", "socket"))
    with open_store(copy / path.name) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return connection.execute("PRAGMA user_version").fetchone()[0], list(connection.iterdump())


def check_migrated(client):
    assert set(list_all_tasks(client.manager)) >= set(range(1, 22)) - {9}
    assert client.get_task(15).WaitReason == "after task 14"
    with expect_error("Busy", "depends on task 8"):
        client.get_task(6).Retry()


@pytest.fixture
def old_store(sandbox, bus):
    return extract_store(sandbox.state)


def test_unfinished_tasks_resume_after_migration(sandbox, old_store):
    client = Daemon(sandbox).start().connect()
    get_task = client.get_task
    client.get_executor("warm").Resume()
    assert (get_task(18).wait(), get_task(18).read_output().strip()) == (SUCCESS, b"request")
    assert (get_task(19).wait()[0], get_task(19).Cause) == ("cancelled", "service-restart")
    assert get_task(20).wait()[0] == "lost"
    assert (get_task(21).wait(), get_task(21).Attempt, get_task(21).read_output()) == (
        ("failed", 1), 2, b"old\n")
    assert get_task(14).WaitReason.startswith("delayed")
    get_task(14).Cancel()
    assert (get_task(15).wait()[0], get_task(15).Cause) == ("cancelled", "dependency")


def test_retries_of_old_tasks_keep_their_dependencies(sandbox, old_store):
    client = Daemon(sandbox).start().connect()
    get_task = client.get_task
    for dependent, dependency in (2, 1), (3, 1), (4, 2), (6, 8), (10, 9):
        with expect_error("Busy", f"depends on task {dependency},"):
            get_task(dependent).Retry()
    assert get_task(get_task(16).Retry()).WaitReason == "after task 14"
    assert client.get_executor("old").submit("true", After=[11]).wait() == SUCCESS

    (sandbox.home / "fixed").touch()
    copies = [get_task(get_task(id).Retry()) for id in (1, 2, 3, 4, 8, 6, 12)]
    assert [copy.wait() for copy in copies] == [SUCCESS] * 7
    # The input of a Run is not stored, so cat fails.
    assert get_task(get_task(17).Retry()).wait() == ("failed", 1)


def test_delay_of_format_1_is_measured_from_its_monotonic_stamp(sandbox, old_store):
    first, second = Path("/proc/sys/kernel/random/boot_id").read_text().split("-")[:2]
    stamp = (int(first, 16) << 30 | int(second, 16) << 14) + time.monotonic_ns() // 1000
    query_store(old_store, "UPDATE tasks SET runner = ?, submit_time = 1, due_time = ? WHERE id = 14", stamp,
                HOUR)
    daemon = Daemon(sandbox).start_with_fake_clock(suspended_seconds=7200)  # before the stamp was taken
    assert re.match("delayed for another (1h|59min)", daemon.connect().get_task(14).WaitReason)


@pytest.mark.parametrize("loses_power", [False, True])
def test_kill_at_any_step_leaves_migration_atomic(sandbox, loses_power):
    faults, daemon = Faults(sandbox), Daemon(sandbox)
    original, formats = dump_store(extract_store(sandbox.state)), []
    for step in itertools.count(1):
        extract_store(sandbox.state)
        if loses_power:
            shutil.rmtree(faults.directory / "disk", ignore_errors=True)
            faults.track_syncs()
        with faults("kill", step):
            sandbox.run(Daemon.PROGRAM, env=faults.environment, status=-signal.SIGKILL)
        if loses_power:
            (sandbox.runtime / "executord").mkdir(exist_ok=True)
            faults.simulate_power_loss()

        dump = dump_store(daemon.store)
        formats.append(dump[0])
        assert dump == original or dump[0] == 3
        with contextlib.closing(daemon.start().connect(direct=True)) as client:
            check_migrated(client)
        daemon.crash()
        if formats.count(3) == 10:
            break
    assert formats == sorted(formats) and formats.count(1) > 10


def test_full_disk_leaves_format_1_intact(sandbox, bus):
    disk = SmallDisk(sandbox)
    store = extract_store(disk.filler_path.parent)
    for spare_bytes in itertools.count(36 << 10, 16 << 10):  # 36 KiB is enough for the WAL index
        disk.fill()
        subprocess.run(["truncate", f"--size=-{spare_bytes}", disk.filler_path], check=True)
        process = sandbox.spawn(*disk.prefix, Daemon.PROGRAM, stderr=subprocess.PIPE, text=True)
        with process.stderr:
            message = next(line for line in process.stderr if "Cannot" in line or "Recovered" in line)
            if "Recovered" in message:
                process.kill()
            process.wait()
        if "Recovered" in message:
            break
        assert all(fragment in message
                   for fragment in ("full", "intact, in format 1", "Free some disk space"))
        copy = sandbox.home / "state/executord"
        shutil.copytree(store.parent, copy, dirs_exist_ok=True)
        assert dump_store(copy / "store.db") == dump_store(extract_store(sandbox.home / "expected"))
        shutil.rmtree(copy)
    assert spare_bytes > 36 << 10
    disk.filler_path.unlink()
    check_migrated(Daemon(sandbox).start(prefix=disk.prefix).connect())


@pytest.mark.parametrize("is_migrated", [False, True])
def test_repair_commands_work_for_both_formats(sandbox, old_store, is_migrated):
    daemon = Daemon(sandbox)
    if is_migrated:
        daemon.start().stop()
    repair_store(sandbox, old_store)
    daemon.start().restart()
    check_migrated(daemon.connect())


def test_schema_is_compared_by_structure_not_text(sandbox, old_store):
    execute_script(old_store, "DROP INDEX blobs_by_hash; create index [blobs_by_hash] on blobs(\n hash )")
    check_migrated(Daemon(sandbox).start().connect())


@pytest.mark.parametrize("corrupting_sql", [
    "DROP INDEX by_label", "ALTER TABLE tasks DROP COLUMN signal", "ALTER TABLE tasks ADD extra",
    "DROP INDEX blobs_by_hash; CREATE INDEX blobs_by_hash ON blobs (uses)", "PRAGMA user_version = 2"])
def test_old_store_with_altered_tables_is_not_migrated(sandbox, old_store, corrupting_sql):
    execute_script(old_store, corrupting_sql)
    before = old_store.read_bytes()
    assert "missing or altered" in sandbox.run(Daemon.PROGRAM, status=1).stderr
    assert old_store.read_bytes() == before


def test_migrated_schema_equals_new_schema(sandbox, old_store):
    def get_schema():
        daemon = Daemon(sandbox).start()
        daemon.stop()
        return query_store(daemon.store, "SELECT name, sql FROM sqlite_schema ORDER BY name")

    migrated = get_schema()
    shutil.rmtree(old_store.parent)
    assert get_schema() == migrated


@pytest.mark.parametrize("limit, is_in_file", [(0, False), (101, False), (9001, True), (5 << 20, True)])
@pytest.mark.parametrize("is_truncated", [True, False])
def test_omitted_output_is_counted_from_truncation_marker(sandbox, old_store, limit, is_in_file,
                                                          is_truncated):
    tail_size = min(limit // 2, 1 << 20) if is_truncated else limit + 9
    marker = b"\n[executord: 12345 bytes of output left out]\n"
    output = b"h" * (limit - tail_size) + marker + b"t" * tail_size
    if is_in_file:
        (old_store.parent / "output").mkdir(exist_ok=True)
        (old_store.parent / "output/1.out").write_bytes(output)
    query_store(old_store, "UPDATE tasks SET output = ?, output_files = ?, output_bytes = ? WHERE id = 1",
                None if is_in_file else output, is_in_file, len(output))
    assert Daemon(sandbox).start().connect().get_task(1).OmittedOutputBytes == (12345 if is_truncated else 0)
