#!/usr/bin/env python3
"""executord-python [--text | --bytes | --json] MODULE:FUNCTION | FILE.py:FUNCTION

Serves a Python function as a warm worker of executord:

    executorctl create slugs WorkerCommand='executord-python blog:slug' WorkingDirectory="$PWD"
    executorctl call -e slugs 'Hello, World'

The function takes the request. Its annotation, or an option, says as what: str or none for text, bytes for
bytes, and dict, int, a dataclass and so on for parsed JSON. A result that is str or bytes is the reply, None
is an empty one, and anything else is sent as JSON. An exception fails the request.

The module is sought in the working directory, or in the directory of FILE.py. The interpreter is that of
the active virtualenv or conda environment, else that of .venv in the same directory, else the python3 in
$PATH.
"""
# One file, so that any interpreter can run it without installing anything.
from __future__ import annotations

import os
import sys

STARTUP_MODULES = frozenset(sys.modules)
STANDARD_PATH = [entry for entry in sys.path if entry.endswith((".zip", "lib-dynload")) or
                 entry == os.path.dirname(os.__file__)]

# multiprocessing runs this file again in its children, with the function's directory already in sys.path.
initial_path, sys.path = sys.path, STANDARD_PATH[:]
try:
    import ast
    import builtins
    import collections.abc
    import contextlib
    import enum
    import functools
    import importlib.util
    import inspect
    import io
    import itertools
    import json
    import math
    import re
    import stat
    import time
    import types
    import warnings
    from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
finally:
    sys.path = initial_path

TYPE_CHECKING = False  # without loading typing
if TYPE_CHECKING:
    from asyncio import AbstractEventLoop
    from collections.abc import Callable, Iterable, Iterator
    from typing import Any

    Alternative = tuple[Any, tuple[Any, ...]]  # a member of a union: its class and its type arguments

CHANNEL_FD = 3
REPLY_BYTES_MAX = 16 << 20
STATUS_EXCEPTION = 1
SUMMARY_LENGTH_MAX = 800  # leaves space for the source location in a caller's error message
TARGET_VARIABLE = "EXECUTORD_PYTHON_MODULE"  # tells multiprocessing's children which module to prepare
MTIME_RESOLUTION_SECONDS = 2
NONE_TYPE = type(None)
BINARY_TYPES = (bytes, bytearray, memoryview)


def get_loaded_types(*names: str) -> tuple[Any, ...]:
    """Returns those of the classes MODULE.CLASS whose modules are loaded: no other can have an instance."""
    classes = (getattr(sys.modules.get(module), name, None)
               for module, name in (dotted_name.split(".") for dotted_name in names))
    return tuple(cls for cls in classes if isinstance(cls, type))


# Importing


