"""executorctl metrics."""
import shutil

import pytest

from harness import SOURCE


def parse_samples(text):
    lines = [line.split() for line in text.splitlines() if line[0] != "#"]
    return {name: float(value) for name, value in lines}


@pytest.fixture
def sample_workload(client, executor, single_pool, blocking_task):
    for command in ["true", "true", "false"]:
        executor.submit(command).wait()
    single_pool.QueueCapacity = 7
    single_pool.submit("true")
    client.create_executor("odd-name_1.2").Shutdown()


def test_promtool_accepts_output(sandbox, ctl, sample_workload):
    promtool = shutil.which("promtool") or shutil.which("promtool", path=SOURCE / "build-tools")
    if not promtool:
        pytest.skip("promtool is missing; `scripts/packages test` fetches it")
    result = sandbox.run(promtool, "check", "metrics", input=ctl("metrics").stdout)
    assert result.stdout + result.stderr == ""


def test_metric_values(ctl, sample_workload):
    values = parse_samples(ctl("metrics").stdout)
    expected = {
        'tasks_finished_total{executor="default",state="succeeded"}': 2,
        'tasks_finished_total{executor="default",state="failed"}': 1,
        'attempts_total{executor="default"}': 3,
        'queue_capacity{executor="default"}': float("inf"),
        'queue_capacity{executor="single"}': 7,
        'workers_active{executor="single"}': 1,
        'workers_maximum{executor="single"}': 1,
        'tasks_queued{executor="single"}': 1,
        'accepting{executor="single"}': 1,
        'accepting{executor="odd-name_1.2"}': 0,
    }
    assert {name: values["executord_" + name] for name in expected} == expected

    for name in ["executord_queue_wait_seconds", "executord_run_time_seconds"]:
        buckets = [n for key, n in values.items() if key.startswith(name + '_bucket{executor="default"')]
        assert buckets == sorted(buckets) and buckets[-1] == values[name + '_count{executor="default"}'] == 3
    assert values['executord_run_time_seconds_sum{executor="default"}'] > 0


def test_executor_filter_and_json_output(ctl, sample_workload):
    assert all('executor="single"' in name for name in parse_samples(ctl("metrics", "single").stdout))
    [metrics] = ctl.json("metrics", "-e", "default")
    assert (metrics["Finished"]["failed"], sum(metrics["RunTimeBuckets"])) == (1, 3)
    assert "'no'" in ctl("metrics", "no", status=125).stderr
