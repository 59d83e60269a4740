"""Fails on an internal struct with more than FIELD_COUNT_MAX fields.

usage: check_struct_sizes.py
"""
import re
import sys
from collections.abc import Iterator
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
FIELD_COUNT_MAX = 25

# Their layout is part of an ABI.
PUBLIC_HEADERS = {"executor.h", "executor-client.h"}


def count_fields(body: str) -> int:
    """A nested union counts as one field."""
    body = re.sub(r"/\*.*?\*/", "", body, flags=re.S)
    replacement_count = 1
    while replacement_count:
        body, replacement_count = re.subn(r"\([^()]*\)|\{[^{}]*\}", "", body)
    return body.count(";") + body.count(",")


def find_structs() -> Iterator[tuple[str, int]]:
    for root in "lib", "ipc", "daemon":
        for path in sorted((SOURCE / root).rglob("*.[ch]")):
            text = "" if path.name in PUBLIC_HEADERS else path.read_text()
            for name, body in re.findall(r"^(?:typedef )?struct (\w+) \{\n(.*?)^\}", text, re.M | re.S):
                yield f"{path.relative_to(SOURCE)}: {name}", count_fields(body)


def main() -> int:
    structs = list(find_structs())
    findings = [f"{name} has {count} fields; the limit is {FIELD_COUNT_MAX}"
                for name, count in structs if count > FIELD_COUNT_MAX]
    print(*findings, f"{len(structs)} structs, {len(findings)} too large", sep="\n")
    return 1 if findings or not structs else 0


if __name__ == "__main__":
    sys.exit(main())
