"""Helpers shared by the tests of executorctl."""
import re
from pathlib import Path

from .waiting import wait_until

BASH_ENVIRONMENT = {"SHELL": "/bin/bash"}


def make_number_lines(count, start=0):
    """Returns `count` consecutive integers from `start`, one per line."""
    return "".join(f"{number}\n" for number in range(start, start + count))


def wait_for_pending_calls(daemon, *processes):
    """Waits until each of `processes` is blocked in a call: it sleeps across several daemon round trips."""
    probe = daemon.connect()

    def read_scheduler_states():
        texts = (Path(f"/proc/{process.pid}/status").read_text() for process in processes)
        return [re.findall(r"\n(?:State|voluntary_ctxt_switches):\s+(\w+)", text) for text in texts]

    def are_blocked():
        before = read_scheduler_states()
        for _ in range(3):
            probe.get_executor("default").Resume()
            probe.manager.CountTasks({})
        return all(state == "S" for state, _ in before) and read_scheduler_states() == before

    wait_until(are_blocked, "the clients to block in their calls")
