"""map's command: GNU parallel's replacement strings, and the syntax of bash and zsh."""
import shutil

import pytest

from harness import Ctl
from harness.cli import BASH_ENVIRONMENT

SPECIAL_ITEMS = ["a  b", "$(touch x)", "`touch x`", "'; touch x; '", '"; touch x; "', "*", "&", "\\", "}"]


def expand_command(sandbox, *command):
    return Ctl(sandbox).json("map", "--dry-run", *command, input="d/a.b\n")


def test_item_number_placeholder_is_unique(sandbox, ctl):
    for name in "ab":
        (sandbox.home / name).write_text(name)
    ctl("map", "mv", "{}", "{#}.out", input="a\n\nb\n")
    assert {path.name: path.read_text() for path in sandbox.home.iterdir()} == {"1.out": "a", "2.out": "b"}


def test_resume_preserves_item_numbers_or_fails(ctl):
    command = "-k", "--shell", "echo {#} {}"
    ctl("map", "-l", "l", *command, input="a\nb\n")
    assert "{#}" in ctl("map", "--resume", "l", *command, input="c\n", status=125).stderr
    assert ctl("map", "--resume", "l", *command, input="a\nb\nc\n").stdout == "3 c\n"


def test_positional_placeholders_expand_to_item(sandbox):
    assert expand_command(sandbox, "echo",
                          "{1} {-1} {1.} {1/} {1//} x{1/.}") == ["echo", "d/a.b d/a.b d/a a.b d xa"]


@pytest.mark.parametrize("text", [
    "{0%}", "{2}", "x_{2}", "x{2.}", "{-2}", "out{1}", "{= s/a/b/ =}", "{1= $_++ =}", "{..}",
    "{/...}", "{+/}", "{+.}", "{1+..}", "{##}", "{0#}", "{:-x}", "{:2}", "{:2:3}", "{#a}", "{%.txt}",
    "{%%a}", "{/a/b}", "{//a/}", "{/#a/b}", "{^a}", "{,,A}", "{slot}", "{uniq}",
])
def test_unsupported_replacement_strings_are_rejected_unless_escaped(sandbox, text):
    escaped = text.replace("{", "{\\")
    for options in [], ["--shell"]:
        result = Ctl(sandbox)("map", "--dry-run", *options, "echo", text, input="a\n", status=125)
        assert result.stdout == "" and escaped[escaped.index("{"):] in result.stderr
    assert expand_command(sandbox, "echo", escaped) == ["echo", text, "d/a.b"]
    assert text in expand_command(sandbox, "--shell", f"echo '{escaped}'")[2]


def test_other_braces_are_literal(sandbox):
    argv = ["awk", "{print $1}", "${x}", "${#}", "${1}", "${1%.c}", "a{3}", "[0-9]{12}", "{a,b}", "{1..3}",
            "{a}", "x{,.bak}", "{/usr/bin,/bin}", "%{http_code}", "{% if a %}", "{.a}", "{\\bf a}", "{"]
    assert expand_command(sandbox, *argv) == [*argv, "d/a.b"]


@pytest.mark.parametrize("argv", [
    ["grep", "-E", "a{1}", "-e", "^#{1} ", "-e", "-{3}", "-e", "={3}", "-e", "_{2}", "-e", "/{2}"],
    ["sed", "-E", "s/ {4}/x/; /a/{/b/d}; /c/{=;p}"], ["./match", "[0-9]{1}", "\\d{1}"], ["jq", "{host}"],
    ["git", "show", "HEAD@{1}"], ["git", "show", "stash@{0}"], ["python3", "-c", "f('{0} {1} {:5}')"],
], ids=" ".join)
def test_brace_syntax_of_other_programs_is_literal(sandbox, argv):
    assert expand_command(sandbox, *argv) == [*argv, "d/a.b"]


def test_placeholder_after_pattern_is_not_repetition_count(sandbox):
    assert expand_command(sandbox, "grep", "a{1}", "{1}", "x/{1}") == ["grep", "a{1}", "d/a.b", "x/d/a.b"]
    Ctl(sandbox)("map", "--dry-run", "--shell", "grep a {} > out{1}", input="a\n", status=125)


@pytest.mark.parametrize("options", [["-t", "|", "-k2"], ["--field-separator", ";", "-k2"]])
def test_shell_operator_may_be_field_separator(sandbox, options):
    assert expand_command(sandbox, "sort", "{}", *options) == ["sort", "d/a.b", *options]