class Importer:
    """Gives the function's code the modules of its directory, and the adapter the standard library's."""

    def __init__(self) -> None:
        self.directory = ""
        self.specs: dict[str, ModuleSpec | None] = {}  # names that bypass sys.path
        self.shadowed_names: set[str] = set()  # in both the directory and the standard library
        self.standard_modules: dict[str, types.ModuleType] = {}  # those of shadowed_names loaded so far

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return self.specs.get(name)

    def pop_shadowed_modules(self) -> dict[str, types.ModuleType]:
        return {name: sys.modules.pop(name) for name in list(sys.modules)
                if name.partition(".")[0] in self.shadowed_names}

    @contextlib.contextmanager
    def use_standard_library(self) -> Iterator[None]:
        if not self.shadowed_names:
            yield
            return
        path, specs, own_modules = sys.path, self.specs, self.pop_shadowed_modules()
        sys.path = STANDARD_PATH + path
        self.specs = {}
        sys.modules.update(self.standard_modules)
        try:
            yield
        finally:
            self.standard_modules = self.pop_shadowed_modules()
            sys.path, self.specs = path, specs
            sys.modules.update(own_modules)

    def import_standard(self, name: str) -> Any:
        with self.use_standard_library():
            return importlib.import_module(name)

    def pin_path(self, name: str, path: str) -> None:
        """Makes `name` import the file or the package directory `path`."""
        source = os.path.join(path, "__init__.py") if os.path.isdir(path) else path
        if os.path.isfile(source):
            spec = importlib.util.spec_from_file_location(name, source, loader=SourceFileLoader(name, source))
        else:
            spec = ModuleSpec(name, None, is_package=True)
            spec.submodule_search_locations = [path]
        self.specs[name] = spec

    def pin_top_level(self, path: str) -> str:
        """Pins a file or package, and returns its module name: its own, unless another module needs that."""
        name = os.path.basename(path).removesuffix(".py")
        is_taken = name in STARTUP_MODULES or name in sys.builtin_module_names
        standard_spec = find_standard_spec(name)
        if (standard_spec and os.path.isfile(path) and
                (name in sys.modules or has_import(path, re.escape(name)))):
            self.specs[name] = standard_spec
            is_taken = True
        if is_taken or "." in name:
            name = f"__{name.replace('.', '_')}_worker__"
        self.pin_path(name, path)
        return name

    def pin_file(self, path: str) -> str:
        """Sets the directory for FILE.py, and returns its module name."""
        root = parent = os.path.dirname(path)
        while os.path.isfile(os.path.join(root, "__init__.py")) and root != "/":
            root = os.path.dirname(root)
        if root == parent and has_import(path, r"\."):
            root = os.path.dirname(root)  # a namespace package
        package, *parts = os.path.relpath(path, root).removesuffix(".py").split(os.sep)
        sys.path += [entry for entry in (parent, root, os.path.dirname(os.path.realpath(path)))
                     if entry not in sys.path]

        # It is a script, unless it needs its package.
        if not parts or not (parts[-1] == "__init__" or has_import(path, rf"\.|{re.escape(package)}")):
            self.directory = parent
            return self.pin_top_level(path)
        self.directory = root
        name = ".".join([self.pin_top_level(os.path.join(root, package)), *parts[:-1]])
        if parts[-1] != "__init__":
            name += "." + parts[-1].replace(".", "_")
            self.pin_path(name, path)
        return name

    def prepare(self, directory: str, module: str) -> str:
        """Takes a module name in `directory` or an absolute path, and returns the name to import."""
        self.directory = directory
        top_level, dot, rest = module.partition(".")
        path = os.path.join(directory, top_level)
        if os.path.isabs(module):
            module = self.pin_file(module)
        elif os.path.isfile(os.path.join(path, "__init__.py")):
            module = self.pin_top_level(path) + dot + rest
        elif os.path.isfile(path + ".py"):
            module = self.pin_top_level(path + ".py") + dot + rest

        with contextlib.suppress(OSError):
            for entry in os.listdir(self.directory):
                name = entry.removesuffix(".py")
                init_path = os.path.join(self.directory, name, "__init__.py")
                if (name.isidentifier() and name not in STARTUP_MODULES and find_standard_spec(name) and
                        (name != entry or os.path.isfile(init_path)) and
                        (name not in self.specs or name == module.partition(".")[0])):
                    self.shadowed_names.add(name)
        self.standard_modules = self.pop_shadowed_modules()
        sys.meta_path.insert(0, self)
        return module


importer = Importer()


def find_standard_spec(name: str) -> ModuleSpec | None:
    return None if "." in name else PathFinder.find_spec(name, STANDARD_PATH)


def has_import(path: str, module_pattern: str) -> bool:
    """Whether the source file has an import statement for a module that matches `module_pattern`."""
    with open(path, encoding="utf-8-sig", errors="replace") as source:
        statement = rf"(?:^|[;:])\s*(?:from\s+|import\s+(?:[\w. ]+,\s*)*)(?:{module_pattern})(?:(?<=\.)|\b)"
        return bool(re.search(statement, source.read(), re.MULTILINE))


def enter_virtual_environment(directory: str) -> None:
    """Starts again under the environment's interpreter, unless one is in use."""
    named = os.environ.get("VIRTUAL_ENV")
    environment = os.path.abspath(named or os.path.join(directory, ".venv"))
    python = os.path.join(environment, "bin", "python")
    if sys.prefix != sys.base_prefix or sys.executable == python or not (named or os.path.isdir(environment)):
        return
    is_conda_base = os.path.isdir(os.path.join(sys.prefix, "condabin"))  # active in every shell by default
    if not named and os.environ.get("CONDA_PREFIX") == sys.prefix and not is_conda_base:
        return
    os.environ["VIRTUAL_ENV"] = environment
    os.environ["PATH"] = os.pathsep.join([os.path.dirname(python), *os.get_exec_path()])
    try:
        os.execv(python, [python, *sys.argv])
    except OSError as error:
        sys.exit(f"Cannot run {python}: {error.strerror}.")


