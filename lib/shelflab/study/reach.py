"""Find the code that a function can reach, by following names through the source.

Each definition is reduced to its syntax tree, without comments, docstrings, annotations or module names.
A pydantic class keeps its docstring and annotations, since they are sent to a model.
"""

import ast
import copy
import importlib.util
import json
import symtable
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

from shelflab.models.cache import digest

LIBRARY = Path(__file__).resolve().parents[1]
# Code that only passes data or answers along and decides nothing about them. It is left out of the checksum.
PLUMBING = (
    *("data.cells", "data.columns", "data.readers", "data.resave", "data.sheets", "errors", "files"),
    *("models.account", "models.cache", "models.ledger", "models.parallel", "models.service"),
    *("profiles.load_settings", "progress", "study.notebook", "study.records"),
)
SETTINGS = ("shelflab.profiles", "shelflab.models.endpoint")  # their fields are fingerprinted by value, not as code
Place = tuple[str, list[str]]  # a module, and a dotted name in it


def _imports(statement: ast.AST, package: str) -> dict[str, Place]:
    """What each name that a statement imports stands for. `from x import *` goes under "*x"."""
    found: dict[str, Place] = {}
    for node in ast.walk(statement):
        if isinstance(node, ast.Import):
            for alias in node.names:
                top = alias.name.split(".")[0]
                found[alias.asname or top] = (alias.name if alias.asname else top, [])
        elif isinstance(node, ast.ImportFrom):
            home = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            found |= {f"*{home}" if a.name == "*" else a.asname or a.name: (home, [a.name]) for a in node.names}
    return found


def _dotted(node: ast.AST) -> list[str]:
    """`a.b.c` as a list, or nothing if the node is not a dotted name."""
    if isinstance(node, ast.Attribute) and (start := _dotted(node.value)):
        return [*start, node.attr]
    return [node.id] if isinstance(node, ast.Name) else []


def _changed(statement: ast.stmt) -> set[str]:
    """The names that a statement may set or alter, as in `x = 1`, `x[0] = 1` and `x.append(1)`."""
    nodes = list(ast.walk(statement))
    targets = [node for node in nodes if isinstance(getattr(node, "ctx", None), ast.Store)]
    calls = [node.value for node in nodes if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)]
    targets += [call.func for call in calls if isinstance(call.func, ast.Attribute)]
    names = {name for node in targets for name in _dotted(node.value if isinstance(node, ast.Subscript) else node)[:1]}
    return names | {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)}


def _globals(table: symtable.SymbolTable) -> set[str]:
    own = {symbol.get_name() for symbol in table.get_symbols() if symbol.is_global() and symbol.is_referenced()}
    return own.union(*map(_globals, table.get_children()))


@dataclass
class Module:
    """The top-level names of a file or a notebook: the statements that make each, or where it is imported from."""

    package: str = ""
    definitions: dict[str, list[ast.stmt]] = field(default_factory=dict)
    imports: dict[str, Place] = field(default_factory=dict)
    variables: dict[str, Any] = field(default_factory=dict)  # a notebook's variables, with their current values

    def add(self, source: str | bytes) -> Module:
        for statement in ast.parse(source).body:
            if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                self.definitions[statement.name] = [statement]
                self.imports.pop(statement.name, None)
                continue
            self.imports |= _imports(statement, self.package)
            read = {n.id for n in ast.walk(statement) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)}
            for name in _changed(statement):
                if isinstance(statement, ast.Assign | ast.AnnAssign) and name not in read:  # a new definition
                    self.definitions[name] = []
                    self.imports.pop(name, None)
                self.definitions.setdefault(name, []).append(statement)
        return self

    def statements(self, name: str) -> list[ast.stmt]:
        """The statements that define `name`. Notebook data is taken by value, as a loop or rerun can change it."""
        if name not in self.variables:
            return self.definitions.get(name, [])
        with suppress(TypeError, ValueError):
            return ast.parse(f"{name} = {json.dumps(self.variables[name])}").body
        return self.definitions.get(name) or ast.parse(f"{name} = {repr(self.variables[name])!r}").body


@cache
def _parsed(source: bytes, package: str) -> Module:
    return Module(package).add(source)


def _notebook(variables: dict[str, Any]) -> Module:
    module = Module(variables=variables)
    for cell in variables["In"]:
        with suppress(SyntaxError):  # such a cell never ran
            module.add(cell)
    return module


