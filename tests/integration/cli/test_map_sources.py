"""map's sources, columns and CSV, and its refusal of other tools' options. See also test_map_parallel.py."""
import json
import shlex

import pytest

from harness import Ctl

TABLE = "name,size\nann,1\nbé b,2\n"


def run_dry(sandbox, arguments, data=b"", status=0):
    (sandbox.home / "f").write_bytes(data if isinstance(data, bytes) else data.encode())
    result = Ctl(sandbox)("map", "--json", "--dry-run", *shlex.split(arguments), input="", status=status)
    return [json.loads(line)[1:] for line in result.stdout.splitlines()], result.stderr


@pytest.mark.parametrize("data", [
    TABLE, TABLE.replace(",", ";"), TABLE.replace(",", "\t"), "sep=|\n" + TABLE.replace(",", "|"),
    "\ufeff" + TABLE.replace("\n", "\r\n"), TABLE.replace(",", "\t").encode("utf-16"), TABLE.rstrip(),
    TABLE.replace("name", "NAME"),
    ",\n\n" + TABLE.replace("\n", "\n,\n\n"), TABLE.replace("\n", ",,\n"), TABLE.replace("\n", "\r"),
    TABLE.replace("name,size", '" name ", size '), '"name","size"\n"ann","1"\n"",""\n"bé b","2"\n',
], ids=repr)
def test_csv_as_spreadsheets_save_it(sandbox, data):
    for command in "x {name} {size}", "x":
        assert run_dry(sandbox, f"--csv --header -a f {command}", data) == ([["ann", "1"], ["bé b", "2"]], "")


def test_quoted_csv_field_keeps_its_content(sandbox):
    commands, _ = run_dry(sandbox, "--csv -a f x", '" a;b ","c\r\n\r\n,\r\n""d"""\r\n')
    assert commands == [[" a;b ", 'c\n\n,\n"d"']]


@pytest.mark.parametrize("row, cause", [
    ("c", "has 1 column, but the header has 2"), ("c,3,4", "has 3 columns"), ('c,"3\nd,4', "never closed"),
    ('c,5" disk', "malformed CSV"), ('"c"d,3', "malformed CSV"), ("name,size", "repeats the header"),
    ("c\0,3", "NUL"), ("c," + "x" * 2**20, "1 MiB"), ('c,"' + "x\n" * 2**20, "1 MiB"),
    ("c," + "x" * 2**19, "the kernel accepts"), (",3", "has an empty field"), ("\udce9,3", "not UTF-8"),
], ids=lambda value: repr(value[:12]))
def test_invalid_row_is_reported_with_its_line(sandbox, row, cause):
    data = f'name,size\n\n"a\nb",1\n{row}\n'.encode(errors="surrogateescape")
    commands, errors = run_dry(sandbox, "--csv --header -a f x d/{name} {size}", data, status=125)
    assert commands == [["d/a\nb", "1"]] and "line 5 of 'f'" in errors.lower() and cause in errors


@pytest.mark.parametrize("arguments, data, cause", [
    ("--csv -a f x", "a;1,5\n", "--colsep ';'"),
    ("--csv --header -a f x", "Title\na;b\n1;2\n", "Line 2 of 'f' has a semicolon"),
    ("--csv --header -a f x", "Title,,\na,b,c\n", "Line 2 of 'f' has 3 columns"),
    ("--csv --header -a f x {nmae}", TABLE, "(line 1 of 'f'), which has 'name', 'size'"),
    ("--csv --header -a f grep {file/.}", TABLE, "{file/.} is not a column"),
    ("--csv --header -a f x {a}", "a,a\n1,2\n", "several columns"),
    ("--header -a f x {name}", TABLE, "--csv or --colsep"),
    ("--csv -a f x {3}", TABLE, "gets 2 values (line 1 of 'f')"),
    ("--colsep ';' -a f x out{2}", TABLE, "gets 1 value"),
    ("--colsep '|' x", "", "'\\|'"), ("--colsep '(' x", "", "regular expression"),
    ("x ::: a :::: f", "", "no items in 'f'"), ("x :::: - -", "", "only one"), ("x ::::", "", "needs a file"),
    ("x :::: missing", "", "'missing'"), ("x :::: .", "", "directory"), ("x :::+ a", "", "there is none"),
    ("::: 'echo a'", "", "map sh -c"), ("-a f", "", "map sh -c"), ("-0 -d , x", "", "different delimiters"),
    ("-d ab x", "", "one character"), ("-n 0 x {}", "", "passes no item"),
    ("-X sh -c 'echo {}' ::: a b", "", "several values"), ("-X 'echo x{} | wc' ::: a b", "", "Write a loop"),
    ("-n 2 'f() { echo {}; }; f' ::: a b", "", "after a function"),
    ("-n 2 'echo {} {.} | wc' ::: a b", "", "another placeholder"),
    ("-N 2 rm d/{2} ::: a", "", "no value for {2}"),
])
def test_ambiguous_input_is_rejected_before_any_command(sandbox, arguments, data, cause):
    commands, errors = run_dry(sandbox, arguments, data, status=125)
    assert commands == [] and cause in errors