def load_function(directory: str, module: str, name: str) -> Callable[..., object]:
    if os.path.isabs(module) and not os.path.isfile(module):
        sys.exit(f"There is no file {module}.")
    if sys.path[0] == os.path.dirname(os.path.realpath(__file__)):
        del sys.path[0]
    os.environ[TARGET_VARIABLE] = json.dumps([directory, module])
    import_name = importer.prepare(directory, module)
    sys.path.insert(0, importer.directory)

    # Cached bytecode is validated by size and whole seconds, so it could hide the next edit from a renewal.
    path = module if os.path.isabs(module) else os.path.join(directory, *module.split(".")) + ".py"
    skips_bytecode = sys.dont_write_bytecode
    if os.path.isfile(path):
        sys.argv = [path]
        sys.dont_write_bytecode |= abs(time.time() - os.path.getmtime(path)) < MTIME_RESOLUTION_SECONDS
    try:
        found: object = importlib.import_module(import_name)
    except ModuleNotFoundError as error:
        if not f"{import_name}.".startswith(f"{error.name}."):
            raise
        sys.exit(f"There is no module '{module}' in {directory} or among the packages of {sys.executable}. "
                 "Set the executor's WorkingDirectory, or name the file: /path/to/FILE.py:FUNCTION.")
    sys.dont_write_bytecode = skips_bytecode

    origin = getattr(found, "__file__", module)
    for part in name.split("."):
        found = getattr(found, part, None)
    if not callable(found):
        sys.exit(f"There is no function '{name}' in {origin}.")
    return found


# Annotations


class Scope(dict[str, object]):
    """The names that the annotations of `owner` can use, including those under `if TYPE_CHECKING:`."""

    def __init__(self, owner: Any) -> None:
        owner = inspect.unwrap(owner)
        while isinstance(owner, functools.partial):
            owner = inspect.unwrap(owner.func)
        module = sys.modules.get(getattr(owner, "__module__", None) or "")
        super().__init__(vars(builtins))
        self.update(getattr(owner, "__globals__", None) or getattr(module, "__dict__", {}))
        self.update({parameter.__name__: parameter for parameter in getattr(owner, "__type_params__", ())})
        self.skipped_statements: list[ast.stmt] | None = None

    def find_skipped_statements(self) -> list[ast.stmt]:
        with contextlib.suppress(OSError, SyntaxError), open(str(self.get("__file__")), "rb") as source:
            return [statement for node in ast.parse(source.read()).body
                    if isinstance(node, ast.If) and "TYPE_CHECKING" in ast.dump(node.test)
                    for statement in node.body]
        return []

    def __missing__(self, name: str) -> object:
        if self.skipped_statements is None:
            self.skipped_statements = self.find_skipped_statements()
        for statement in self.skipped_statements[:]:
            if name in map(get_bound_name, ast.walk(statement)) and statement in self.skipped_statements:
                self.skipped_statements.remove(statement)
                with contextlib.suppress(Exception):
                    exec(compile(ast.Module([statement], []), "<TYPE_CHECKING>", "exec"), dict(self), self)
        if name not in self:
            raise KeyError(name)
        return self[name]

    def evaluate(self, node: ast.expr) -> Any:
        """Returns `object` for an expression that cannot be evaluated."""
        try:
            return eval(compile(ast.Expression(node), "<annotation>", "eval"), {}, self)
        except Exception:
            return object


def get_bound_name(node: ast.AST) -> str | None:
    if isinstance(node, ast.alias):
        return node.asname or node.name.partition(".")[0]
    return node.id if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) else None


