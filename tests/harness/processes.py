"""Finds and kills the descendants of the test process, including daemonized ones."""
import contextlib
import ctypes
import os
import signal
from pathlib import Path

from .waiting import wait_until

PR_SET_CHILD_SUBREAPER = 36


def become_subreaper():
    """Makes orphaned descendants reparent to this process, so that list_children() finds them."""
    if ctypes.CDLL(None, use_errno=True).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) < 0:
        raise OSError(ctypes.get_errno(), "prctl")


def read_stat_fields(pid):
    """The fields of /proc/PID/stat from the state on, or None if there is no such process."""
    try:
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return None


def is_alive(pid):
    """Whether `pid` exists and is not a zombie."""
    fields = read_stat_fields(pid)
    return fields is not None and fields[0] not in b"ZX"


def list_children(parent):
    """Returns the pids of the children of `parent`, including zombies."""
    pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
    return [pid for pid in pids if (fields := read_stat_fields(pid)) and int(fields[1]) == parent]


def kill_descendants():
    """Kills and reaps one generation at a time. An unreaped child's pid cannot have been reused."""
    def kill_children():
        """Returns True if no child was left."""
        pids = list_children(os.getpid())
        for pid in pids:
            with contextlib.suppress(ProcessLookupError, ChildProcessError):
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)
        return not pids

    wait_until(kill_children, "the test's processes to end")


def get_cpu_seconds(pid):
    return sum(map(int, read_stat_fields(pid)[11:13])) / os.sysconf("SC_CLK_TCK")
