"""A daemon that executorctl starts inherits no process attributes from its first caller."""
import os
import resource
from pathlib import Path

import pytest

from harness import Client, Ctl, Daemon

PRINT_ATTRIBUTES = (
    "grep -h -e Cpus_allowed_list -e NoNewPrivs -e Umask /proc/self/status; ulimit -Hn; ulimit -Ss; "
    "ulimit -Sv; nice; chrt -p $$ | cut -d: -f2; ionice; cat /proc/self/oom_score_adj")


def run_without_attributes(sandbox, *argv):
    """Submits `argv` without executorctl, so that the task has only the daemon's process attributes."""
    client = Client(Daemon(sandbox).direct_address)
    try:
        return client.get_executor("default").check_output(*argv).decode()
    finally:
        client.close()


def test_autostart_resets_process_attributes(sandbox):
    variables = {"PYTHONPATH": "/venv", "CUDA_VISIBLE_DEVICES": "0", "SLURM_JOB_ID": "1", "LANG": "de_DE",
                 "PATH": f"/venv/bin:{sandbox.environment['PATH']}"}
    sandbox.run("bash", "-c", "ulimit -Ss 4096; umask 0; echo 500 >/proc/self/oom_score_adj; "
                f"taskset -c {min(os.sched_getaffinity(0))} chrt -b 0 ionice -c 3 executorctl list",
                env=variables)
    pid = Client(Daemon(sandbox).direct_address).manager.ProcessId
    environment = Path(f"/proc/{pid}/environ").read_text().split("\0")
    assert not [entry for entry in environment if entry.partition("=")[0] in variables]
    assert os.sched_getaffinity(pid) >= os.sched_getaffinity(0)
    assert os.sched_getscheduler(pid) == os.SCHED_OTHER
    assert resource.prlimit(pid, resource.RLIMIT_STACK)[0] == 8 << 20
    assert run_without_attributes(sandbox, "ionice").startswith("none")
    assert Ctl(sandbox).json("status")["ProcessId"] == pid


@pytest.mark.parametrize("prefix", ["ulimit -n 500;", "nice -n 5", "setpriv --no-new-privs", "chrt -i 0"])
def test_irreversible_restrictions_do_not_affect_later_callers(sandbox, latch, prefix):
    ctl = Ctl(sandbox)
    sandbox.run("bash", "-c", f'{prefix} executorctl submit sh -c "$0"', latch.make_script(after="exit 3"))
    latch.wait()
    ctl("set", "CorePoolSize=2")
    assert ctl("run", "sh", "-c", PRINT_ATTRIBUTES).stdout == sandbox.run("sh", "-c", PRINT_ATTRIBUTES).stdout
    latch.release()
    ctl("wait", 1, status=3)


def test_caller_with_different_restrictions_is_rejected(sandbox):
    sandbox.run("setpriv", "--no-new-privs", "executorctl", "list")
    line = "ulimit -n 500; executorctl run"
    assert "no_new_privs" in sandbox.run("bash", "-c", f"{line} true", status=125).stderr
    sandbox.run("bash", "-c", f"{line} --no-context-check true")


def test_manually_started_daemon_is_not_replaced(sandbox):
    daemon = Daemon(sandbox).start(prefix=["setpriv", "--no-new-privs"])
    assert Ctl(sandbox).json("status")["ProcessId"] == daemon.pid


def test_masked_unit_is_not_started(sandbox):
    unit = sandbox.config / "systemd/user/executord.service"
    unit.parent.mkdir(parents=True)
    unit.symlink_to("/dev/null")
    assert "unmask" in Ctl(sandbox)("list", status=125).stderr
