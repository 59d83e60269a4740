"""How executord-python converts requests by annotation, and results to JSON.

EXECUTORD_TEST_PYTHON names another interpreter to run it with.
"""
import json

import pytest

from harness import expect_error
from harness.workers import PYTHON, make_python_command

PRELUDE = '''
import array, collections, dataclasses, datetime, decimal, enum, fractions, os, pathlib, sys, types, uuid
import typing
from typing import *

class Color(enum.Enum):
    RED = "red"
class Level(enum.Enum):
    LOW = 1
class Name(str): pass
UserId = NewType("UserId", str)
MaybeText = Optional[str]
Pair = collections.namedtuple("Pair", "left right")
@dataclasses.dataclass
class Point:
    x: int
    day: Optional[datetime.date] = None
@dataclasses.dataclass
class Route:
    points: List[Point]
class Frame:
    def to_dict(self): return {"a": {0: float("nan")}}
class Model:
    def model_dump(self): return {"id": uuid.UUID(int=1)}
nan, inf = float("nan"), float("inf")
if TYPE_CHECKING:
    import missing_package
    from pathlib import PurePath
    Hidden = bytes

def evaluate(source): return eval(source)
'''

RESULTS = {
    "[nan, inf, -inf, 1.5]": [None, None, None, 1.5],
    "nan": None,
    "datetime.datetime(2024, 1, 2, 3, 4, tzinfo=datetime.timezone.utc)": "2024-01-02T03:04:00+00:00",
    "[datetime.date(2024, 1, 2), datetime.time(3), datetime.timedelta(0, 90)]":
        ["2024-01-02", "03:00:00", 90],
    "Route([Point(1, datetime.date.min)])": {"points": [{"x": 1, "day": "0001-01-01"}]},
    "[decimal.Decimal('0.10'), decimal.Decimal('NaN'), fractions.Fraction(1, 3)]": ["0.10", None, "1/3"],
    "[pathlib.Path('/a'), Color.RED, Level.LOW, Pair(1, 2)]": ["/a", "red", 1, [1, 2]],
    "[{3, 1, 2}, frozenset(['a', 1])]": [[1, 2, 3], ["a", 1]],
    "[(n for n in (1, 2)), nan, map(str, [1])]": [[1, 2], None, ["1"]],
    "[range(2), collections.deque([1]), {2: 0, 1: 0}.keys(), array.array('b', [1])]":
        [[0, 1], [1], [2, 1], [1]],
    "{'data': 'é'.encode()}": {"data": "é"},
    "{1: 0, None: 1, 'a': 2}": {"1": 0, "null": 1, "a": 2},
    "{(1, 2): 0, Color.RED: 1, datetime.date.min: 2}": {"[1,2]": 0, "red": 1, "0001-01-01": 2},
    "[{1: 0}, {'1': 0}]": [{"1": 0}, {"1": 0}],
    "['\\udc80\\ud800']": ["\udc80\ud800"],
    "[Frame(), Model()]": [{"a": {"0": None}}, {"id": "00000000-0000-0000-0000-000000000001"}],
    "[types.SimpleNamespace(a=1), types.MappingProxyType({'b': 2})]": [{"a": 1}, {"b": 2}],
}

NUMPY_RESULTS = {
    "np.int64(2 ** 62)": 2 ** 62,
    "[np.bool_(True), np.float32(0.5), np.float64('nan'), np.longdouble(2)]": [True, 0.5, None, 2],
    "np.array([[1.5, nan], [inf, 0]])": [[1.5, None], [None, 0]],
    "{np.int32(1): np.arange(2), 'text': np.array(['a'])}": {"1": [0, 1], "text": ["a"]},
    "np.array(['2024-01-02', 'NaT'], 'datetime64[ns]')": ["2024-01-02T00:00:00.000000000", None],
    "np.timedelta64(1500000000, 'ns')": 1.5,
    "np.array([(1, 2.5)], [('a', int), ('b', float)])": [{"a": 1, "b": 2.5}],
    "np.ma.array([1, 2], mask=[0, 1])": [1, None],
}

