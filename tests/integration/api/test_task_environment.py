"""Environment variables, slot numbers and process attributes of a task."""
import os
import resource

import pytest

from harness import expect_error
from harness.store import open_store

PRINT_SLOT = 'echo "$EXECUTOR_SLOT"'


def start_blocked_task(sandbox, executor):
    """Returns the running task, the latch that blocks it, and its slot number."""
    latch, path = sandbox.create_latch(), sandbox.make_unique_path("slot")
    task = executor.submit(*latch.make_command(f"{PRINT_SLOT} >{path}"))
    latch.wait()
    return task, latch, int(path.read_text())


def finish_task(task, latch):
    latch.release()
    assert task.wait() == ("succeeded", 0)


@pytest.mark.parametrize("stop_method", ["stop_for_restart", "crash"])
def test_running_task_keeps_its_slot_across_restart(sandbox, daemon, client, stop_method):
    pool = client.create_executor("pool", CorePoolSize=3)
    first, second, third = (start_blocked_task(sandbox, pool) for _ in range(3))
    assert [slot for _, _, slot in (first, second, third)] == [1, 2, 3]
    finish_task(*first[:2])

    getattr(daemon, stop_method)()
    daemon.start()
    assert start_blocked_task(sandbox, pool)[2] == 1
    finish_task(*third[:2])
    assert start_blocked_task(sandbox, pool)[2] == 3


def test_unstored_slot_is_recovered_from_command_environment(sandbox, daemon, client):
    pool = client.create_executor("pool", CorePoolSize=3)
    first, _ = (start_blocked_task(sandbox, pool) for _ in range(2))
    finish_task(*first[:2])
    daemon.stop_for_restart()
    with open_store(daemon.store) as connection:
        connection.execute("UPDATE tasks SET slot_number = NULL")
    daemon.start()
    assert [start_blocked_task(sandbox, pool)[2] for _ in range(2)] == [1, 3]


def test_slots_stay_within_maximum_after_shrinking(sandbox, client):
    pool = client.create_executor("pool", CorePoolSize=4)
    running = [start_blocked_task(sandbox, pool) for _ in range(4)]
    pool.CorePoolSize = 2
    for task, latch, _ in running:
        finish_task(task, latch)
    assert [start_blocked_task(sandbox, pool)[2] for _ in range(2)] == [1, 2]


def test_slots_stay_unique_during_resize(sandbox, client):
    pool = client.create_executor("pool", CorePoolSize=4)
    claim_slot = ["sh", "-ec", 'slot=$EXECUTOR_SLOT; mkdir $slot; test $slot -le 6; rmdir $slot']
    for size in 1, 6, 2, 5, 3:
        pool.submit_many([claim_slot] * 30)
        pool.CorePoolSize = size
    pool.drain()
    assert pool.CountTasks({}) == {"succeeded": 150}


def test_environment_precedence_is_task_executor_caller(client):
    pool = client.create_executor("pool", Environment=["B=executor", "C=executor"])
    output = pool.check_output("/bin/sh", "-c", 'echo $A $B $C ${HOME-unset} $EXECUTOR_SLOT',
                               InheritedEnvironment=["A=caller", "B=caller", "C=caller", "EXECUTOR_SLOT=9"],
                               Environment=["C=task"])
    assert output == b"caller executor task unset 1\n"


def test_process_attributes_survive_restart_and_retry(daemon, executor):
    cpu = max(os.sched_getaffinity(0))
    executor.Pause()
    task = executor.submit(
        "bash", "-c", "ulimit -Sn; ulimit -Hn; nice; taskset -cp $$ | cut -d: -f2; ionice; chrt -p $$ | "
        "grep -o 'SCHED_.*'; cat /proc/self/oom_score_adj; exit 1",
        ProcessAttributes=["LimitNOFILE=300:400", "Nice=19", f"CPUAffinity={cpu}", f"IOPriority={3 << 13}",
                           f"CPUSchedulingPolicy={os.SCHED_BATCH}", "OOMScoreAdjust=1000"])
    daemon.restart()
    executor.Resume()
    task.wait()
    retry = executor.client.get_task(task.Retry())
    retry.wait()
    assert retry.read_output().decode().split() == ["300", "400", "19", str(cpu), "idle", "SCHED_BATCH",
                                                    "1000"]


def test_task_hard_limit_is_capped_at_service_limit(executor):
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    output = executor.check_output("bash", "-c", "ulimit -Sn; ulimit -Hn",
                                   ProcessAttributes=["LimitNOFILE=infinity"])
    assert output.split() == [b"%d" % hard_limit] * 2


@pytest.mark.parametrize("attribute", [
    "LimitNOFILE=2:1", "LimitNOFILE=", "LimitSTACK=8M", "LimitLOCKS=1", "Nice=20", "Nice", "CPUAffinity=3-1",
    "CPUAffinity=0,", "CPUAffinity=1024", "OOMScoreAdjust=-1000", "Color=blue"])
def test_invalid_process_attribute_is_rejected(executor, attribute):
    with expect_error("InvalidArgs", attribute, "expected"):
        executor.submit("true", ProcessAttributes=[attribute])


@pytest.mark.parametrize("option, value", [("ExitType", "cgroup"), ("InputMode", "tty"), ("OutputLimit", 0)])
def test_invalid_option_value_is_rejected(executor, option, value):
    with expect_error("InvalidArgs", option, value, "expected"):
        executor.submit("true", **{option: value})


@pytest.mark.parametrize("context, cause", [
    ("MountNamespace=4:1", "mount namespace"), ("NetworkNamespace=4:1", "network namespace"),
    ("Root=1:1", "root directory"), ("Group=54321", "newgrp"), ("SupplementaryGroup=54321", "group 54321")])
def test_mismatched_caller_context_is_rejected(executor, context, cause):
    with expect_error("InvalidArgs", cause, "--no-context-check"):
        executor.submit("true", CallerContext=[context])
    assert executor.list_ids() == []


@pytest.mark.skipif(os.geteuid() != 0, reason="changing namespaces and groups needs root")
@pytest.mark.parametrize("prefix, cause", [
    (["unshare", "--mount"], "mount namespace"), (["unshare", "--net"], "network namespace"),
    (["setpriv", "--regid=54321", "--keep-groups"], "54321")])
@pytest.mark.parametrize("verb", ["run", "submit", "map"])
def test_executorctl_reports_mismatched_context(sandbox, ctl, executor, prefix, cause, verb):
    result = sandbox.run(*prefix, ctl.PROGRAM, verb, "true", input="item\n", status=125)
    assert cause in result.stderr and executor.list_ids() == []
    sandbox.run(*prefix, ctl.PROGRAM, verb, "--no-context-check", "true", input="item\n")
