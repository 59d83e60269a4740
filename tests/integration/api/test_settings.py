"""Settings as properties, Configure and Revert."""
import os

import pytest

from harness import FOREVER, HOUR, SECOND, Daemon, Typed, expect_error
from harness.client import SETTING_TYPES
from harness.usage import MIB, make_prlimit_prefix, skip_with_sanitizer

CPU_COUNT = len(os.sched_getaffinity(0))
UNBOUNDED = 2**32 - 1

# Maps each setting to (default value, non-default value).
VALUES = {
    "CorePoolSize": (CPU_COUNT, 1000), "MaximumPoolSize": (CPU_COUNT, 2000),
    "KeepAliveTimeUSec": (60 * SECOND, HOUR),
    "AllowCoreThreadTimeOut": (False, True), "QueueCapacity": (UNBOUNDED, 0),
    "Growth": ("auto", "queue-first"),
    "RejectionPolicy": ("abort", "block"), "Nice": (0, 7), "TaskTimeoutUSec": (FOREVER, HOUR),
    "KillGraceUSec": (5 * SECOND, 1), "Environment": ([], ["A=1 '2'", "B="]),
    "WorkingDirectory": ("", "/tmp"), "OutputLimit": (2**30, 12345), "HistoryLimit": (100000, 5),
    "HistoryAgeUSec": (720 * HOUR, FOREVER), "HistoryBytes": (10 * 2**30, 2**40), "Ephemeral": (False, False),
    "WorkerCommand": ([], ["cat", ""]), "WorkerProtocol": ("frames", "lines"),
    "WorkerMaxTasks": (UNBOUNDED, 3), "Launcher": ([], ["env", "A=b c"]),
    "User": ("", ""), "AllowUsers": ([], []), "AllowGroups": ([], []), "ExitType": ("session", "main"),
}
DEFAULTS = {name: values[0] for name, values in VALUES.items()}
NON_DEFAULTS = {name: values[1] for name, values in VALUES.items()}


def get_settings(executor):
    return dict(zip(SETTING_TYPES, executor.get(*SETTING_TYPES)))


def test_settings_have_expected_defaults(client, executor):
    pool = client.create_executor("pool")
    assert get_settings(pool) == DEFAULTS
    assert pool.Origins == dict.fromkeys(DEFAULTS, "default")
    assert get_settings(executor) == {**DEFAULTS, "AllowCoreThreadTimeOut": True}


@pytest.mark.parametrize("name, value",
                         [("User", "bob"), ("AllowUsers", ["bob"]), ("AllowGroups", ["staff"])])
def test_user_service_rejects_system_service_settings(executor, name, value):
    with expect_error("InvalidArgs", f"{name} is for the system service"):
        setattr(executor, name, value)
    assert getattr(executor, name) == DEFAULTS[name]


def test_every_setting_is_writable_persistent_and_revertible(daemon, client):
    pool = client.create_executor("pool")
    for name, value in NON_DEFAULTS.items():
        setattr(pool, name, value)
        assert getattr(pool, name) == value
    daemon.restart()
    assert get_settings(pool) == NON_DEFAULTS
    assert pool.Origins == dict.fromkeys(NON_DEFAULTS, "runtime")

    pool.Revert()
    assert get_settings(pool) == DEFAULTS
    daemon.restart()
    assert pool.Origins == dict.fromkeys(DEFAULTS, "default")


def test_revert_restores_file_value(sandbox, client):
    path = sandbox.write_config("pool", "[Executor]\nQueueCapacity=5\n")
    client.manager.Reload()
    pool = client.get_executor("pool")
    pool.QueueCapacity = 6
    client.manager.Reload()
    assert (pool.QueueCapacity, pool.Origins["QueueCapacity"]) == (6, "runtime")
    pool.Revert()
    assert (pool.QueueCapacity, pool.Origins["QueueCapacity"]) == (5, str(path))


def test_unset_pool_size_is_derived_from_other_size(client):
    for name, changes in {"CorePoolSize": [(1, (1, 1)), (50, (50, 50)), (0, (0, 1))],
                          "MaximumPoolSize": [(1, (1, 1)),
                                              (CPU_COUNT + 5, (CPU_COUNT, CPU_COUNT + 5))]}.items():
        pool = client.create_executor(name)
        for value, sizes in changes:
            setattr(pool, name, value)
            assert pool.get("CorePoolSize", "MaximumPoolSize") == sizes


@pytest.mark.parametrize("order", [list, reversed])
def test_configure_sets_both_sizes_in_either_order(client, order):
    pool = client.create_executor("pool", CorePoolSize=2, MaximumPoolSize=4)
    for sizes in (8, 16), (2, 4):
        pool.Configure(dict(order(list(zip(["CorePoolSize", "MaximumPoolSize"], sizes)))))
        assert pool.get("CorePoolSize", "MaximumPoolSize") == sizes


def test_invalid_value_is_reported_and_changes_nothing(any_client):
    pool = any_client.create_executor("pool", CorePoolSize=2, MaximumPoolSize=4, AllowCoreThreadTimeOut=True)
    before = pool.get_properties()
    for name, value in [("CorePoolSize", 5), ("MaximumPoolSize", 1), ("MaximumPoolSize", 0),
                        ("MaximumPoolSize", 10001), ("KeepAliveTimeUSec", 0), ("Growth", "fast"),
                        ("RejectionPolicy", ""), ("Environment", ["A"]), ("WorkingDirectory", "here"),
                        ("Nice", 20), ("CorePoolSize", Typed("s", "3"))]:
        with expect_error("InvalidArgs", name.removesuffix("USec")):
            pool.Configure({"QueueCapacity": 9, name: value})
        with expect_error("InvalidArgs"):
            setattr(pool, name, value)
    with expect_error("InvalidArgs", "Colour"):
        pool.Configure({"QueueCapacity": 9, "Colour": Typed("s", "red")})
    assert pool.get_properties() == before


def test_settings_apply_to_command(client):
    pool = client.create_executor("pool", Nice=19, WorkingDirectory="/usr", Environment=["A=pool", "B=pool"],
                                  Launcher=["env", "C=launcher"])
    script = "echo $A $B $C $(pwd) $(nice)"
    assert pool.check_output("sh", "-c", script) == b"pool pool launcher /usr 19\n"
    assert pool.check_output("sh", "-c", script, Environment=["B=task", "PATH=/usr/bin:/bin"],
                             WorkingDirectory="/") == b"pool task launcher / 19\n"
    pool.Revert()
    assert int(pool.check_output("nice")) in (0, os.nice(0)), "only root can go below the daemon's own"


@skip_with_sanitizer
def test_total_settings_size_is_limited(sandbox, bus):
    """With RLIMIT_DATA at 512 MiB the settings quota is 64 MiB; each `large` uses 3.6 MiB."""
    daemon = Daemon(sandbox).start(prefix=make_prlimit_prefix(data=512 * MIB))
    client = daemon.connect(direct=True)
    large = {"Launcher": ["a" * 100000] * 19}
    first, *_ = (client.create_executor(f"large{n}", **large) for n in range(17))
    with expect_error("LimitsExceeded", 64 * MIB, "settings"):
        client.create_executor("another", **large)
    small = client.create_executor("small", Environment=["A=1"])
    with expect_error("LimitsExceeded", 64 * MIB, "settings"):
        small.Configure(large)
    first.Revert()
    small.Configure(large)


@skip_with_sanitizer
def test_large_string_list_is_parsed_before_timeout(executor):
    executor.Launcher = ["a"] * 400000
    assert len(executor.Launcher) == 400000
