"""A task's process tree ends where /proc hides processes or lacks `children` files, or pidfds are denied."""
import os
import shlex
import signal

import pytest

from harness import BUILD, SECOND, Daemon, is_alive, wait_until

DENY_CALL = BUILD / "tests/programs/deny-call"
NO_CHILDREN = ["env", f"LD_PRELOAD={BUILD}/tests/programs/no-children.so"]

# Outside the exempt group and without CAP_SYS_PTRACE, root sees no more than any user.
HIDEPID = ["unshare", "--mount", "sh", "-c",
           'mount -t proc -o hidepid=2,gid=65533 proc /proc && exec "$@"', "-",
           "setpriv", "--bounding-set=-sys_ptrace", "--inh-caps=-sys_ptrace"]

PREFIXES = {
    "pidfd_open": [DENY_CALL, "pidfd_open"],
    "pidfd_send_signal": [DENY_CALL, "pidfd_send_signal"],
    "no-children": NO_CHILDREN,
    "hidepid": HIDEPID,
    "all": [*HIDEPID, *NO_CHILDREN, DENY_CALL, "pidfd_open"],
}

# Four processes that are not dumpable, and so hidden: a parent, its child, and two in another session.
TREE = """
import ctypes, os, signal, sys
ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)
if os.fork() == 0:
    pass
elif os.fork() == 0:
    os.setsid()
    if os.fork() != 0 and os.fork() != 0:
        os._exit(0)
with open(sys.argv[1], "a") as file:
    print(os.getpid(), file=file)
signal.pause()
"""


@pytest.fixture(params=PREFIXES)
def start_daemon(request, sandbox, bus):
    prefix = PREFIXES[request.param]
    if "unshare" in prefix and sandbox.run(*HIDEPID, "true", status=None).returncode != 0:
        pytest.skip("needs the right to mount /proc")
    daemon = Daemon(sandbox)
    return lambda: daemon.start(prefix=prefix, env=sandbox.make_preload_environment())


@pytest.fixture
def daemon(start_daemon):
    return start_daemon()


def submit_tree(sandbox, executor, script='exec "$@"', **options):
    path = sandbox.make_unique_path("pids")
    path.touch()
    task = executor.submit("sh", "-c", script, "-", "/usr/bin/python3", "-c", TREE, str(path), **options)
    wait_until(lambda: len(path.read_text().split()) == 4, "the tree to start")
    return task, [int(pid) for pid in path.read_text().split()]


def assert_tree_ends(task, pids, state):
    assert task.wait()[0] == state
    wait_until(lambda: not any(map(is_alive, pids)), "the tree to end")


def test_timeout_terminates_process_tree(sandbox, executor):
    path = sandbox.home / "pids"
    path.touch()
    task = executor.submit("/usr/bin/python3", "-c", TREE, str(path), TimeoutUSec=SECOND // 2)
    assert task.wait()[0] == "timed-out"
    assert not any(is_alive(int(pid)) for pid in path.read_text().split())


def test_cancel_terminates_process_tree_of_adopted_task(sandbox, daemon, start_daemon, executor):
    task, pids = submit_tree(sandbox, executor, '"$@"; :')
    daemon.crash()
    start_daemon()
    task.Cancel()
    assert_tree_ends(task, pids, "cancelled")


def test_killing_runner_terminates_process_tree(sandbox, executor):
    runner_pid = sandbox.home / "runner"
    task, pids = submit_tree(sandbox, executor, f'echo $PPID >{shlex.quote(str(runner_pid))}; exec "$@"')
    os.kill(int(runner_pid.read_text()), signal.SIGKILL)
    assert_tree_ends(task, pids, "lost")


def test_task_waits_for_its_session(sandbox, executor):
    task, pids = submit_tree(sandbox, executor, '"$@" &')
    wait_until(lambda: task.RemainingProcesses, "the remaining processes")
    task.Kill(signal.SIGTERM)
    assert_tree_ends(task, pids, "failed")
    assert task.TerminatedProcessCount == 2
