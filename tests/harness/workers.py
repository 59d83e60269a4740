"""Warm workers for the tests."""
import os
import shlex
import sys

from .sandbox import BUILD

ECHO = [str(BUILD / "docs/worker")]
PYTHON = os.environ.get("EXECUTORD_TEST_PYTHON", sys.executable)


def make_python_command(*arguments):
    return [PYTHON, str(BUILD / "ipc/python/executord-python"), *arguments]


def make_shell_worker(before=":", after=":"):
    """Returns a worker that evaluates each request as shell code. `reply TEXT [STATUS]` responds."""
    return ["sh", "-c", f"""
        reply() {{ printf '%d %d\\n%s' "${{2-0}}" ${{#1}} "$1" >&3; }}
        {before}
        while read -r length <&3; do eval "$(head -c "$length" <&3)"; done
        {after}"""]


def get_worker_pid(pool):
    """Returns the pid of the shell worker that handles the next call."""
    return int(pool.CallText("reply $$"))


def start_blocked_call(pool, latch, after="reply $$", **options):
    """Sends a call that blocks a shell worker until `latch` is released."""
    return pool.call_async("Call", latch.make_script(after=after).encode(), options)


def format_worker_setting(command):
    """Returns `command` as a KEY=VALUE argument for executorctl."""
    return f"WorkerCommand={shlex.join(command)}"
