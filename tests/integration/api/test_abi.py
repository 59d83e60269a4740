"""ABI compatibility with programs built for earlier releases, whose headers are in tests/abi."""
import re

import pytest

from harness import BUILD, SOURCE

PROGRAMS = BUILD / "tests/abi"
RELEASES = sorted(path.name for path in (SOURCE / "tests/abi").iterdir() if path.is_dir())
HEADERS = [SOURCE / "lib/executor.h", SOURCE / "ipc/client/executor-client.h"]


def parse_structs(header):
    """Maps the name of each struct to the names of its members."""
    text = re.sub(r"/\*.*?\*/", "", header.read_text(), flags=re.DOTALL)
    text = re.sub(r"\(\*(\w+)\)\([^)]*\)", r"\1", text)
    return {name: re.findall(r"(\w+)(?:\[\w+\])?[,;]", body)
            for name, body in re.findall(r"struct (\w+) \{(.*?)\}", text, re.DOTALL)}


def measure_structs(sandbox, header):
    """Maps the name of each struct to its size, and to the offset and size of each member."""
    structs = parse_structs(header)
    expressions = [f"sizeof({name})" for name in structs] + [
        expression for name, members in structs.items() for member in members
        for expression in (f"offsetof({name}, {member})", f"sizeof((({name} *)0)->{member})")]
    print_statements = "".join(f'printf("%zu ", {expression});' for expression in expressions)
    program = sandbox.make_unique_path("measure")
    sandbox.run("cc", "-include", "stdio.h", "-include", header, "-xc", "-", "-o", program,
                input=f"int main(void) {{ {print_statements} }}")
    numbers = map(int, sandbox.run(program).stdout.split())
    sizes = {name: next(numbers) for name in structs}
    return {name: (sizes[name], {member: (next(numbers), next(numbers)) for member in members})
            for name, members in structs.items()}


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("header", HEADERS, ids=lambda header: header.name)
def test_structs_grow_only_past_their_released_size(sandbox, release, header):
    current = measure_structs(sandbox, header)
    layout = re.findall(r"sizeof\((\w+)\)", header.read_text())
    released = measure_structs(sandbox, SOURCE / "tests/abi" / release / header.name)
    assert released
    for name, (size, members) in released.items():
        for member, position in members.items():
            assert current[name][1][member] == position, f"{name}.{member} has moved"
        for member in current[name][1].keys() - members.keys():
            assert name in layout, f"{name} cannot grow"
            assert current[name][1][member][0] >= size, f"{name}.{member} is in the released padding"


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("library, script, package", [
    ("lib/libexecutor.so", "libexecutor.sym", "libexecutor0"),
    ("ipc/client/libexecutor-client.so", "executor-client.sym", "libexecutor-client0")])
def test_released_symbols_keep_their_versions(sandbox, release, library, script, package):
    nodes = re.findall(r"(\S+) \{(.*?)\}", (SOURCE / "tests/abi" / release / script).read_text(), re.DOTALL)
    released = {(name, version) for version, body in nodes for name in re.findall(r"(\w+);", body)}
    exported = set(re.findall(r" T (\w+)@@(\S+)", sandbox.run("nm", "-D", BUILD / library).stdout))
    assert {symbol for symbol in exported if symbol[1] in dict(nodes)} == released
    packaged = re.findall(r"\(symver\)(\S+)", (SOURCE / "debian" / f"{package}.symbols").read_text())
    assert set(packaged) == {version for _, version in exported}


def test_released_examples(sandbox, daemon):
    assert sandbox.run(PROGRAMS / "pool").stdout == "78498 primes\n"
    assert sandbox.run(PROGRAMS / "client-blocking", "sh", "-c", "echo a; exit 3", status=3).stdout == "a\n"
    result = sandbox.run(PROGRAMS / "client-async", "true", "exit 3", status=1)
    assert sorted(result.stdout.splitlines()) == ["exit 3: failed, 3", "true: succeeded, 0"]


def test_pool_does_not_overrun_released_structs(sandbox):
    sandbox.run(PROGRAMS / "guarded-pool")


def test_client_does_not_overrun_released_structs(sandbox, client, latch):
    client.create_executor("echo", WorkerCommand=["cat"], WorkerProtocol="lines")
    full = client.create_executor("full", CorePoolSize=1, QueueCapacity=0, RejectionPolicy="caller-runs")
    full.submit(*latch.make_command())
    sandbox.run(PROGRAMS / "guarded-client")


def test_program_built_for_later_release_is_rejected(sandbox):
    sandbox.run(PROGRAMS / "newer-program")