# The annotation, a request, and the repr() of the argument.
ARGUMENTS = [
    *[(annotation, "12", "str '12'") for annotation in (
        "Optional[str]", "'str | None'", "Union[None, 'str']", "Annotated[str, 'a name']", "UserId",
        "AnyStr", "Literal['12', 'b']", "Union[str, pathlib.Path]", "Union[str, dict]", "typing.Text",
        "MaybeText", "Optional[Annotated[UserId, 1]]")],
    ("Name", "12", "Name '12'"),
    ("Color", "red", "Color <Color.RED: 'red'>"),
    ("Level", "1", "Level <Level.LOW: 1>"),
    ("pathlib.Path", "a b", "PosixPath PosixPath('a b')"),
    ("os.PathLike", "a", "PosixPath PosixPath('a')"),
    ("'Optional[PurePath]'", "12", "PurePosixPath PurePosixPath('12')"),
    ("'Hidden'", "12", "bytes b'12'"),
    ("'missing_package.Name'", "word", "str 'word'"),
    ("Optional[bytes]", "12", "bytes b'12'"),
    ("bytearray", "12", "bytearray bytearray(b'12')"),
    ("datetime.date", "2024-01-02", "date datetime.date(2024, 1, 2)"),
    ("decimal.Decimal", "0.10", "Decimal Decimal('0.10')"),
    ("Optional[int]", "12", "int 12"),
    ("Optional[int]", "null", "NoneType None"),
    ("Union[str, int]", "12", "int 12"),
    ("Union[str, int]", "word", "str 'word'"),
    ("Any", "[1]", "list [1]"),
    ("Any", "word", "str 'word'"),
    ("'list[str | None]'", '["a", null]', "list ['a', None]"),
    ("Dict[str, Any]", '{"a": 1}', "dict {'a': 1}"),
    ("Tuple[int, Color]", '[1, "red"]', "tuple (1, <Color.RED: 'red'>)"),
    ("tuple[Level, ...]", "[1, 1]", "tuple (<Level.LOW: 1>, <Level.LOW: 1>)"),
    ("Pair", "[1, 2]", "Pair Pair(left=1, right=2)"),
    ("Route", '{"points": [{"x": 1, "day": "2024-01-02"}]}',
     "Route Route(points=[Point(x=1, day=datetime.date(2024, 1, 2))])"),
]


@pytest.fixture
def create_pool(client, sandbox):
    def create(function, source=PRELUDE):
        (sandbox.home / "jobs.py").write_text(source)
        return client.create_executor(function, WorkerCommand=make_python_command(f"jobs:{function}"),
                                      CorePoolSize=1)
    return create


def parse_strict_json(reply):
    return json.loads(reply.decode(), parse_constant=pytest.fail)


def test_results_are_valid_json(create_pool):
    pool = create_pool("evaluate")
    assert {source: parse_strict_json(pool.Call(source.encode(), {})) for source in RESULTS} == RESULTS
    assert pool.Call(b"os.fsdecode(b'\\xff')", {}) == b"\xff"
    assert pool.CallText("'numpy' in sys.modules") == "false"


def test_numpy_results_are_valid_json(create_pool):
    pool = create_pool("evaluate", PRELUDE + "import numpy as np")
    results = {source: parse_strict_json(pool.Call(source.encode(), {})) for source in NUMPY_RESULTS}
    assert results == NUMPY_RESULTS


def test_unserializable_result_is_error(create_pool):
    pool = create_pool("evaluate")
    for source, message in [
        ("[{1: 'a', '1': 'b'}]", 'both "1"'),
        ("{True: 0, 'true': 1}", 'both "true"'),
        ("{Color.RED: 0, 'red': 1}", 'both "red"'),
        ("[b'\\xff']", "not UTF-8"),
        ("[1j]", "type complex"),
        ("Point", "type type"),
        ("(lambda items: items.append(items) or items)([])", "RecursionError"),
        ("(1 / n for n in (1, 0))", "ZeroDivisionError"),
    ]:
        with expect_error("WorkerFailed", "status 1", message):
            pool.CallText(source)


@pytest.mark.parametrize("header", ["", "from __future__ import annotations"])
def test_annotation_selects_argument_type(create_pool, header):
    source = header + PRELUDE + "".join(
        f"def f{index}(x: {annotation}): return type(x).__name__ + ' ' + repr(x)\n"
        for index, (annotation, _, _) in enumerate(ARGUMENTS))
    replies = []
    for index, (annotation, request, _) in enumerate(ARGUMENTS):
        pool = create_pool(f"f{index}", source)
        replies.append((annotation, request, pool.CallText(request)))
        pool.Shutdown()
    assert replies == ARGUMENTS


@pytest.mark.parametrize("annotation", ["PurePath | None", "Optional[Hidden]", "str | Later", "Alias", "T"])
def test_lazy_annotation_may_reference_undefined_name(sandbox, create_pool, annotation):
    if sandbox.run(PYTHON, "-c", "import annotationlib", status=None).returncode != 0:
        pytest.skip("it needs Python 3.14; set EXECUTORD_TEST_PYTHON")
    source = f"""{PRELUDE}
type Alias = str | None
def f[T: str](x: {annotation}) -> Undefined: return os.fsdecode(x)
Later = bytes"""
    assert create_pool("f", source).CallText("12") == "12"
