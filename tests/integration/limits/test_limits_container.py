"""Quotas under a container's memory limit."""
import pytest

from harness import Daemon

TASK_BYTES, MEMORY_PARTS = 160, 8


@pytest.mark.parametrize("memory_max, expected_count", [(100 * TASK_BYTES * MEMORY_PARTS, 100), ("max", 101)])
def test_task_quota_follows_memory_max(sandbox, bus, memory_max, expected_count):
    script = 'mount -t tmpfs tmpfs /sys/fs/cgroup && echo $0 >/sys/fs/cgroup/memory.max && exec "$@"'
    prefix = ["unshare", "--mount", "sh", "-c", script, memory_max]
    if sandbox.run(*prefix, "true", status=None).returncode:
        pytest.skip("mounting a tmpfs needs root")
    pool = Daemon(sandbox).start(prefix=prefix).connect().get_executor("default")
    pool.Pause()
    ids, _ = pool.SubmitMany([[b"true"]] * 101, {})
    assert len(ids) == expected_count
