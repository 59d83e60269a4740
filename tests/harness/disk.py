"""A state directory on a small file system, for ENOSPC tests."""
import errno
import subprocess
from pathlib import Path

import pytest

from .waiting import wait_until


class SmallDisk:
    """A 24 MiB tmpfs over the state directory, in a mount namespace that `prefix` enters."""

    def __init__(self, sandbox):
        script = 'mount -t tmpfs -o size=24M tmpfs "$0" && echo && exec sleep infinity'
        namespace_process = sandbox.spawn("unshare", "--mount", "sh", "-c", script, sandbox.state,
                                          stdout=subprocess.PIPE)
        with namespace_process.stdout:
            if not namespace_process.stdout.readline():
                pytest.skip("mounting a tmpfs needs root")
        self.prefix = ["nsenter", f"--mount=/proc/{namespace_process.pid}/ns/mnt"]
        self.filler_path = Path(f"/proc/{namespace_process.pid}/root{sandbox.state}/filler")
        self.wal_path = self.filler_path.with_name("executord") / "store.db-wal"

    def fill(self):
        with open(self.filler_path, "ab", buffering=0) as file, pytest.raises(OSError) as raised:
            while True:
                file.write(bytes(1 << 20))
        assert raised.value.errno == errno.ENOSPC

    def fill_when_idle(self):
        """Fills the disk after the idle daemon has truncated its WAL, so that no write has free space."""
        wait_until(lambda: self.wal_path.stat().st_size == 0)
        self.fill()
