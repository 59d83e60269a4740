"""libexecutor-client, and the example clients."""
import re
import sys

import pytest

from harness import BUILD, SOURCE

EXAMPLES = SOURCE / "docs/examples"
HEADER = SOURCE / "ipc/client/executor-client.h"
COMMAND = ["sh", "-c", 'echo "$1"; exit 3', "-", "-a b"]


@pytest.mark.system_limits
@pytest.mark.parametrize("transport", ["socket", "bus", "address"])
def test_client_library_suite_passes(sandbox, daemon, transport):
    address = {"socket": None, "bus": "bus", "address": daemon.direct_address}[transport]
    sandbox.run(BUILD / "tests/programs/client-library", env={"EXECUTORD_ADDRESS": address})


def test_library_exports_only_declared_symbols(sandbox):
    declared = set(re.findall(r"^(?!static)\w.*\b(executor_\w+)\(", HEADER.read_text(), re.MULTILINE))
    # Each _sized function also has an unsuffixed symbol, which earlier releases link to.
    declared |= {name.removesuffix("_sized") for name in declared}
    symbols = sandbox.run("nm", "-D", "--defined-only", BUILD / "ipc/client/libexecutor-client.so").stdout
    assert set(re.findall(r" T (\w+)@@EXECUTOR_CLIENT_0", symbols)) == declared
    assert len(re.findall(" T ", symbols)) == len(declared)


def test_header_compiles_as_cxx_with_executor_header(sandbox):
    sandbox.run("c++", "-std=c++11", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-fsyntax-only",
                "-include", SOURCE / "lib/executor.h", "-include", HEADER, "-xc++", "/dev/null")


@pytest.mark.parametrize("program", [[BUILD / "docs/client-blocking"],
                                     [sys.executable, EXAMPLES / "client.py"]], ids=["c", "python"])
def test_example_prints_output_and_exits_with_task_status(sandbox, executor, program):
    assert sandbox.run(*program, *COMMAND, status=3).stdout == "-a b\n"
    executor.Shutdown()
    assert "shut down" in sandbox.run(*program, "true", status=125).stderr


def test_async_example_reports_each_result(sandbox, daemon):
    result = sandbox.run(BUILD / "docs/client-async", "true", "exit 3", status=1)
    assert sorted(result.stdout.splitlines()) == ["exit 3: failed, 3", "true: succeeded, 0"]


def test_shell_example_reports_result(sandbox, client):
    assert sandbox.run(EXAMPLES / "client.sh", *COMMAND, status=3).stdout == 'task 1: "failed" 3\n'
    assert client.get_task(1).read_output() == b"-a b\n"
