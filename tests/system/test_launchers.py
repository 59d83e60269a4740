"""Launcher, with a real Slurm on loopback and with systemd-run."""
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from harness import HOUR, SECOND, is_alive, wait_for, wait_until
from system_service import run_as_root, write_file

pytest_plugins = ["system_service"]

SLURM_CONF = """ClusterName=test
SlurmctldHost=localhost
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
StateSaveLocation=/run/slurm
SlurmdSpoolDir=/run/slurm
NodeName=localhost CPUs=2
PartitionName=all Nodes=localhost Default=YES
"""


def list_slurm_jobs():
    return run_as_root("squeue", "--noheader", "--format=%u %T").splitlines()


@pytest.fixture(scope="module")
def slurm(alice):
    if not shutil.which("slurmctld"):
        pytest.skip("Slurm is missing: run scripts/packages test")
    # Without an address besides 127.0.0.1, getaddrinfo() treats IPv4 as not configured.
    run_as_root("ip", "address", "replace", "127.0.0.2/8", "dev", "lo")
    write_file("/etc/hosts", f"127.0.0.1 localhost {socket.gethostname()}\n")
    write_file("/etc/slurm/slurm.conf", SLURM_CONF)
    write_file("/etc/slurm/cgroup.conf", "CgroupPlugin=cgroup/v1\n")
    for directory in "/etc/munge", "/run/munge", "/var/lib/munge", "/var/log/munge", "/run/slurm":
        Path(directory).mkdir(exist_ok=True)
    run_as_root("mungekey")

    run_as_root("systemd-run", "--unit=test-munged", "munged", "--foreground", "--force")
    wait_until(Path("/run/munge/munge.socket.2").exists)
    run_as_root("systemd-run", "--unit=test-slurmctld", "slurmctld", "-D")
    wait_until(lambda: subprocess.run(["scontrol", "ping"], capture_output=True).returncode == 0)
    run_as_root("systemd-run", "--unit=test-slurmd", "slurmd", "-D", "-N", "localhost")
    wait_for(lambda: run_as_root("sinfo", "--noheader", "--format=%T"), "idle")
    yield
    run_as_root("systemctl", "kill", "--signal=KILL", "test-slurmd", "test-slurmctld", "test-munged")


@pytest.fixture
def cluster(slurm, system, alice):
    """alice's proxy for an executor with Launcher=srun."""
    system.create_executor(Launcher=["srun"], CorePoolSize=3)
    yield system.connect(alice).get_executor("shared")
    run_as_root("scancel", "--user=alice", "--signal=KILL")


def test_slurm_runs_command_as_submitter(cluster):
    task = cluster.submit("sh", "-c", 'id -un; pwd; cat; echo "$KEY ${SLURM_JOB_ID:+job}"; exit 3',
                          Environment=["PATH=/usr/bin", "KEY=value"], WorkingDirectory="/tmp",
                          Input=b"input\n", SeparateStderr=True)
    assert task.wait() == ("failed", 3)
    assert task.read_output() == b"alice\n/tmp\ninput\nvalue job\n"
    wait_for(list_slurm_jobs, [])


def test_command_arguments_are_not_parsed_by_srun(cluster):
    arguments = [":", "it's", "", "$HOME", ":", "--help"]
    assert cluster.check_output("printf", r"%s\n", *arguments).decode().splitlines() == arguments
    assert cluster.submit("--version").wait() == ("failed", 127)


def terminate_task(task, method):
    """Returns the final state."""
    if method == "cancel":
        task.Cancel()
    elif method == "kill":
        task.Kill(signal.SIGKILL)
    elif method == "stop":
        run_as_root("systemctl", "stop", "executord")
    return task.wait()[0]


@pytest.mark.parametrize("method, grace_usec, state", [
    ("cancel", 5 * SECOND, "cancelled"), ("cancel", 0, "cancelled"), ("timeout", 0, "timed-out"),
    ("kill", 5 * SECOND, "failed"), ("stop", 0, "failed")])
