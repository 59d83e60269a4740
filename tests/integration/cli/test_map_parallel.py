"""Gives the same arguments to GNU parallel and to map, and compares what they print."""
import shlex
import shutil

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("parallel"), reason="GNU parallel is not installed")

FILES = {
    "letters": "a\nb\nc\n",
    "numbers": "1\n2\n3\n",
    "paths": "d/a.txt\nd/e/b.tar.gz\nc\n/abs/my file.x\n",
    "nul": "a b\0c\nd\0",
    "table.tsv": "name\tpath\nann\td/a.txt\nbob b\td/e/b.png\n",
    "plain.csv": "a,1,x\nb , 2,y\nc,,z\n",
    "quoted.csv": 'id,text\n1,"a, b"\n2,"say ""hi"""\n3,"two\nlines"\n',
    "spaces": "a   1\nb 2\n",
}
STANDARD_INPUT = "x\ny\nz\nw\nv\n"

COMMANDS = r"""
echo
echo {} {}
echo ::: a b c
echo ::: 'a  b' '$(id)' '*' "'" '"' ';' '\'
printf '[%s]' ::: a '' b
-r printf '[%s]' ::: a '' b
echo {.} {/} {//} {/.} :::: paths
echo pre{}post {#} ::: a b
echo {#} ::: a b
echo {1} {1.} {-1/} ::: d/a.b
echo ::: a b ::: 1 2
echo ::: a b ::: 1 2 ::: x y
echo {2} {1} ::: a b ::: 1 2 3
echo out{1}_{2}.txt ::: a b ::: 1 2
echo {-1} {-2} {#} ::: a b ::: 1 2
echo {1/.} {2//} {2.} :::: paths ::: x/y.z
printf '[%s]' x{}y {.} ::: a.1 ::: b.2 c.3
echo x{1}{2} ::: a ::: b c
echo ::: a b c :::+ 1 2 3
echo ::: a b c :::+ 1 2
echo ::: a b :::+ 1 2 ::: x y
echo ::: a b ::: 1 2 3 :::+ x y
echo ::: a b :::+ 1 2 ::: x y :::+ p q
--link echo ::: a b c ::: 1 2
--xapply echo {2} {1} :::: letters ::: 1 2 3 4 5
echo :::: letters
echo :::: letters numbers
echo :::: letters ::::+ numbers
echo :::: letters :::+ 1 2 3
echo ::: p q :::: letters
echo :::: - ::: 1 2
echo ::: 1 2 :::: -
-a letters echo
-a letters -a numbers echo {2}{1}
--arg-file letters echo ::: 1 2
-a - -a letters echo
-0 -a nul printf '[%s]'
--null printf '[%s]' :::: nul
-d , -a plain.csv printf '[%s]'
-d '\n' echo
-d '\0' -a nul printf '[%s]'
--delimiter '\t' -a table.tsv printf '[%s]'
--colsep , -a plain.csv printf '[%s]' {3} {1}
--colsep , -a plain.csv printf '[%s]'
--colsep '\t' echo {2/} {1} :::: table.tsv
--colsep ' +' echo {2}-{1} :::: spaces
-C '\s+' echo {-1} :::: spaces
--col-sep '[,;]' echo {3} {2} ::: 'a,b;c' 'd;e,f'
--colsep '\|' echo {2} ::: 'a|b' 'c | d'
--colsep :: echo {2} ::: a::b:c
--colsep , echo {3} {2} ::: a,b c,d ::: x y
--colsep , echo ::: a,b c d,e,f
--header : echo {name} {path/.} :::: table.tsv
--header : --colsep '\t' -a table.tsv echo {path//} {1}
--colsep , --header : echo {x} :::: plain.csv
--header : echo {size} {color} ::: size S M ::: color red blue
--header : echo {a}{b} ::: a 1 2 :::+ b x y
--header : echo :::: letters
--csv printf '[%s]' {2} {1} :::: quoted.csv
--csv --colsep ';' echo {2} ::: 'a;b,c'
-I XX echo XX {} ::: a b
-I % echo %.bak {.} ::: a.c
-I{} echo {}-{}
-I ,, echo ,, ::: a ::: b c
-n 2 echo
-n2 echo x{}y
--max-args 3 echo {#}: {}
-n 1 echo
-n 2 echo ::: a b ::: 1 2
-N 2 echo {2} {1}
-N2 echo x{}y
-N3 printf '[%s]' {1} {3} {-1}
--max-replace-args=2 echo {.} :::: paths
-N0 echo hello
-n 0 echo {#}
-j1 -X echo ::: a b c
-j1 -X echo x{}y ::: a b c
-j1 -X echo {/} end :::: paths
-j1 echo {%} {}
-j1 printf '[%s]' slot{%} {} ::: 'a  b' ::: c
-j1 'echo {%}-{#}' ::: a b
-P 2 echo
--tag echo ::: a b ::: 1 2
--tag -n 2 echo
--dry-run echo {2} {1} ::: a b ::: 1
--will-cite echo ::: a
-q printf '%s|%s\n' {} '>' ::: a b
'echo {} | tr a-z A-Z'
'echo {}; echo {.}' ::: a.b '$(id).c'
'echo a;' echo ::: b c
'wc -l < {}' ::: letters numbers
'x={2}; echo $((x * 2)) {1}' ::: a b ::: 1 2
'echo {#} {} | rev' ::: ab cd ::: ef
'/bin/echo {} && echo done' ::: a
-n 2 'echo {} | wc -w'
-N 2 'echo {2} {1} | cat' ::: a b c d
-j1 -X 'printf "<%s>" {} | cat' ::: a 'b  c'
--header : 'echo {name} | wc -c' :::: table.tsv
"""


@pytest.mark.parametrize("command", [line for line in COMMANDS.splitlines() if line])
def test_output_equals_gnu_parallel(sandbox, ctl, command):
    for name, text in FILES.items():
        (sandbox.home / name).write_text(text)
    arguments = shlex.split(command)

    expected = sandbox.run("parallel", "-k", *arguments, input=STANDARD_INPUT).stdout
    assert expected
    assert ctl("map", "-k", *arguments, input=STANDARD_INPUT).stdout == expected