def resolve_annotation(annotation: Any, scope: Scope, depth: int = 0) -> list[Alternative]:
    """Flattens unions, aliases and wrappers. Source text is parsed, since 3.9 cannot evaluate `A | B`."""
    def resolve_all(annotations: Iterable[Any]) -> list[Alternative]:
        return [member for each in annotations for member in resolve_annotation(each, scope, depth + 1)]

    if annotation is None or depth > 20:  # an alias may refer to itself
        return []
    if isinstance(annotation, str):
        try:
            return resolve_all([ast.parse(annotation.strip(), mode="eval").body])
        except SyntaxError:  # a description, not a type
            return [(object, ())]
    if isinstance(annotation, ast.BinOp):
        return resolve_all([annotation.left, annotation.right])
    if isinstance(annotation, ast.Subscript):
        origin = scope.evaluate(annotation.value)
        origin = origin if isinstance(origin, type) else getattr(origin, "__origin__", origin)
        arguments = tuple(getattr(annotation.slice, "elts", [annotation.slice]))
    elif isinstance(annotation, ast.expr):
        return resolve_all([scope.evaluate(annotation)])
    elif hasattr(annotation, "__metadata__"):
        return resolve_all([annotation.__origin__])
    else:
        origin = getattr(annotation, "__origin__", None) or annotation
        arguments = getattr(annotation, "__args__", None)  # type: ignore[assignment]
        arguments = arguments if isinstance(arguments, tuple) else ()

    # By name, which also covers typing_extensions.
    is_special = getattr(origin, "__module__", "").startswith("typing")
    form = is_special and (getattr(origin, "_name", None) or getattr(origin, "__name__", None))
    if form in ("Union", "Optional") or isinstance(origin, get_loaded_types("types.UnionType")):
        return resolve_all(arguments)
    if form in ("Annotated", "Final"):
        return resolve_all(arguments[:1])
    if form == "Literal":
        return resolve_all(type(scope.evaluate(value) if isinstance(value, ast.expr) else value)
                           for value in arguments)
    if form == "LiteralString":
        return [(str, ())]
    for attribute in "__supertype__", "__forward_arg__", "__value__", "__bound__", "__constraints__":
        with contextlib.suppress(AttributeError, NameError):  # NewType, ForwardRef, `type X = ...`, TypeVar
            if not isinstance(origin, type) and (inner := getattr(origin, attribute)):
                return resolve_all(inner if isinstance(inner, tuple) else [inner])
    if origin is NONE_TYPE:
        return []
    return [(origin, arguments)] if isinstance(origin, type) and form != "Any" else [(object, ())]


def get_signature(function: Callable[..., object]) -> inspect.Signature:
    with importer.use_standard_library():
        if sys.version_info >= (3, 14):
            import annotationlib
            return inspect.signature(function, annotation_format=annotationlib.Format.FORWARDREF)
        return inspect.signature(function)


# Requests


def parse_json(request: bytes) -> object:
    return json.loads(request.decode())


DECODERS: dict[str, Callable[[bytes], object]] = {
    "--text": bytes.decode,
    "--bytes": bytes,
    "--json": parse_json,
}


def get_text_parser(cls: Any) -> Callable[[str], object] | None:
    """For a class whose values are written as plain text."""
    if cls is os.PathLike:
        cls = importer.import_standard("pathlib").Path
    if issubclass(cls, get_loaded_types("datetime.date", "datetime.time")):
        return cls.fromisoformat  # type: ignore[no-any-return]
    is_text = issubclass(cls, (str, *get_loaded_types("pathlib.PurePath", "decimal.Decimal", "uuid.UUID")))
    if issubclass(cls, enum.Enum):
        is_text = all(isinstance(member.value, str) for member in cls)
    return cls if is_text else None