def test_missing_column_is_reported_with_its_line(sandbox):
    commands, errors = run_dry(sandbox, "--colsep , -a f x {2}", "a,b\n\nc\n", status=125)
    assert commands == [["b"]] and "uses column 2 (line 3 of 'f')" in errors


def test_braces_of_other_programs_are_literal_with_header(sandbox):
    command = "awk {print} ${x} %{code} '{\\size}' a{3} {size}"
    commands, _ = run_dry(sandbox, f"--csv --header -a f {command}", TABLE)
    assert commands[0] == ["{print}", "${x}", "%{code}", "{size}", "a{3}", "1"]


def test_unpaired_items_are_noted(sandbox):
    commands, errors = run_dry(sandbox, "x :::: f :::+ 1", "a\nb\n")
    assert commands == [["a", "1"]] and "'f' has more items" in errors


def test_product_is_not_held_in_memory(sandbox):
    line = "executorctl map --dry-run x" + " ::: $(seq 1000)" * 4 + " | head -n 2"
    assert sandbox.run("sh", "-c", line).stdout == "x 1 1 1 1\nx 1 1 1 2\n"


def test_groups_span_the_read_ahead(sandbox):
    items = [f"{number:0200}" for number in range(12000)]
    commands, _ = run_dry(sandbox, "-n 7000 -a f x", "\n".join(items))
    assert commands == [items[:7000], items[7000:]]


@pytest.mark.parametrize("arguments", [
    ["--csv", "--header", "printf '<%s>' {a} \"{b}\" | cat"], ["--csv", "--header", "printf '<%s>' {} | cat"],
    ["--csv", "--header", "-X", "printf '<%s>' {} | cat"],
    ["--csv", "--header", "printf", "<%s><%s>%.0s", "{a}", "{b}", "{%}"],
], ids=" ".join)
def test_fields_never_become_shell_code(sandbox, ctl, arguments):
    result = ctl("map", *arguments, input="a,b\n$(touch x),'; touch x; '\n")
    assert result.stdout == "<$(touch x)><'; touch x; '>"
    assert not (sandbox.home / "x").exists()


@pytest.mark.parametrize("option, hint", [
    ("--pipe", "call --lines"), ("--pipepart", "split"), ("--sshlogin h", "-H HOST"), ("-S h", "-H HOST"),
    ("--joblog f", "--label"), ("--results d", "results -l"), ("--res d", "results -l"), ("-m", "-X"),
    ("--bar", "progress"), ("--eta", "progress"), ("--delay 5", "between two starts"), ("-L 2", "-n N"),
    ("-l1", "-n N"), ("--halt now,fail=1", "no value"), ("--halt 2", "no value"), ("--header 1", "no value"),
    ("-i", "-I TEXT"), ("--replace=X", "-I TEXT"), ("-t", "--dry-run"), ("-p", "--dry-run"), ("-E x", "sed"),
    ("--tagstring x", "--tag"), ("--env HOME", "inherit"), ("--timeout 200%", "time span"),
    ("--workdir d", "cd "), ("--shuf", "shuf FILE"), ("--resume --joblog f", "label"),
    ("-u", "--line-buffer"), ("--plus", "--shell"),
])
def test_option_of_other_tool_names_its_equivalent(sandbox, option, hint):
    commands, errors = run_dry(sandbox, f"{option} echo ::: a", status=125)
    assert commands == [] and hint in errors
