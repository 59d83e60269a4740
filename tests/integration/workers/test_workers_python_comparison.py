"""Python functions give the same replies and files as workers as when they are called directly.

EXECUTORD_TEST_PYTHON names another interpreter to run them with.
"""
import json
import textwrap

import pytest

from harness.workers import PYTHON, make_python_command, format_worker_setting

DIRECT_CALLER = '''
import os, sys
source, sys.argv = sys.argv[1], sys.argv[:1]
result_path = os.path.abspath("../direct-result")
exec(source)
if hasattr(result, "__await__"):
    import asyncio
    result = asyncio.run(result)
with open(result_path, "w", encoding="utf-8") as file:
    file.write(ascii(result))
'''

# The source of jobs.py, whose f is called with "Hello World", or with the given argument.
MODULES = {
    "text": "def f(title): return '-'.join(title.lower().split())",
    "counter": "import collections\ndef f(text): return dict(collections.Counter(text))",
    "json": ("def f(order: dict): return {'total': order['price'] * order['count']}",
             {"price": 2.5, "count": 4}),
    "optional": "from typing import Optional\ndef f(name: Optional[str] = None): return name.title()",
    "defaults": "def f(text, width=5, *, fill='.'): return text[:width] + fill",
    "keyword_only": ("def f(*, text: str): return text.upper()", "Hello World", "text="),
    "partial": ("""
        import functools
        def add(a: str, b: int): return len(a) + b
        f = functools.partial(add, "ab")""", 3),
    "wrapped": ("""
        from __future__ import annotations
        import functools
        Number = int
        def double(function):
            @functools.wraps(function)
            def wrapper(*arguments): return 2 * function(*arguments)
            return wrapper
        @double
        @functools.lru_cache(maxsize=None)
        def f(n: Number): return n + 1""", 20),
    "method": "class Model:\n def predict(self, text: 'str | None'): return len(text)\nf = Model().predict",
    "callable": "class Model:\n def __call__(self, text: 'str'): return text[::-1]\nf = Model()",
    "class": "class f(dict):\n def __init__(self, text: str): super().__init__(text=text)",
    "builtin": "f = len",
    "unbound_method": "f = str.swapcase",
    "prints": "import sys\nprint('0 4\\nfake')\ndef f(s): print(s, end='', file=sys.stderr); return s",
    "stdin": "import sys\nEXTRA = sys.stdin.read()\ndef f(text): return text + EXTRA",
    "argparse": """
        import argparse
        parser = argparse.ArgumentParser()
        parser.add_argument("--count", type=int, default=2)
        options = parser.parse_args()
        def f(text): return text * options.count""",
    "chdir": """
        import os
        os.makedirs("output", exist_ok=True)
        os.chdir("output")
        def f(text):
            with open("saved.txt", "w") as file: return file.write(text)""",
    "file_name": "import os\ndef f(text): return [__name__, os.path.basename(__file__)]",
    "main_guard": "def f(text): return text\nif __name__ == '__main__': raise SystemExit('usage')",
    "dataclass_pickle": """
        from __future__ import annotations
        import dataclasses, pickle
        @dataclasses.dataclass
        class Item:
            text: str
        def f(text):
            with open("item.pickle", "wb") as file: pickle.dump(Item(text), file)
            return repr(pickle.loads(pickle.dumps(Item(text))))""",
    **{method: f"""
        import multiprocessing
        def count(word): return len(word)
        def f(text):
            with multiprocessing.get_context("{method}").Pool(1) as pool: return pool.map(count, text.split())
        """ for method in ("fork", "spawn", "forkserver")},
    "asyncio_run": """
        import asyncio
        SUFFIX = asyncio.run(asyncio.sleep(0, "!"))
        async def f(text): return await asyncio.sleep(0, text + SUFFIX)""",
    "asyncio_in_function": "import asyncio\ndef f(text): return asyncio.run(asyncio.sleep(0, text))",
    "replaced_stdout": """
        import io, sys
        sys.stdout = io.TextIOWrapper(sys.stdout.detach(), encoding="utf-8")
        sys.stderr = None
        def f(text): print("é"); return text""",
    "closed_stdout": "import sys\nsys.stdout.close()\ndef f(text): return text",
    "threads": """
        from concurrent.futures import ThreadPoolExecutor
        pool = ThreadPoolExecutor(2)
        def f(text): return list(pool.map(len, text.split()))""",
    "subprocess": """
        import subprocess
        subprocess.run(["cat"], check=True)
        def f(text): return subprocess.check_output(["tr", "l", "L"], input=text, text=True)""",
    "signals": """
        import signal
        signal.signal(signal.SIGALRM, lambda *_: None)
        signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
        def f(text): signal.setitimer(signal.ITIMER_REAL, 0); return text""",
    "atexit": """
        import atexit, pathlib
        seen = set()
        atexit.register(lambda: pathlib.Path("seen.txt").write_text(repr(seen)))
        def f(text): seen.add(text); return text""",
    "unclosed_file": "log = open('log.txt', 'w')\nlog.write('loaded')\ndef f(text): return text",
    "sqlite": """
        import sqlite3
        database = sqlite3.connect(":memory:")
        def f(text): return list(database.execute("select length(?)", [text]).fetchone())""",
    "byte_order_mark": "\ufeffdef f(text): return text + 'é'\r\n".encode(),
    "latin_1": "# coding: latin-1\ndef f(text): return text + 'é'\n".encode("latin-1"),
}

USES_STDLIB = "import json, re\ndef f(text: 'str'): return json.loads(json.dumps([re.sub('l', 'L', text)]))"
USES_SPAWN_POOL = """
    import multiprocessing
    def count(word): return len(word)
    def f(text):
        with multiprocessing.get_context("spawn").Pool(1) as pool: return pool.map(count, text.split())"""