def make_builder(annotation: Any, scope: Scope, depth: int = 0) -> Callable[[Any], object] | None:
    """Returns what makes a value of the annotated class from parsed JSON, or None if that is one already."""
    alternatives = resolve_annotation(annotation, scope)
    if len(alternatives) != 1 or alternatives[0][0] is str or depth > 10:
        return None
    cls, arguments = alternatives[0]
    build: Callable[[Any], object]
    if get_text_parser(cls):
        parse_text = get_text_parser(cls) or str

        def build(value: Any) -> object:
            return parse_text(str(value))
    elif issubclass(cls, enum.Enum):
        build = cls
    elif hasattr(cls, "model_validate"):
        build = cls.model_validate
    elif hasattr(cls, "__dataclass_fields__") or hasattr(cls, "__attrs_attrs__") or hasattr(cls, "_fields"):
        @functools.cache  # made on first use, since a class may contain itself
        def get_field_builders() -> dict[str, Callable[[Any], object] | None]:
            class_scope = Scope(cls)
            return {name: make_builder(parameter.annotation, class_scope)
                    for name, parameter in get_signature(cls).parameters.items()}

        def build(value: Any) -> object:
            builders = get_field_builders()
            if isinstance(value, list) and len(value) <= len(builders):
                value = dict(zip(builders, value))
            if not isinstance(value, dict):
                raise TypeError(f"expected a JSON object for {cls.__name__}, got {value!r}")
            return cls(**{name: builder(field) if (builder := builders.get(name)) else field
                          for name, field in value.items()})
    else:
        item_builders = [make_builder(argument, scope, depth + 1) for argument in arguments]
        return make_container_builder(cls, item_builders, arguments)
    return lambda value: None if value is None else build(value)


def make_container_builder(cls: Any, builders: list[Callable[[Any], object] | None],
                           arguments: tuple[Any, ...]) -> Callable[[Any], object] | None:
    is_converted = cls in (tuple, set, frozenset)
    if not is_converted and not (any(builders) and issubclass(cls, collections.abc.Iterable)):
        return None
    is_fixed_tuple = cls is tuple and arguments and getattr(arguments[-1], "value", arguments[-1]) is not ...

    def build_item(index: int, item: object) -> object:
        builder = builders[index] if index < len(builders) else None
        return builder(item) if builder else item

    def build(value: Any) -> object:
        if isinstance(value, dict):
            return {build_item(0, key): build_item(1, item) for key, item in value.items()}
        if not isinstance(value, list):
            return value
        items = [build_item(index if is_fixed_tuple else 0, item) for index, item in enumerate(value)]
        return cls(items) if is_converted else items
    return build


def is_binary_type(cls: type) -> bool:
    is_abstract = cls.__module__.startswith(("collections", "typing"))
    return issubclass(cls, BINARY_TYPES) or (is_abstract and cls.__name__ in ("Buffer", "ByteString"))


def decode_and_build(decode: Callable[[bytes], object], build: Callable[[Any], object],
                     request: bytes) -> object:
    return build(decode(request))


def make_decoder(annotation: Any, function: Callable[..., object]) -> Callable[[bytes], object]:
    if annotation is inspect.Parameter.empty or annotation is str:
        return bytes.decode
    scope = Scope(function)
    classes = [cls for cls, _ in resolve_annotation(annotation, scope)]
    binary: list[Any] = [cls if issubclass(cls, BINARY_TYPES) else bytes
                         for cls in classes if is_binary_type(cls)]
    parsers = [parser for cls in classes if (parser := get_text_parser(cls))]
    others = [cls for cls in classes if not is_binary_type(cls) and not get_text_parser(cls)]

    decode_plain: Callable[[bytes], object] = bytes.decode
    if binary and not parsers:
        decode_plain = binary[0]
    elif parsers and str not in parsers:
        decode_plain = functools.partial(decode_and_build, bytes.decode, parsers[0])
    if not others:
        return decode_plain
    if not parsers and not binary and object not in others:
        build = make_builder(annotation, scope)
        if not build:
            return parse_json
        return functools.partial(decode_and_build, parse_json, build)

    json_types = {dict, list, str, *others, *([int] if float in others else [])}

    def decode_json_or_plain(request: bytes) -> object:
        with contextlib.suppress(ValueError):
            value = parse_json(request)
            if object in json_types or type(value) in json_types:
                return value
        return decode_plain(request)
    return decode_json_or_plain


def bind_request(function: Callable[..., object],
                 option: str | None) -> tuple[Callable[[Any], object], Callable[[bytes], object]]:
    """Returns a callable with one positional parameter, and the decoder of its argument."""
    try:
        parameters = list(get_signature(function).parameters.values())
    except (ValueError, TypeError):
        return function, DECODERS[option or "--text"]
    if not parameters:
        return lambda request: function(request) if request else function(), bytes

    first = parameters[0]
    if first.kind is first.KEYWORD_ONLY:
        required = [each for each in parameters if each.kind is first.kind and each.default is each.empty]
        first = required[0] if required else first
    decode = DECODERS[option] if option else make_decoder(first.annotation, function)
    if first.kind is first.KEYWORD_ONLY:
        return lambda request: function(**{first.name: request}), decode
    return function, decode


