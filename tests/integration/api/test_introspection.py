"""The daemon, the interface files and the manual describe one interface."""
import json
import re
from xml.etree import ElementTree

import pytest

from harness import SOURCE, expect_error
from harness.client import FILTER_TYPES, INTERFACES, OPTION_TYPES, SETTING_TYPES

MANUAL = (SOURCE / "docs/bus.md").read_text()
PATHS = {"org.executord.Manager1": "/org/executord",
         "org.executord.Executor1": "/org/executord/executor/default",
         "org.executord.Batch1": "/org/executord/batch/example",
         "org.executord.Task1": "/org/executord/task/1"}


def get_section(heading):
    return re.search(rf"^#+ {heading}\n(.*?)(?=^#|\Z)", MANUAL, re.M | re.S)[1]


def get_first_cells(text):
    return re.findall(r"^\| (`.*?) \|.*\|$", text, re.M)


def format_member(member):
    """Returns the signature of `member` in the notation of docs/bus.md."""
    def format_arguments(direction):
        return ", ".join(f"{arg.get('type')} {arg.get('name')}" for arg in member.iter("arg")
                         if arg.get("direction", "out") == direction)

    name = member.get("name")
    if member.tag == "property":
        return f"{name} {member.get('type')}"
    if member.tag == "signal":
        return f"{name}({format_arguments('out')})"
    return f"{name}({format_arguments('in')})" + (f" -> ({format_arguments('out')})"
                                                  if format_arguments("out") else "")


def get_members(interface):
    return {(member.tag, format_member(member), member.get("access")) for member in interface
            if member.tag != "annotation"}


def introspect_object(client, path):
    return ElementTree.fromstring(client.call(path, "org.freedesktop.DBus.Introspectable", "Introspect"))


@pytest.mark.parametrize("name", PATHS)
def test_introspection_matches_interface_file(any_client, name):
    any_client.get_executor("default").submit("true", Label="example")
    served = introspect_object(any_client, PATHS[name]).find(f"interface[@name='{name}']")
    assert get_members(served) == get_members(INTERFACES[name])

    values = any_client.call_async(PATHS[name], "org.freedesktop.DBus.Properties", "GetAll", "s",
                                   name).result()
    assert set(values) == {member.get("name") for member in served.iter("property")}


@pytest.mark.parametrize("name", PATHS)
def test_manual_matches_interface_file(name):
    documented = {cell.strip("`") for cell in get_first_cells(get_section(name))}
    assert documented == {text for _, text, access in get_members(INTERFACES[name]) if access != "readwrite"}


def test_manual_lists_every_setting():
    manual = (SOURCE / "docs/configuration.md").read_text()
    assert [name for name in SETTING_TYPES if not re.search(rf"`{name.removesuffix('USec')}", manual)] == []


@pytest.mark.parametrize("heading, types", [("Task options", OPTION_TYPES), ("Filters", FILTER_TYPES)])
def test_harness_types_match_documented_keys(heading, types):
    cells = " ".join(get_first_cells(get_section(heading)))
    assert dict(re.findall(r"`(\w+)`(?=(?:, `\w+`)* ([\w{}]+))", cells)) == types


def test_busctl_tree_lists_executors_and_newest_tasks(sandbox, client, executor):
    other = client.create_executor("a-b")
    executor.Pause()
    ids = executor.submit_many([["true"]] * 105)
    paths = set(sandbox.run("busctl", "--user", "--list", "tree", "org.executord").stdout.split())
    assert {path for path in paths if "/executor/" in path} == {executor.path, other.path}
    assert {path for path in paths if "/task/" in path} == {client.get_task(id).path for id in ids[5:]}


@pytest.mark.parametrize("direct", [False, True], ids=["bus", "direct"])
def test_manual_example_runs(sandbox, client, executor, direct):
    busctl = f"busctl --address={client.manager.DirectAddress}" if direct else "busctl --user"
    example = "\n".join(re.findall(r"^    (.*)", MANUAL.partition("\n## ")[0], re.M))
    output = sandbox.run("sh", "-ec", example.replace("busctl --user", busctl)).stdout
    assert output.splitlines() == ["t 1", "u 1", 's "RUNNING"']
    assert (client.get_task(1).Argv, executor.CorePoolSize) == ([b"sleep", b"5"], 1)


def test_busctl_prints_task_with_non_utf8_argv(sandbox, executor):
    executor.Submit([], {"Argv": [b"caf\xe9"]})
    executor.drain()
    task = "org.executord", PATHS["org.executord.Task1"]
    assert '"failed"' in sandbox.run("busctl", "--user", "introspect", *task).stdout
    listing = sandbox.run("busctl", "--user", "--json=short", "call", "org.executord", executor.path,
                          executor.interface, "ListTasks", "a{sv}", 0)
    assert json.loads(listing.stdout)["data"][0][0]["Argv"]["data"] == [list(b"caf\xe9")]


def test_unknown_members_and_wrong_signatures_are_rejected(client, executor):
    with expect_error("UnknownMethod"):
        client.call(executor.path, executor.interface, "Nonsense")
    with expect_error("InvalidArgs"):
        client.call(executor.path, executor.interface, "Submit", "s", "true")
    with expect_error("PropertyReadOnly"):
        executor.PoolSize = 3
