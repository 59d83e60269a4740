"""Encodings, line endings and spreadsheet quoting in the input of map and call --lines."""
import json
import os
import subprocess

import pytest

from harness import TIMEOUT, Ctl

ITEMS = ["a b", "café", "😀", "last"]
LF_TEXT = "".join(f"{item}\n" for item in ITEMS)
CRLF_TEXT = LF_TEXT.replace("\n", "\r\n")
BYTE_ORDER_MARK = "\ufeff"
VARIANTS = {
    "crlf": CRLF_TEXT.encode(),
    "cr": LF_TEXT.replace("\n", "\r").encode(),
    "mixed": "a b\r\ncafé\n😀\rlast".encode(),
    "mark": (BYTE_ORDER_MARK + LF_TEXT).encode(),
    "concatenated": f"{BYTE_ORDER_MARK}a b\r\ncafé\r\n\x1a{BYTE_ORDER_MARK}😀\r\nlast\x1a".encode(),
    "ctrl-z": (CRLF_TEXT + "\x1a").encode(),
    **{name: (BYTE_ORDER_MARK + CRLF_TEXT).encode(name) for name in ("utf-16-le", "utf-16-be", "utf-32-le")},
    "utf-16-concatenated": "a b\ncafé\n".encode("utf-16") + "😀\nlast".encode("utf-16"),
}
AMBIGUOUS = {
    "utf-16-le": (CRLF_TEXT.encode("utf-16-le"), "UTF-16"),
    "utf-16-be": (LF_TEXT.encode("utf-16-be"), "UTF-16"),
    "truncated": ("abc".encode("utf-16")[:-1], "not valid UTF-16"),
    "joined": (f"{BYTE_ORDER_MARK}a{BYTE_ORDER_MARK}b\n".encode(), "final newline"),
    "quoted": (b'"a, ""b"""\r\nc\r\n', "spreadsheet"),
    "separator": (b"sep=;\r\na\r\n", "sep="),
}


@pytest.fixture(params=["map", "call"])
def echo_arguments(request, client):
    """The arguments that print each item on a line."""
    client.create_executor("pool", WorkerCommand=["cat"], WorkerProtocol="lines")
    return ["map", "-k", "echo"] if request.param == "map" else ["call", "-e", "pool", "--lines"]


def run_with_input(ctl, arguments, data):
    process = ctl.spawn(*arguments, stdin=subprocess.PIPE)
    return (*process.communicate(data, timeout=TIMEOUT), process.returncode)


def test_every_encoding_yields_same_items(ctl, echo_arguments):
    for name, data in VARIANTS.items():
        assert run_with_input(ctl, echo_arguments, data) == (LF_TEXT.encode(), b"", 0), name


def test_ambiguous_input_is_rejected_with_cause(ctl, echo_arguments):
    for name, (data, cause) in AMBIGUOUS.items():
        output, errors, status = run_with_input(ctl, echo_arguments, data)
        assert (output, status) == (b"", 125) and b"Line 1 " in errors and cause.encode() in errors, name


def test_lines_before_invalid_line_still_run(ctl, echo_arguments):
    output, errors, status = run_with_input(ctl, echo_arguments, b'a\r\n"b,"\r\nc\r\n')
    assert (output, status) == (b"a\n", 125) and b"Line 2 " in errors


def test_other_bytes_pass_unchanged(ctl, echo_arguments):
    data = b'\xffcaf\xe9\n "a"\t\n"a, b"\n,\n'
    output, errors, status = run_with_input(ctl, echo_arguments, data)
    assert (output, status) == (data, 0)
    assert errors.count(b"line 2 of the input ends in white space") == (echo_arguments[0] == "map")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_line_ending_or_character_may_span_two_reads(ctl, echo_arguments, encoding):
    data = f"{BYTE_ORDER_MARK}a\r\né\r\n".encode(encoding)
    boundary = len(f"{BYTE_ORDER_MARK}a\r".encode(encoding)) + (encoding != "utf-8")
    process = ctl.spawn(*echo_arguments, stdin=subprocess.PIPE, bufsize=0)
    process.stdin.write(data[:boundary])
    assert process.stdout.readline() == b"a\n"
    assert process.communicate(data[boundary:], timeout=TIMEOUT) == ("é\n".encode(), b"")


def test_map_skips_blank_lines(sandbox, ctl):
    for name in "a", "kept":
        (sandbox.home / "dir" / name).mkdir(parents=True)
    ctl("map", "rm", "-rf", "dir/{}", input="\n \t\na\r\n\r\n,,\r\n ")
    assert os.listdir(sandbox.home / "dir") == ["kept"]
    assert len(ctl.json("tasks")) == 1


def test_call_skips_blank_lines_and_keeps_output_aligned(ctl, client):
    client.create_executor("pool", WorkerCommand=["sed", "-u", "s/^/>/"], WorkerProtocol="lines")
    text = "\na\n \n\nb\n\n"
    assert ctl("call", "-e", "pool", "--lines", input=text).stdout == "\n>a\n\n\n>b\n\n"
    lines = ctl("call", "-e", "pool", "--lines", "--json", input=text).stdout.splitlines()
    assert [json.loads(line).get("Reply") for line in lines] == [None, ">a", None, None, ">b", None]


def test_null_delimited_items_are_unmodified(ctl):
    data = (BYTE_ORDER_MARK + "a\r\0\0 \0\x1a\0").encode()
    assert run_with_input(ctl, ["map", "-0k", "printf", r"%s\0"], data) == (data, b"", 0)


@pytest.mark.parametrize("command", [["rm", "dir/{}"], ["rm", "{.}/x"], ["--shell", 'rm "{}"*']])
def test_empty_null_delimited_item_is_rejected_in_path(sandbox, command):
    result = Ctl(sandbox)("map", "-0", "--dry-run", *command, input="\0a\0", status=125)
    assert result.stdout == "" and "Item 1 of the input is empty" in result.stderr