# Results


def make_plain_encoder() -> Callable[[object], str]:
    encoder = json.JSONEncoder(ensure_ascii=False, allow_nan=False, check_circular=False,
                               separators=(",", ":"))
    make_encoder = getattr(json.encoder, "c_make_encoder", None)
    if not make_encoder:  # not CPython
        return encoder.encode

    # encoder.encode() would make this anew for each result, which costs more than encoding a small one.
    encode_string = getattr(json.encoder, "encode_basestring")
    get_chunks = make_encoder(None, encoder.default, encode_string, None, ":", ",", False, False, False)
    return lambda value: "".join(get_chunks(value, 0))


encode_plain = make_plain_encoder()
SCALAR_TYPES = frozenset([str, int, float, bool, NONE_TYPE])

# The encoder writes the keys 1 and "1" alike. These find a key that may have come from a non-string: the
# first quickly, by its last characters, and the second exactly.
find_coerced_key_end = re.compile(
    r'":(?<=[0-9el]":)(?:(?<=[-+."0-9][0-9]":)|(?<="true":)|(?<="false":)|(?<="null":))').search
find_coerced_key = re.compile(r'"(?=[-0-9tfn])(?:-?[0-9][-+.0-9e]*|true|false|null)":').search


def convert_key(key: object) -> str:
    converted = convert_value(key)
    return converted if isinstance(converted, str) else encode_plain(converted)


def convert_items(items: Iterable[tuple[object, object]]) -> dict[str, object]:
    converted: dict[str, object] = {}
    for key, value in items:
        name = key if type(key) is str else convert_key(key)
        if name in converted:
            raise ValueError(f"the result has two keys that are both {encode_plain(name)} in JSON")
        converted[name] = convert_value(value)
    return converted


def convert_numpy(value: Any) -> object:
    dtype = value.dtype
    if dtype.kind in "biu":
        return value.tolist()
    if dtype.kind not in "mM" and not dtype.names:
        plain = value.tolist()
        if type(plain) is type(value):  # extended precision, for which Python has no class
            plain = float(value) if dtype.kind == "f" else complex(value)
        return convert_value(plain)

    # tolist() would drop the field names, and turn nanoseconds into bare integers.
    if value.ndim > 0:
        return [convert_value(item) for item in value]
    if dtype.names:
        return convert_items((name, value[name]) for name in dtype.names)
    if value != value:
        return None
    return str(value) if dtype.kind == "M" else float(value / dtype.type(1, "s"))


def convert_data_frame(frame: Any) -> object:
    if any(frame.index.names) or frame.index.dtype.kind not in "iu":
        frame = frame.reset_index()  # its labels are data, as after groupby()
    return [convert_items(zip(frame.columns, row)) for row in frame.itertuples(index=False, name=None)]