class Reach:
    """All code that the definitions at `starts` can reach: in shelflab, their own modules and other user modules."""

    def __init__(self, *starts: Place) -> None:
        self.words: set[str] = set()  # every attribute and string in the reached code
        self.settings_read: set[str] = set()  # every x in `settings.x`
        self.files: list[Path] = []
        self._followed = {"shelflab", *(module.split(".")[0] for module, _ in starts)}
        self._modules: dict[str, Module | None] = {}
        self._texts: dict[tuple[str, str], list[str]] = {}
        self._uses: dict[tuple[str, str], list[tuple[str, str]]] = {}
        self._methods: list[tuple[str, str, ast.FunctionDef]] = []  # methods that no reached code has named yet
        self._queue = [key for start in starts for key in self.definitions(self.resolve(start))]
        while self._queue:
            while self._queue:
                self._define(*self._queue.pop())
            for module, owner, method in [entry for entry in self._methods if entry[2].name in self.words]:
                self._methods.remove((module, owner, method))
                self._read(module, f"{owner}.{method.name}", method)
                self._queue.append((module, owner))  # so that the methods are looked over again

    @property
    def checksum(self) -> str:
        """A hash of the reached definitions. Each is paired with those it uses, to tell apart two with one name."""
        pairs = [[text, [self._texts[used] for used in self._uses[key]]] for key, text in self._texts.items()]
        return digest(sorted(pairs))[:16]

    def defines(self, module: str, name: str) -> bool:
        return name in (self.module(module) or Module()).definitions

    def _path(self, name: str) -> Path | None:
        """A module's file, or a package's folder. None for Python's own modules and for installed ones."""
        top, *inner = name.split(".")
        if top == "shelflab":
            home = LIBRARY
        elif top in sys.modules:
            loaded = vars(sys.modules[top])
            home = Path(next(iter(loaded.get("__path__", [])), loaded.get("__file__") or ""))
        elif spec := importlib.util.find_spec(top):
            home = Path(next(iter(spec.submodule_search_locations or []), spec.origin or ""))
        else:
            return None
        installed = top in sys.stdlib_module_names or {"site-packages", "dist-packages"} & set(home.parts)
        if not home.name or (installed and top not in self._followed):
            return None
        path = home.joinpath(*inner)
        return next(filter(Path.is_file, [path.with_suffix(".py")]), path if path.is_dir() else None)

    def module(self, name: str) -> Module | None:
        if name not in self._modules:
            self._modules[name], variables = None, getattr(sys.modules.get(name), "__dict__", {})
            if "In" in variables and "__file__" not in variables:
                self._modules[name] = _notebook(variables)
            elif path := self._path(name):
                file, package = (path / "__init__.py", name) if path.is_dir() else (path, name.rpartition(".")[0])
                self.files += [file] * file.exists()
                self._modules[name] = _parsed(file.read_bytes() if file.exists() else b"", package)
        return self._modules[name]

    def resolve(self, place: Place) -> Place:
        """Follow imports to where a name is defined."""
        name, path = place
        if not path or not (module := self.module(name)):
            return place
        first, *rest = path
        if (imported := module.imports.get(first)) and imported != (name, [first]):
            return self.resolve((imported[0], imported[1] + rest))
        if first in module.definitions:
            return place
        if module.package == name and self.module(f"{name}.{first}"):
            return self.resolve((f"{name}.{first}", rest))
        for home in [home for alias, (home, _) in module.imports.items() if alias.startswith("*")]:
            if self.definitions(found := self.resolve((home, path))):
                return found
        if "__getattr__" in module.definitions:  # the module imports its names on first use
            thing = getattr(importlib.import_module(name), first, None)
            return (thing.__module__, path) if callable(thing) else place
        return place

    def definitions(self, place: Place) -> list[tuple[str, str]]:
        """The definition that a resolved name stands for. A module alone stands for all of its definitions."""
        name, path = place
        if not (module := self.module(name)):
            return []
        plumbing = tuple(f"shelflab.{part}." for part in PLUMBING)
        names = path[:1] or module.definitions
        return [(name, n) for n in names if module.statements(n) and not f"{name}.{n}.".startswith(plumbing)]

    def is_schema(self, module: str, node: ast.AST) -> bool:
        """Whether this is a pydantic class, whose docstring and annotations are sent to a model."""
        for base in getattr(node, "bases", []):
            home, path = self.resolve((module, _dotted(base)))
            parents = source.statements(path[0]) if path and (source := self.module(home)) else []
            if home.startswith("pydantic") or any(self.is_schema(home, p) for p in parents if p is not node):
                return True
        return False

    def _define(self, module: str, name: str) -> None:
        if (module, name) in self._texts or not (source := self.module(module)):
            return
        self._texts[module, name], self._uses[module, name] = [], []
        for statement in source.statements(name):
            if isinstance(statement, ast.ClassDef):
                statement = self._without_methods(module, statement)
            self._read(module, name, statement)

    def _without_methods(self, module: str, node: ast.ClassDef) -> ast.ClassDef:
        """Omit methods until reached code names them. Keep all if a parent class or another package may call them."""
        if module not in SETTINGS and (node.bases or not module.startswith("shelflab.")):
            return node
        methods = [part for part in node.body if isinstance(part, ast.FunctionDef) and not part.name.startswith("__")]
        self._methods += [(module, node.name, method) for method in methods]
        shell = copy.copy(node)
        shell.body = [ast.Pass(), *(part for part in node.body if part not in methods and module not in SETTINGS)]
        return shell

    def _read(self, module: str, name: str, statement: ast.stmt) -> None:
        reader = _Reader(self, module, statement)
        plain = reader.visit(copy.deepcopy(statement))
        self._texts.setdefault((module, name), []).append(ast.dump(plain) if plain else "")
        self._uses.setdefault((module, name), []).extend(reader.uses)
        self._queue += reader.uses


