"""Checks the layer order and the absence of cycles, by #include lines and by the symbols of the objects.

usage: check_dependencies.py BUILD_DIR [SOURCE_PREFIX...]
"""
import collections
import graphlib
import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]

# Each directory, with the prefixes of the symbols that it may use from libraries other than libc.
SHARED_LAYERS = {"ipc/basic": "", "ipc/contract": "", "ipc/wire": "sd_bus_"}
CTL_LIBRARIES = "json_ sd_booted sd_uid_"
BUS_LIBRARIES = "sd_bus_ sd_event_ sd_id128_"

# Each program's layers, from the bottom. A layer may use only those before it.
STACKS = [
    {"lib": ""},
    {"lib": ""} | SHARED_LAYERS | {
        "ipc/client": "sd_bus_ sd_id128_",
        "ipc/ctl/format": CTL_LIBRARIES + " csv_",
        "ipc/ctl/options": CTL_LIBRARIES,
        "ipc/ctl/connection": CTL_LIBRARIES,
        "ipc/ctl/selection": CTL_LIBRARIES,
        "ipc/ctl/map": CTL_LIBRARIES + " csv_",
        "ipc/ctl/verbs/task": CTL_LIBRARIES,
        "ipc/ctl/verbs/executor": CTL_LIBRARIES,
        "ipc/ctl/verbs/monitor": CTL_LIBRARIES,
        "ipc/ctl": CTL_LIBRARIES,
    },
    {"lib": "", "ipc/basic": "", "ipc/contract": ""} | {
        "daemon/base": "sd_event_ sd_journal_ sd_notify",
        "daemon/runner/protocol": "",
        "daemon/runner/handle": "",
        "daemon/store": "sqlite3_",
        "daemon/config": "",
        "daemon/users": "",
        "daemon/core": "sd_event_",
        "daemon/history": "sd_event_",
        "daemon/exec": "sd_event_",
        "daemon/scheduler": "sd_event_",
        "daemon/operations": "sd_event_ sd_notify",
        "ipc/wire": "sd_bus_",
        "daemon/bus/connection": BUS_LIBRARIES,
        "daemon/bus/access": BUS_LIBRARIES,
        "daemon/bus/objects": BUS_LIBRARIES,
        "daemon": "sd_event_ sd_notify",
    },
    {"ipc/basic": "", "ipc/contract": "", "daemon/runner/protocol": "", "daemon/runner/process": "pam_"},
]
LIBRARY_SYMBOL = re.compile(r"sd_|sqlite3_|json_(object|tokener)|pam_|csv_")

# Directories whose files count as one module, so that they may use each other.
SINGLE_MODULES = ["lib"]

# The .c files beside this header that have none of their own implement it, as one module.
MAP_HEADER = "ipc/ctl/map/map.h"

Edge = tuple[str, str, str]  # the source file, the file that it uses, and how


def get_layer(path: str) -> str:
    directory = os.path.dirname(path)
    return next((name for name in ("lib", "ipc/client") if path.startswith(f"{name}/")), directory)


def get_module(path: str) -> str:
    """A .c file and the header of the same name are one module."""
    name = os.path.splitext(path)[0]
    if get_layer(path) == get_layer(MAP_HEADER) and not (SOURCE / f"{name}.h").exists():
        return get_module(MAP_HEADER)
    return get_layer(path) if get_layer(path) in SINGLE_MODULES else name


def list_sources() -> set[str]:
    return {str(path.relative_to(SOURCE))
            for root in ("lib", "ipc", "daemon") for path in (SOURCE / root).rglob("*.[ch]")}


def find_includes(sources: set[str]) -> Iterator[Edge]:
    for path in sorted(sources):
        for name in re.findall(r'^#include "(.*)"', (SOURCE / path).read_text(), re.M):
            roots = [os.path.dirname(path), "daemon", "ipc", "ipc/ctl", "ipc/client", "lib"]
            candidates = [os.path.normpath(f"{root}/{name}") for root in roots]
            header = next((candidate for candidate in candidates if candidate in sources), None)
            if not header:
                sys.exit(f"{path}: cannot find the header {name}")
            yield path, header, f"includes {name}"


