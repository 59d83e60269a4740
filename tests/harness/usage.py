"""Resource usage and resource limits of a daemon process."""
import contextlib
import os
import resource
from pathlib import Path

import pytest

from .sandbox import is_built_with

MIB = 1 << 20

skip_with_sanitizer = pytest.mark.skipif(is_built_with("asan") or is_built_with("tsan"),
                                         reason="a sanitizer has its own allocator, and reserves terabytes")


def count_descriptors(daemon):
    return len(os.listdir(f"/proc/{daemon.pid}/fd"))


def count_non_store_descriptors(daemon):
    """Excludes the store's descriptors, which readers open at any time and SQLite caches."""
    targets = []
    for link in Path(f"/proc/{daemon.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            targets.append(os.readlink(link))
    return sum("store.db" not in target for target in targets)


def _read_status_bytes(daemon, name):
    return int(Path(f"/proc/{daemon.pid}/status").read_text().partition(f"{name}:")[2].split()[0]) * 1024


def get_peak_bytes(daemon):
    return _read_status_bytes(daemon, "VmHWM")


def get_data_bytes(daemon):
    """Returns VmData, the size that RLIMIT_DATA limits."""
    return _read_status_bytes(daemon, "VmData")


def make_prlimit_prefix(**limits):
    """Returns a `prefix` for Daemon.start() that sets `limits`, such as nofile=256."""
    return ["prlimit", *(f"--{name}={value}" for name, value in limits.items())]


def set_soft_limit(daemon, resource_id, value):
    """Sets the soft limit of `resource_id` to `value`, and returns the previous one."""
    soft, hard = resource.prlimit(daemon.pid, resource_id)
    resource.prlimit(daemon.pid, resource_id, (value, hard))
    return soft
