"""create and set record the caller's interpreter for workers and launchers."""
import sys

import pytest

from harness import BUILD

WORKER = """#!/usr/bin/env python3
import sys
import library

def get_prefix(request):
    return sys.prefix

if __name__ == "__main__":
    for line in sys.stdin:
        print(sys.prefix, flush=True)
"""


def write_script(path, text):
    path.write_text(text)
    path.chmod(0o755)


def make_virtualenv(sandbox, name):
    """Creates the virtualenv `name`, and returns the environment variables that activate it."""
    path = sandbox.root / name
    sandbox.run(sys.executable, "-m", "venv", "--without-pip", path)
    return {"VIRTUAL_ENV": str(path), "PATH": f"{path}/bin:{sandbox.environment['PATH']}",
            "PYTHONPATH": "lib"}


@pytest.fixture
def project(sandbox):
    path = sandbox.root / "project"
    (path / "lib").mkdir(parents=True)
    (path / "lib/library.py").touch()
    write_script(path / "worker.py", WORKER)
    adapter = (BUILD / "ipc/python/executord-python").read_text().partition("\n")[2]
    write_script(path / "lib/executord-python", f"#!/usr/bin/python3\n{adapter}")
    return path


@pytest.mark.parametrize("command, protocol", [
    ("executord-python worker:get_prefix", "frames"), ("lib/executord-python worker.py:get_prefix", "frames"),
    ("python3 worker.py", "lines"), ("./worker.py", "lines")])
def test_worker_uses_caller_interpreter(sandbox, ctl, project, command, protocol):
    first, second = (make_virtualenv(sandbox, name) for name in ("first", "second"))
    ctl("create", "w", f"WorkerCommand={command}", f"WorkerProtocol={protocol}", cwd=project, env=first)
    assert first["VIRTUAL_ENV"] in ctl("show", "w").stdout
    assert ctl("call", "-e", "w", "x").stdout.strip() == first["VIRTUAL_ENV"]

    ctl("set", "w", f"WorkerCommand={command}", cwd=project, env=second)
    ctl("set", "w", "Environment=A=1")
    ctl("renew", "w")
    assert ctl("call", "-e", "w", "x").stdout.strip() == second["VIRTUAL_ENV"]

    ctl("set", "w", "WorkerCommand=")
    assert ctl.json("show", "w")["Environment"] == ["A=1"]


def test_explicit_variable_is_not_replaced(ctl):
    ctl("create", "w", "WorkerCommand=cat", "Environment=PATH=/bin")
    ctl("set", "w", "WorkerCommand=tac")
    assert ctl.json("show", "w", "-p", "Environment,WorkingDirectory") == {
        "Environment": ["PATH=/bin"], "WorkingDirectory": ""}


def test_launcher_uses_caller_interpreter(sandbox, ctl):
    activated = make_virtualenv(sandbox, "venv")
    write_script(sandbox.root / "venv/bin/launch", "#!/usr/bin/env python3\nimport sys\nprint(sys.prefix)\n")
    ctl("create", "l", "Launcher=launch", env=activated)
    assert ctl("run", "-e", "l", "true").stdout.strip() == activated["VIRTUAL_ENV"]
    assert ctl.json("show", "l")["Environment"] == []


@pytest.mark.parametrize("verb", ["prestart", "renew"])
def test_worker_start_failure_exits_125(ctl, verb):
    ctl("create", "w", "WorkerCommand=executord-python absent_module:f")
    assert "absent_module" in ctl(verb, "w", status=125).stderr