class _Reader(ast.NodeTransformer):
    """Strip one statement of all that cannot change its behavior, and record the definitions that it uses."""

    def __init__(self, reach: Reach, module: str, statement: ast.stmt) -> None:
        self.reach, self.module = reach, module
        self.imports = _imports(statement, (reach.module(module) or Module()).package)
        self.globals = _globals(symtable.symtable(ast.unparse(statement), module, "exec"))
        self.uses: list[tuple[str, str]] = []

    def visit(self, node: ast.AST) -> Any:
        match node:
            case ast.Import() | ast.ImportFrom() | ast.Pass() | ast.Expr(ast.Constant()) | ast.AnnAssign(value=None):
                return None
            case ast.AnnAssign(target, _, ast.expr() as value):
                node = ast.Assign([target], value)
            case ast.arg():
                node.annotation = None
            case ast.FunctionDef():
                node.returns, node.type_params = None, []
            case ast.ClassDef():
                node.body = list(self._fields(node))
            case ast.Constant(str(text)):
                self.reach.words.add(text)
        path = _dotted(node)
        self.reach.settings_read.update(name for owner, name in pairwise(path) if owner == "settings")
        if path and (path[0] in self.imports or path[0] in self.globals):
            return self._name(path)
        if isinstance(node, ast.Attribute):
            self.reach.words.add(node.attr)
        return self.generic_visit(node)

    def _fields(self, node: ast.ClassDef) -> Iterable[ast.stmt]:
        """Keep a class's fields and a schema's docstring, by writing each as a tuple."""
        schema = self.reach.is_schema(self.module, node)
        for part in node.body:
            if isinstance(part, ast.AnnAssign):
                acts = schema or any(w in ast.unparse(part.annotation) for w in ("ClassVar", "InitVar", "KW_ONLY"))
                kept = [ast.Constant(f"{ast.unparse(part.target)}:"), part.annotation if acts else None, part.value]
                yield ast.Expr(ast.Tuple([item for item in kept if item], ast.Load()))
            elif isinstance(part, ast.Expr) and schema:
                yield ast.Expr(ast.Tuple([part.value], ast.Load()))
            else:
                yield part

    def _name(self, path: list[str]) -> ast.Name:
        """Resolve a name to its spelling in the module that defines it. A name from an installed package is in full."""
        start, first = self.imports.get(path[0], (self.module, path[:1]))
        home, name = self.reach.resolve((start, first + path[1:]))
        self.uses += self.reach.definitions((home, name))
        self.reach.words.update(name[1:])
        return ast.Name(".".join(name if self.reach.module(home) else [home, *name]), ast.Load())