def test_find_exec_braces_are_preserved(sandbox):
    find = ["find", "{}", "-exec", "cp"]
    assert expand_command(sandbox, *find, "{}", "+") == ["find", "d/a.b", "-exec", "cp", "{}", "+"]
    assert "ambiguous" in Ctl(sandbox)("map", *find, "{}", "x", ";", input="a\n", status=125).stderr
    assert expand_command(sandbox, *find, "{\\}", "{1}", ";", "-o", "-name", "{}")[4:] == [
        "{}", "d/a.b", ";", "-o", "-name", "d/a.b"]


@pytest.mark.parametrize("arguments, cause", [
    ("echo {} | wc", "--shell"), ("echo {} > {}.out", "--shell"), ("echo {} >{.}.out", "--shell"),
    ("--halt now echo", "no value"),
    ("-j +2% echo", "50%"), ("--shell=/usr/bin/fish echo {}", "cannot quote"),
    ("--shell=tcsh echo", "cannot quote"), ("--shell echo {1..{}}", "seq"),
])
def test_ambiguous_syntax_is_rejected(sandbox, arguments, cause):
    assert cause in Ctl(sandbox)("map", "--dry-run", *arguments.split(), input="a\n", status=125).stderr


def test_shell_operator_before_placeholder_is_argument(sandbox):
    assert expand_command(sandbox, "grep", "-c", ">", "{}") == ["grep", "-c", ">", "d/a.b"]


def test_exported_functions_are_inherited(sandbox, ctl):
    line = "f() { echo \"<$1>\"; }; export -f f; echo 'a  b' | executorctl map --shell 'f {}'"
    assert sandbox.run("bash", "-c", line, env=BASH_ENVIRONMENT).stdout == "<a  b>\n"


@pytest.mark.parametrize("shell", ["bash", "zsh"])
@pytest.mark.parametrize("line, expected", [
    ("[[ {} == {} && z != {} ]] && show {}", "@"), (r"show $'\'\t{}\t'", "'\t@\t"),
    ('show "$(cat <<<{})"\n: {}', "@"), ("(( 1 << 2 ))\nshow {}", "@"), ('a=(z {}); show "${a[-1]}"', "@"),
    ("show ${x:-{}}", "@"), ('show "${x:-{}}"', "@"), ('x={}z; show "${x#{}}"', "z"),
    ('x=z; show "${x/z/{}}"', "@"), ('show "$(cat <(printf %s {}))"', "@"), ('show ${}"${}"', "$@$@"),
    ('show "${x:-"{}"}"', "@"), ("((show {}); :)", "@"), ("f() { show \"$2\"; }; f <(:)", "@"),
])
def test_item_expands_to_one_literal_word(sandbox, ctl, shell, line, expected):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    result = ctl("map", "-k", f"--shell={shell}", f"show() {{ printf '<%s>' \"$@\"; }}; {line}",
                 input="\n".join(SPECIAL_ITEMS))
    assert result.stdout == "".join(f"<{expected.replace('@', item)}>" for item in SPECIAL_ITEMS)
    assert not (sandbox.home / "x").exists()


@pytest.mark.parametrize("line", [
    "(( y = {} )); echo $y", "echo $[{}]", "[[ {} -eq 2 ]] && echo 2", "[[ 2 -eq '{}' ]] && echo 2",
    "s=012; echo ${s:{}}", "let y={}; echo $y", "declare -i y={}; echo $y",
    "for ((i = {}; i < 3; i++)); do echo $i; done",
])
def test_arithmetic_operand_must_be_integer(ctl, line):
    result = ctl("map", "-k", "--shell", line, input="2\ny=2\n", env=BASH_ENVIRONMENT, status=2)
    assert result.stdout == "2\n" and "Not a whole number" in result.stderr


@pytest.mark.parametrize("line", ["y={}; echo $((y))", "a=(1); echo ${a[{}]}", "[[ -v {} ]]", "read {}",
                                  "f {}"])
def test_array_subscript_in_item_is_never_evaluated(sandbox, ctl, line):
    exported_function = {"BASH_FUNC_f%%": "() { echo $(($1)); }"} if line == "f {}" else {}
    env = {**BASH_ENVIRONMENT, **exported_function}
    assert "arithmetic" in ctl("map", "--shell", line, input="a[$(touch x)]\n", env=env, status=125).stderr
    assert not (sandbox.home / "x").exists()
