"""A state directory that is not durable: deleted, replaced, or on a network file system."""
import shutil
import subprocess

import pytest

from harness import Daemon, expect_error, wait_for
from harness.faults import Faults


def replace_with_copy(path):
    moved = path.rename(path.with_name("moved"))
    subprocess.run(["cp", "-a", moved, path], check=True)


@pytest.mark.parametrize("name, remove", [
    ("", shutil.rmtree), ("", replace_with_copy), ("output", shutil.rmtree), ("output", replace_with_copy),
    ("store.db", replace_with_copy), ("store.db", lambda path: path.unlink()),
    ("store.db-wal", lambda path: path.unlink())])
def test_changes_are_rejected_after_files_are_deleted_or_replaced(sandbox, daemon, client, executor, name,
                                                                  remove):
    remove(daemon.store.parent / name)
    with expect_error("Storage", "deleted or replaced", "restart the service"):
        executor.submit("touch", "ran")
    with expect_error("Storage"):
        client.create_executor("new")
    wait_for(lambda: "deleted or replaced" in client.manager.StorageError, True)
    assert not (sandbox.home / "ran").exists()


def test_restart_creates_empty_store_after_deletion(daemon, ctl, single_pool, blocking_task):
    shutil.rmtree(daemon.store.parent)
    assert "restart the service" in ctl("submit", "true", status=125).stderr
    daemon.stop()
    daemon.start()
    assert ctl("run", "echo", "again").stdout == "again\n"


def test_daemon_recovers_when_directory_is_restored(daemon, single_pool, blocking_task, latch):
    moved = daemon.store.parent.rename(daemon.store.parent.with_name("moved"))
    latch.release()
    with expect_error("Storage"):
        single_pool.submit("true")
    moved.rename(daemon.store.parent)
    assert (blocking_task.wait(), single_pool.submit("true").wait()) == (("succeeded", 0), ("succeeded", 0))


@pytest.mark.parametrize("magic, name", [(0x6969, "NFS"), (0xfe534d42, "SMB"), (0x0bd00bd0, "Lustre")])
def test_network_file_system_is_rejected(sandbox, magic, name):
    faults = Faults(sandbox)
    with faults("file-system", magic):
        error = sandbox.run(Daemon.PROGRAM, env=faults.environment, status=1).stderr
    assert all(fragment in error for fragment in (f"is on {name}", "symbolic link", "XDG_STATE_HOME"))
    assert not Daemon(sandbox).store.exists()


def test_state_directory_may_be_symbolic_link(sandbox, bus):
    (sandbox.home / "local").mkdir()
    (sandbox.state / "executord").symlink_to(sandbox.home / "local")
    assert Daemon(sandbox).start().connect().get_executor("default").check_output("echo", "ok") == b"ok\n"