def convert_iterable(iterable: Iterable[object]) -> list[object]:
    items = [convert_value(item) for item in itertools.islice(iterable, REPLY_BYTES_MAX // 2)]
    if len(items) == REPLY_BYTES_MAX // 2:
        raise ValueError(f"the result has over {len(items)} items; the limit is {REPLY_BYTES_MAX} bytes")
    return items


def convert_set(members: Iterable[object]) -> list[object]:
    items: list[Any] = convert_iterable(members)
    try:
        return sorted(items)
    except TypeError:
        return sorted(items, key=encode_plain)


def convert_bytes(value: bytes) -> str:
    try:
        return bytes(value).decode()
    except UnicodeDecodeError:
        raise ValueError("the result contains bytes that are not UTF-8, which JSON cannot hold: return "
                         "them as the whole result, or in base64") from None


def convert_fields(value: object, names: Iterable[str]) -> object:
    return convert_items((name, getattr(value, name)) for name in names)


@functools.lru_cache(maxsize=256)
def get_converter(cls: Any) -> Callable[[Any], object]:
    converters: list[tuple[Any, Callable[[Any], object]]] = [
        (enum.Enum, lambda value: convert_value(value.value)),
        (float, lambda value: value if math.isfinite(value) else None),
        ((str, int), lambda value: value),
        (BINARY_TYPES, convert_bytes),
        ((list, tuple), convert_iterable),
        (get_loaded_types("numpy.ndarray", "numpy.generic"), convert_numpy),
        (get_loaded_types("pandas.DataFrame"), convert_data_frame),
        ((collections.abc.Mapping, *get_loaded_types("pandas.Series")),
         lambda value: convert_items(value.items())),
        (type(getattr(sys.modules.get("pandas"), "NA", None)), lambda value: None),
        (get_loaded_types("datetime.date", "datetime.time"),
         lambda value: value.isoformat() if value == value else None),  # pandas.NaT
        (get_loaded_types("datetime.timedelta"), lambda value: value.total_seconds()),
        (get_loaded_types("decimal.Decimal"), lambda value: str(value) if value.is_finite() else None),
        ((collections.UserString, *get_loaded_types(
            "uuid.UUID", "fractions.Fraction", "ipaddress.IPv4Address", "ipaddress.IPv6Address",
            "ipaddress.IPv4Network", "ipaddress.IPv6Network")), str),
        (os.PathLike, os.fsdecode),
        (types.SimpleNamespace, lambda value: convert_items(vars(value).items())),
        (get_loaded_types("sqlite3.Row"), lambda value: convert_items(zip(value.keys(), value))),
    ]
    for classes, converter in converters:
        if issubclass(cls, classes):
            return converter

    if hasattr(cls, "__dataclass_fields__"):
        names = [field.name for field in importer.import_standard("dataclasses").fields(cls)]
        return lambda value: convert_fields(value, names)
    if hasattr(cls, "__attrs_attrs__"):
        return lambda value: convert_fields(value, (field.name for field in cls.__attrs_attrs__))
    if hasattr(cls, "__pydantic_serializer__"):
        return lambda value: convert_value(value.model_dump(mode="json"))
    for method in "model_dump", "to_dict", "tolist", "to_list", "dict":
        if callable(getattr(cls, method, None)):
            return lambda value: convert_value(getattr(value, method)())
    if issubclass(cls, collections.abc.Set) and not issubclass(cls, collections.abc.MappingView):
        return convert_set
    if issubclass(cls, (collections.abc.Iterator, collections.abc.Sequence, collections.abc.MappingView)):
        return convert_iterable
    raise TypeError(f"the result contains an object of type {cls.__name__}, which is not JSON serializable")


def convert_value(value: object) -> object:
    """Returns the equivalent of `value` that encode_plain() accepts."""
    cls: Any = type(value)
    return value if cls is str or cls is int or value is None else get_converter(cls)(value)


def has_mixed_keys(value: Any, has_inner_dict: bool = True) -> bool:
    """Whether a dict in the plain `value` has keys of several types, as colliding ones must."""
    if isinstance(value, dict):
        if len(set(map(type, value))) > 1:
            return True
        value = value.values()
    elif not isinstance(value, (list, tuple)):
        return False
    return (has_inner_dict and not SCALAR_TYPES.issuperset(map(type, value)) and
            any(map(has_mixed_keys, value)))


def encode_json(result: object) -> bytes:
    # The first attempt consumes no iterator, so it can be repeated.
    try:
        text = encode_plain(result)
        if text.find("{", 1) < 0:
            is_plain = not has_mixed_keys(result, has_inner_dict=False)
        else:
            is_plain = not (find_coerced_key_end(text) and find_coerced_key(text) and has_mixed_keys(result))
    except (TypeError, ValueError):
        is_plain = False
    if not is_plain:
        text = encode_plain(convert_value(result))
    return text.encode("utf-8", "backslashreplace")  # a lone surrogate becomes its JSON escape


@functools.cache
def get_event_loop() -> AbstractEventLoop:
    """The loop that the module has set, to which its objects may be bound; otherwise a new one."""
    asyncio = importer.import_standard("asyncio")  # slow to load, so only for those who need it
    loop: AbstractEventLoop
    with contextlib.suppress(RuntimeError), warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        loop = asyncio.get_event_loop()
        if not loop.is_closed() and not loop.is_running():
            return loop
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    return loop


async def await_result(result: Any) -> object:
    if isinstance(result, types.AsyncGeneratorType):
        return [item async for item in result]
    return await result


@functools.lru_cache(maxsize=256)
def is_asynchronous(cls: type) -> bool:
    return issubclass(cls, (collections.abc.Awaitable, types.AsyncGeneratorType))


def encode_result(result: object) -> bytes:
    if isinstance(result, str):
        return result.encode("utf-8", "surrogateescape")  # as in a file name that is not UTF-8
    if isinstance(result, BINARY_TYPES):
        return bytes(result)
    if result is None:
        return b""
    cls: Any = type(result)
    if cls is not dict and is_asynchronous(cls):
        return encode_result(get_event_loop().run_until_complete(await_result(result)))
    return encode_json(result)


# Serving


def describe_exception(error: Exception) -> bytes:
    """Logs the traceback, from the function's own frame on, and returns its summary."""
    with importer.use_standard_library():
        import traceback
        frames = error.__traceback__
        while frames and frames.tb_frame.f_globals is globals():
            frames = frames.tb_next
        with contextlib.suppress(Exception):  # the module may have closed or replaced sys.stderr
            traceback.print_exception(type(error), error, frames)
        summary = f"{type(error).__name__}: {error}".removesuffix(": ")[:SUMMARY_LENGTH_MAX]
        if frames:
            last = traceback.extract_tb(frames)[-1]
            summary += f" ({os.path.basename(last.filename)}:{last.lineno})"
    return summary.encode(errors="backslashreplace")


def serve_requests(function: Callable[[Any], object], decode: Callable[[bytes], object]) -> None:
    requests = open(CHANNEL_FD, "rb", closefd=False)
    replies = open(CHANNEL_FD, "wb", closefd=False)

    for header in requests:
        length = int(header)
        request = requests.read(length)
        if len(request) < length:
            return
        try:
            reply = encode_result(function(decode(request)))
            if len(reply) > REPLY_BYTES_MAX:
                raise ValueError(f"the reply has {len(reply)} bytes; the limit is {REPLY_BYTES_MAX}")
            status = 0
        except Exception as error:
            status, reply = STATUS_EXCEPTION, describe_exception(error)
        try:  # an unfinished line would otherwise count as the next request's output
            sys.stdout.flush()
            sys.stderr.flush()
        except (AttributeError, ValueError):  # replaced or closed
            pass
        replies.write(b"%d %d\n" % (status, len(reply)))
        replies.write(reply)
        replies.flush()


def has_channel() -> bool:
    try:
        return stat.S_ISSOCK(os.fstat(CHANNEL_FD).st_mode)
    except OSError:
        return False


def detach_channel() -> None:
    """In a forked child, which must neither answer nor take a request."""
    null_fd = os.open(os.devnull, os.O_RDWR)
    os.dup2(null_fd, CHANNEL_FD, inheritable=False)
    os.close(null_fd)


def main(arguments: list[str]) -> None:
    if arguments in (["-h"], ["--help"]):
        print(__doc__, end="")
        return
    options = [argument for argument in arguments if argument in DECODERS]
    targets = [argument for argument in arguments if argument not in DECODERS]
    module, _, name = targets[0].rpartition(":") if len(targets) == 1 else ("", "", "")
    if not module or not name or len(options) > 1:
        sys.exit(f"usage: {__doc__.splitlines()[0]}")
    if not has_channel():
        sys.exit("This is for an executor's WorkerCommand, with WorkerProtocol=frames; see --help.")

    directory = os.getcwd()
    if module.endswith(".py") or os.sep in module:
        module = os.path.abspath(os.path.expanduser(module))
        directory = os.path.dirname(module)
    enter_virtual_environment(directory)

    os.set_inheritable(CHANNEL_FD, False)
    os.register_at_fork(after_in_child=detach_channel)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")
    sys.argv = targets
    serve_requests(*bind_request(load_function(directory, module, name), options[0] if options else None))


if __name__ == "__main__":
    main(sys.argv[1:])
elif __name__ == "__mp_main__":
    importer.prepare(*json.loads(os.environ[TARGET_VARIABLE]))