# The files, the adapter's target, and the statement that defines f for a direct call.
RUN_FILE = "import runpy; f = runpy.run_path({!r})['f']".format
PROJECTS = {
    **{name: ({f"lib/{name}": USES_STDLIB}, f"lib/{name}:f", RUN_FILE(f"lib/{name}"))
       for name in ("re.py", "json.py", "os.py", "time.py", "my-job.py", "job.v2.py", "script")},
    "loaded_name": ({"token.py": "def f(text): return 'own'"}, "token:f", RUN_FILE("token.py")),
    "startup_name": ({"site.py": "def f(text): return 'own'"}, "site:f", RUN_FILE("site.py")),
    "dotted_spawn": ({"a.b.py": USES_SPAWN_POOL, "twin.py": USES_SPAWN_POOL}, "a.b.py:f",
                     "from twin import f"),
    "sibling": ({"lib/app.py": "from util import f", "lib/util.py": "f = str.upper"}, "lib/app.py:f",
                "sys.path.insert(0, 'lib'); from app import f"),
    "sibling_with_standard_name": (
        {"app.py": "import ast, secrets\ndef f(text: 'bytes | str'): return [ast.VALUE, secrets.VALUE]",
         "ast.py": "VALUE = 1", "secrets.py": "VALUE = 2"}, "app:f", "from app import f"),
    "package": ({"shop/__init__.py": "VALUE = 1", "shop/json.py": "VALUE = 2", "shop/api/__init__.py": "",
                 "shop/api/re.py": "import json, shop\nfrom ..json import VALUE\n"
                                   "def f(text): return json.dumps([shop.VALUE, VALUE, __name__])"},
                "shop/api/re.py:f", "from shop.api.re import f"),
    "package_init": ({"shop/__init__.py": "from .core import f", "shop/core.py": "f = str.upper"},
                     "shop/__init__.py:f", "from shop import f"),
    "namespace_package": ({"shop/app.py": "from . import core\nf = core.f", "shop/core.py": "f = str.upper"},
                          "shop/app.py:f", "from shop.app import f"),
    "package_with_standard_name": ({"json/__init__.py": "", "json/app.py": "import json\nf = str.upper"},
                                   "json.app:f", "from json.app import f"),
    "file_beside_package": ({"app.py": "f = str.upper", "app/__init__.py": ""}, "app.py:f",
                            RUN_FILE("app.py")),
}


def write_project(directory, files):
    for name, source in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        data = source if isinstance(source, bytes) else textwrap.dedent(source).encode()
        (directory / name).write_bytes(data)
    return directory


def read_files(directory):
    return {str(path.relative_to(directory)): path.read_bytes() for path in directory.rglob("*")
            if path.is_file() and path.suffix != ".pyc"}


def assert_matches_direct_call(sandbox, ctl, files, target, definition, argument="Hello World", keyword=""):
    direct_directory, worker_directory = (write_project(sandbox.home / name, files)
                                          for name in ("direct", "served"))
    sandbox.run(PYTHON, "-c", DIRECT_CALLER, f"{definition}; result = f({keyword}{argument!r})",
                cwd=direct_directory, input="")
    expected = eval((sandbox.home / "direct-result").read_text())

    request = argument if isinstance(argument, str) else json.dumps(argument)
    ctl("create", "pool", format_worker_setting(make_python_command(target)),
        f"WorkingDirectory={worker_directory}", "CorePoolSize=1")
    task = ctl("submit", "-e", "pool", "--input-text", request).stdout.strip()
    ctl("wait", task)
    replies = [ctl("logs", task).stdout,
               ctl("call", "-e", "pool", request).stdout.removesuffix("\n"),
               *ctl("call", "-e", "pool", "--lines", input=f"{request}\n" * 2).stdout.splitlines()]
    ctl("shutdown", "--wait", "pool")

    assert [reply if isinstance(expected, str) else json.loads(reply) for reply in replies] == [expected] * 4
    assert read_files(worker_directory) == read_files(direct_directory)


@pytest.mark.parametrize("name", MODULES)
def test_module_matches_direct_call(sandbox, ctl, name):
    source, *call = MODULES[name] if isinstance(MODULES[name], tuple) else [MODULES[name]]
    assert_matches_direct_call(sandbox, ctl, {"jobs.py": source}, "jobs:f", "from jobs import f", *call)


@pytest.mark.parametrize("name", PROJECTS)
def test_project_import_matches_direct_call(sandbox, ctl, name):
    assert_matches_direct_call(sandbox, ctl, *PROJECTS[name])


def test_project_files_do_not_shadow_adapter_imports(sandbox, ctl):
    shadowing_modules = {f"{name}.py": "raise SystemExit"
                         for name in ("traceback", "socket", "logging", "ast")}
    write_project(sandbox.home, {**shadowing_modules, "jobs.py": "async def f(n: 'int'): return 6 // n"})
    ctl("create", "pool", format_worker_setting(make_python_command("jobs:f")), "CorePoolSize=1")
    assert "ZeroDivisionError" in ctl("call", "-e", "pool", "0", status=1).stderr
    assert ctl("call", "-e", "pool", "2").stdout == "3\n"


def test_coroutine_uses_event_loop_of_module(sandbox, ctl):
    write_project(sandbox.home, {"jobs.py": """
        import asyncio
        loop = asyncio.new_event_loop()
        asyncio.set_event_loop(loop)
        async def f():
            yield asyncio.get_running_loop() is loop"""})
    ctl("create", "pool", format_worker_setting(make_python_command("jobs:f")))
    assert ctl("call", "-e", "pool", "").stdout == "[true]\n"