def read_symbols(build_directory: Path, sources: set[str]) -> dict[str, dict[str, str]]:
    """Maps each source file to its external symbols, and those to their type letters."""
    source_by_object = {entry["output"]: os.path.relpath(build_directory / entry["file"], SOURCE)
                        for entry in json.loads((build_directory / "compile_commands.json").read_text())
                        if not entry["output"].startswith("tests/")}
    objects = [path for path, source in source_by_object.items() if source in sources]
    listing = subprocess.check_output(["nm", "--portability", "--print-file-name", "--extern-only", *objects],
                                      cwd=build_directory, text=True)
    symbols: dict[str, dict[str, str]] = collections.defaultdict(dict)
    for path, name, letter in re.findall(r"^(\S+): (\S+) (\w)", listing, re.M):
        symbols[source_by_object[path]][name] = letter
    return symbols


def get_stacks(*paths: str) -> list[list[str]]:
    return [list(stack) for stack in STACKS if all(get_layer(path) in stack for path in paths)]


def find_calls(symbols: dict[str, dict[str, str]]) -> Iterator[Edge]:
    definitions = collections.defaultdict(list)
    for path, table in symbols.items():
        for name, letter in table.items():
            if letter in "TDRB" and not name.startswith("__"):
                definitions[name].append(path)

    for path, table in symbols.items():
        for name in (name for name, letter in table.items() if letter == "U"):
            # Two programs may each have a function of one name.
            candidates = definitions[name]
            for definition in [other for other in candidates if get_stacks(path, other)] or candidates:
                yield path, definition, f"uses {name}"


def check_layers(sources: set[str], edges: list[Edge]) -> Iterator[str]:
    for path in sorted(sources):
        if not get_stacks(path):
            yield f"{path}: its directory is in no layer"
    for path, used, reason in edges:
        layer, used_layer = get_layer(path), get_layer(used)
        if not all(used_layer in stack[:stack.index(layer) + 1] for stack in get_stacks(path)):
            yield f"{path}: {reason}, but {used_layer} is not below {layer}"


def check_libraries(symbols: dict[str, dict[str, str]]) -> Iterator[str]:
    allowed = {layer: tuple(prefixes.split()) for stack in STACKS for layer, prefixes in stack.items()}
    for path, table in symbols.items():
        for name, letter in table.items():
            is_allowed = name.startswith(allowed.get(get_layer(path), ()))
            if letter == "U" and LIBRARY_SYMBOL.match(name) and not is_allowed:
                yield f"{path}: uses {name}, from a library that {get_layer(path)} may not use"


def check_cycles(edges: list[Edge]) -> Iterator[str]:
    graph: dict[str, dict[str, str]] = collections.defaultdict(dict)
    for path, used, reason in edges:
        if get_module(path) != get_module(used):
            graph[get_module(path)][get_module(used)] = reason
        elif get_layer(path) in SINGLE_MODULES and path.endswith(".h"):
            graph[path][used] = reason

    while True:
        try:
            graphlib.TopologicalSorter(graph).prepare()
            return
        except graphlib.CycleError as error:
            cycle = error.args[1][::-1]
        steps = list(zip(cycle, cycle[1:]))
        yield f"{cycle[0]}: cycle: " + "; ".join(f"{user} {graph[user][used]}" for user, used in steps)
        del graph[cycle[0]][cycle[1]]


def main(build_directory: str, *prefixes: str) -> int:
    sources = list_sources()
    symbols = read_symbols(Path(build_directory).resolve(), sources)
    edges = [*find_includes(sources), *find_calls(symbols)]
    checks = check_layers(sources, edges), check_libraries(symbols), check_cycles(edges)
    findings = [finding for check in checks for finding in check if finding.startswith(prefixes or "")]
    print(*findings, f"{len(sources)} files, {len(edges)} dependencies, {len(findings)} violations", sep="\n")
    return 1 if findings else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
