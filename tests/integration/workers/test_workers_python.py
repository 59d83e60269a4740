"""executord-python."""
import pytest

from harness import expect_error, wait_until

MODULE = '''
import asyncio, functools, os, sys

def text(request): return request.upper()
def raw(request: bytes): return request[::-1]
def quoted(request: "bytes"): return bytearray(request[::-1])
def total(request: list): return {"sum": sum(request), "é": None}
def run(request): return eval(request)
@functools.cache
def cached(request: int): return request + 1
async def later(request):
    await asyncio.sleep(0)
    return request * 2
class Model:
    def __call__(self, request: dict): return len(request)
    @staticmethod
    def name(request): return "model"
model = Model()
class Client:
    async def __call__(self, request): return await later(request)
client = Client()
'''


@pytest.fixture
def create_pool(client, sandbox):
    (sandbox.home / "jobs.py").write_text(MODULE)
    return lambda *arguments, name="pool", **settings: client.create_executor(
        name, WorkerCommand=["executord-python", *arguments], CorePoolSize=1, **settings)


def test_create_serves_python_function(ctl, create_pool):
    ctl("create", "upper", "WorkerCommand=executord-python jobs:text")
    assert ctl("call", "-e", "upper", "straße").stdout == "STRASSE\n"


@pytest.mark.parametrize("arguments, payload, expected", [
    ("jobs:raw", b"\0\xff\n", b"\n\xff\0"),
    ("jobs:quoted", b"\0\xff", b"\xff\0"),
    ("jobs:total", b"[1, 2]", '{"sum":3,"é":null}'.encode()),
    ("jobs:cached", b"41", b"42"),
    ("jobs:later", b"ab", b"abab"),
    ("jobs:client", b"ab", b"abab"),
    ("jobs:model", b'{"a": 1}', b"1"),
    ("jobs:Model.name", b"", b"model"),
    ("jobs:run", b"None", b""),
    ("jobs:run", b"False", b"false"),
    ("--bytes base64:b64encode", b"\xff", b"/w=="),
    ("--json math:factorial", b"5", b"120"),
    ("--text jobs:raw", "aé".encode(), "éa".encode()),
])
def test_requests_and_results_are_converted(create_pool, arguments, payload, expected):
    assert create_pool(*arguments.split()).Call(payload, {}) == expected


def test_maximum_size_request(create_pool):
    request = bytes(range(256)) * 65536
    assert create_pool("jobs:raw").Call(request, {}) == request[::-1]


def test_exception_fails_one_request_and_is_logged(daemon, create_pool):
    pool = create_pool("jobs:run")
    pid = pool.CallText("os.getpid()")
    for request, expected_errors in [
        (b"text(1)", ["AttributeError: 'int' object has no attribute 'upper' (jobs.py:4)"]),
        (b"1 +", ["SyntaxError"]),
        (b"\xff", ["UnicodeDecodeError"]),
        (b"object()", ["not JSON serializable"]),
        (b"{1: 0, '1': 0}", ["ValueError"]),
        (b"bytes(17 << 20)", ["the limit is"]),
        (rb"exec('e = KeyError(7); e.__notes__ = [str(8)]; raise e')", ["KeyError: 7"]),
        (rb"exec('raise OSError(chr(0xdc80) + 5000 * str(1))')", ["OSError", "(<string>:1)"]),
    ]:
        with expect_error("WorkerFailed", "status 1", *expected_errors):
            pool.Call(request, {})
    assert pool.CallText("os.getpid()") == pid
    wait_until(lambda: "Traceback" in daemon.read_log() and "return request.upper()" in daemon.read_log())


def test_stdout_is_logged_and_channel_is_not_inherited(daemon, create_pool):
    pool = create_pool("jobs:run")
    assert pool.CallText("print('working') or 'done'") == "done"
    wait_until(lambda: "pool: working\n" in daemon.read_log())
    assert pool.CallText("os.system('echo 0 0 >&3') != 0") == "true"


@pytest.mark.parametrize("target, expected_errors", [
    ("absent:f", ["no module 'absent'", "WorkingDirectory"]),
    ("jobs:absent", ["no function 'absent'", "jobs.py"]),
    ("needy:f", ["No module named 'its_dependency'"]),
    ("jobs", ["usage"]),
])
def test_invalid_target_error_reaches_caller(sandbox, create_pool, target, expected_errors):
    (sandbox.home / "needy.py").write_text("import its_dependency")
    with expect_error("WorkerFailed", *expected_errors):
        create_pool(target).CallText("")


def test_module_and_virtual_environment_are_located(sandbox, create_pool):
    project = sandbox.root / "my project"
    sandbox.run("python3", "-m", "venv", "--without-pip", project / ".venv")
    next(project.glob(".venv/lib/*/site-packages")).joinpath("library.py").write_text("VALUE = 'found'")
    (project / "app.py").write_text("import library\ndef f(request): return library.VALUE")

    for pool in (create_pool("app:f", name="directory", WorkingDirectory=str(project)),
                 create_pool(f"{project}/app.py:f", name="file")):
        assert pool.CallText("") == "found"
    named = create_pool("jobs:run", name="named", Environment=[f"VIRTUAL_ENV={project}/.venv"])
    assert named.CallText("__import__('library').VALUE") == "found"
    with expect_error("WorkerFailed", "Cannot run /missing/bin/python"):
        create_pool("jobs:run", Environment=["VIRTUAL_ENV=/missing"]).CallText("")


def test_renewal_loads_new_code(sandbox, create_pool):
    pool = create_pool("jobs:text")
    assert pool.CallText("a") == "A"
    (sandbox.home / "jobs.py").write_text("def text(request): return 'new'")
    pool.RenewWorkers()
    assert pool.CallText("a") == "new"


def test_direct_invocation_prints_usage(sandbox):
    assert "WorkerCommand" in sandbox.run("executord-python", "--help").stdout
    assert "WorkerCommand" in sandbox.run("executord-python", "a:b", status=1).stderr
