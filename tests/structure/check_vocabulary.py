"""Fails on the words of denied-words.txt in any tracked file's name or text, also inside identifiers.

usage: check_vocabulary.py [PATH...]
"""
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
DENIED_WORDS = Path(__file__).with_name("denied-words.txt")

# Data, files of an earlier release, and the two files that must name the words.
EXEMPT = re.compile(r"/corpus/|^tests/abi/\d|\.(gz|bin|svg)$|denied-words\.txt$|^CONTRIBUTING\.md$")

# The store's format 1 has a column of this name.
SQL_NAMES = {"gate"}
SQL_DIRECTORIES = ("daemon/store/", "tests/integration/store/", "tests/structure/")


def read_replacements() -> dict[str, str]:
    rows = [line.split(":") for line in DENIED_WORDS.read_text().splitlines() if not line.startswith("#")]
    return {word: replacement.strip() for words, replacement in rows for word in words.split()}


def split_words(text: str) -> list[str]:
    """Splits snake_case, kebab-case and CamelCase."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", text)]


def check_file(path: str, replacements: dict[str, str]) -> Iterator[str]:
    lines = [path, *(SOURCE / path).read_text(errors="replace").replace("WantedBy", "").split("\n")]
    denied = replacements.keys() - (SQL_NAMES if path.startswith(SQL_DIRECTORIES) else set())
    for number, line in enumerate(lines):
        for word in sorted(denied.intersection(split_words(line))):
            yield f"{path}:{number}: '{word}': write {replacements[word]}"


def main(*paths: str) -> int:
    replacements = read_replacements()
    tracked = subprocess.check_output(["git", "ls-files", "-z", *paths], cwd=SOURCE, text=True).split("\0")
    checked = [path for path in tracked if (SOURCE / path).is_file() and not EXEMPT.search(path)]
    findings = [finding for path in checked for finding in check_file(path, replacements)]
    print(*findings, f"{len(checked)} files, {len(findings)} denied words", sep="\n")
    return 1 if findings or not checked else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
