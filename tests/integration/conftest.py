"""Fixtures that run the real programs on a private bus, with a private home.

    def test_task_waits_for_idle_worker(client, latch):
        pool = client.create_executor("pool", CorePoolSize=1)
        pool.submit(*latch.make_command())
        task = pool.submit("echo", "hello", Label="greeting")
        assert task.State == "queued"
        latch.release()
        assert task.wait() == ("succeeded", 0)
        assert task.read_output() == b"hello\\n"

To run one test: `ninja -C build && /usr/bin/python3 -m pytest tests/integration -k NAME`.
EXECUTORD_BUILD_DIR selects another build directory.
"""
import pytest

pytest.register_assert_rewrite("harness")

from harness import Bus, Ctl, Daemon, Sandbox  # noqa: E402
from harness.faults import Faults  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--shard", default="1/1", metavar="I/N", help="run the I-th of every N tests")
    parser.addoption("--full-size", action="store_true", help="run the scale tests at full size")


def pytest_collection_modifyitems(config, items):
    index, count = map(int, config.getoption("shard").split("/"))
    items[:] = items[index - 1::count]


@pytest.fixture
def sandbox():
    """Private directories and an environment that points to them. No process is started."""
    with Sandbox() as sandbox:
        yield sandbox


@pytest.fixture
def bus(sandbox, request):
    """The sandbox's session bus. See the marker `system_limits`."""
    return Bus(sandbox, system_limits=bool(request.node.get_closest_marker("system_limits")))


@pytest.fixture
def daemon(sandbox, bus):
    """A started executord. For one without a bus, or not yet started, use Daemon(sandbox)."""
    return Daemon(sandbox).start()


@pytest.fixture
def client(daemon):
    """A connection through the bus, which outlives restarts of the daemon."""
    return daemon.connect()


@pytest.fixture(params=["bus", "direct"])
def any_client(daemon, request):
    """Runs the test twice: through the bus and on the direct socket."""
    return daemon.connect(direct=request.param == "direct")


@pytest.fixture
def executor(client):
    """The executor named `default`."""
    return client.get_executor("default")


@pytest.fixture
def ctl(sandbox, daemon):
    """executorctl with a started daemon. For one without a daemon, use Ctl(sandbox)."""
    return Ctl(sandbox)


@pytest.fixture
def latch(sandbox):
    """Blocks tasks until it is released. sandbox.create_latch() creates additional latches."""
    return sandbox.create_latch()


@pytest.fixture
def faults(sandbox):
    """Injects faults into a daemon that is started with `env=faults.environment`."""
    return Faults(sandbox)


@pytest.fixture
def single_pool(client):
    """An executor that runs one task at a time."""
    return client.create_executor("single", CorePoolSize=1)


@pytest.fixture
def blocking_task(single_pool, latch):
    """A task that occupies `single_pool` until `latch` is released."""
    task = single_pool.submit(*latch.make_command())
    latch.wait()
    task.wait_for(State="running")
    return task


@pytest.fixture
def select_size(request):
    """select_size(quick, full) returns `full` with --full-size, otherwise `quick`."""
    return lambda quick, full: full if request.config.getoption("full_size") else quick