def test_terminated_task_leaves_no_slurm_job(system, cluster, method, grace_usec, state):
    system.connect().get_executor("shared").KillGraceUSec = grace_usec
    latch = system.create_latch()
    task = cluster.submit(*latch.make_command("trap '' TERM"),
                          TimeoutUSec=2 * SECOND if method == "timeout" else 0)
    if method != "timeout":
        latch.wait()
        assert list_slurm_jobs() == ["alice RUNNING"]
    assert terminate_task(task, method) == state
    wait_for(list_slurm_jobs, [])
    wait_until(lambda: not any(map(is_alive, latch.get_pids())))


@pytest.mark.parametrize("method, state", [("cancel", "cancelled"), ("kill", "failed")])
def test_terminated_task_is_removed_from_slurm_queue(system, cluster, method, state):
    system.connect().get_executor("shared").KillGraceUSec = 0
    latch = system.create_latch()
    running = [cluster.submit(*latch.make_command()) for _ in range(2)]
    latch.wait(2)
    pending = cluster.submit("true")
    wait_until(lambda: b"waiting for resources" in pending.read_output())
    assert terminate_task(pending, method) == state
    wait_for(list_slurm_jobs, ["alice RUNNING"] * 2)
    latch.release(2)
    assert [task.wait() for task in running] == [("succeeded", 0)] * 2


def test_launcher_that_ignores_sigterm_is_killed(system, alice):
    system.create_executor(Launcher=["env"], KillGraceUSec=HOUR)
    latch = system.create_latch()
    task = system.connect(alice).get_executor("shared").submit(*latch.make_command("trap '' TERM"))
    latch.wait()
    assert (terminate_task(task, "kill"), task.Signal) == ("failed", signal.SIGKILL)


def assert_runs_in_a_limited_scope(alice, latch, *ctl):
    id = alice.run(*ctl, "submit", *latch.make_command("id -un"))
    pid = latch.wait()
    scope = Path(f"/proc/{pid}/cgroup").read_text().rpartition("/")[2].strip()
    assert scope.endswith(".scope")
    assert alice.run("systemctl", "--user", "show", "--value", "-p", "MemoryMax", scope) == str(64 << 20)

    alice.run(*ctl, "cancel", id)
    alice.run(*ctl, "wait", id, status=125)
    assert not is_alive(pid)
    assert alice.run(*ctl, "logs", id) == "alice"
    wait_until(lambda: scope not in alice.run("systemctl", "--user", "list-units", "--type=scope"))
    alice.run(*ctl, "run", "sh", "-c", "exit 3", status=3)


SCOPE = "systemd-run --user --scope --quiet --collect -p MemoryMax=64M"


def test_systemd_run_limits_task_of_user_service(alice, service, latch):
    alice.run("executorctl", "create", "limited", f"Launcher={SCOPE}")
    assert_runs_in_a_limited_scope(alice, latch, "executorctl", "-e", "limited")


def test_systemd_run_limits_task_of_system_service(system, alice):
    system.create_executor(Launcher=SCOPE.split())
    assert_runs_in_a_limited_scope(alice, system.create_latch(), "executorctl", "--system", "-e", "shared")


def test_arguments_pass_systemd_run_unchanged(alice, service):
    """Every systemd version expands variables in the arguments of a service, unlike those of a scope."""
    alice.run("executorctl", "create", "units", "Launcher=systemd-run --user --pipe --quiet --collect")
    arguments = ["${HOME}/x", "$USER", "$$"]
    assert alice.run("executorctl", "run", "-e", "units", "echo", *arguments).split() == arguments


def test_command_submitted_inside_allocation_runs_once(cluster, alice):
    assert alice.run("salloc", "--quiet", "--ntasks=2", "--nodes=1", "--overcommit",
                     "executorctl", "--system", "run", "-e", "shared", "echo", "once") == "once"
