"""Lifecourse's own code as a graph: a node for each top-level definition, query and data file, and what each uses.

A node's hash leaves out comments, docstrings, formatting, the annotations of functions, import lines and paths. Nothing
is imported to make the graph, so it covers modules that take seconds to load.
"""

import ast
import hashlib
import re
import threading
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from importlib.util import resolve_name
from typing import NamedTuple

PACKAGE = "lifecourse"
_QUERIES = f"{PACKAGE}/sql/"
_WEB_SUFFIXES = (".html", ".css", ".js")
SUFFIXES = (".py", ".sql", ".md", ".csv", ".toml", ".txt", *_WEB_SUFFIXES)

_SQL_TOKEN = re.compile(r"""('[^']*'|"[^"]*")|--[^\n]*|/\*.*?\*/|(\w+|\S)""", re.DOTALL)
# Only comments that start a line: further along, the same signs can be part of a text.
_WEB_COMMENT = re.compile(r"^\s*(//[^\n]*|/\*.*?\*/|<!--.*?-->|\{#.*?#\})", re.DOTALL | re.MULTILINE)
_NO_BEHAVIOUR = {"ctx", "kind", "returns", "type_comment"}
_IMPORTS, _NAMES = (ast.Import, ast.ImportFrom), (ast.Name, ast.Attribute)


class Node(NamedTuple):
    hash: str
    uses: list[str]


class CodeGraph(Mapping[str, Node]):
    """`texts` are by path, such as `lifecourse/sql/macros.sql`. A node is named by that, or as `module:name`.

    Parsing everything takes seconds, so a module is parsed when it is first asked for.
    """

    def __init__(self, texts: Mapping[str, str]) -> None:
        self._texts, self._modules = texts, _Modules(texts)
        self._own: dict[str, Node] = {}
        self._nodes: dict[str, Node] = {}
        self._reading = threading.Lock()  # sensors ask from several threads

    def __contains__(self, name: object) -> bool:
        module, is_definition, defined = str(name).partition(":")
        if is_definition:
            return module in self._modules and defined in self._modules[module].definitions
        return name in self._texts and not module.endswith(".py")

    def __getitem__(self, name: str) -> Node:
        with self._reading:
            if name not in self._nodes:
                # With the hashes of what it uses, it changes when an import points at another thing of the same name.
                own, uses = self._alone(name)
                self._nodes[name] = Node(_hash([own, *sorted({self._alone(used).hash for used in uses})]), uses)
            return self._nodes[name]

    def __iter__(self) -> Iterator[str]:
        yield from (path for path in self._texts if not path.endswith(".py"))
        yield from (f"{module.name}:{name}" for module in self._modules.values() for name in module.definitions)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def definitions_of(self, name: str) -> list[str]:
        """The functions, classes and constants of this name, in whichever module."""
        start = re.compile(rf"^(def |class )?{name}\b", re.MULTILINE)
        texts = ((module, self._texts[path]) for module, path in self._modules.paths.items())
        likely = (f"{module}:{name}" for module, text in texts if name in text and start.search(text))
        return [node for node in likely if node in self]

    def _alone(self, name: str) -> Node:
        if name not in self._own:
            if name not in self:
                raise KeyError(name)
            if name in self._texts:
                self._own[name] = Node(_hash(_essence(name, self._texts[name])), [])
            else:
                module, _, defined = name.partition(":")
                reader = _Reader(self._modules, self._texts, self._modules[module])
                words = reader.read(reader.module.definitions[defined])
                self._own[name] = Node(_hash(words), sorted(reader.uses))
                reader.module.definitions[defined] = []  # frees the syntax tree
        return self._own[name]


class _Modules(Mapping[str, "_Module"]):
    def __init__(self, texts: Mapping[str, str]) -> None:
        self._texts = texts
        self.paths = {_module_name(path): path for path in texts if path.endswith(".py")}
        self._parsed: dict[str, _Module] = {}

    def __contains__(self, name: object) -> bool:
        return name in self.paths

    def __getitem__(self, name: str) -> "_Module":
        if name not in self._parsed:
            self._parsed[name] = _Module(self.paths[name], self._texts[self.paths[name]])
        return self._parsed[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.paths)

    def __len__(self) -> int:
        return len(self.paths)


def _module_name(path: str) -> str:
    return path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def _hash(words: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(words).encode()).hexdigest()[:16]


def _essence(path: str, text: str) -> list[str]:
    if path.endswith(".sql"):
        return [quoted or word.lower() for quoted, word in _SQL_TOKEN.findall(text) if quoted or word]
    return _WEB_COMMENT.sub("", text).split() if path.endswith(_WEB_SUFFIXES) else text.splitlines()


class _Module:
    def __init__(self, path: str, text: str) -> None:
        self.folder = path.rpartition("/")[0]
        self.name = _module_name(path)
        self.imports: dict[str, str] = {}
        self.definitions: dict[str, list[ast.stmt]] = {}
        # Statements that act when the module is loaded. Every definition of the module uses them.
        self.effects: list[str] = []
        for statement in ast.parse(text, path).body:
            if _only_imports(statement):
                self.imports |= self.imported_by(statement)
            elif not _is_docstring(statement):
                names = _defined_by(statement)
                if not names or self._registers(statement):
                    self.effects.append(f"({len(self.effects)})")
                    names = [*names, self.effects[-1]]
                if isinstance(statement, ast.Assign) and any(isinstance(n, ast.Lambda) for n in ast.walk(statement)):
                    names.append("<lambda>")  # at run time, this is a lambda's only name
                for name in names:
                    self.definitions.setdefault(name, []).append(statement)

    def imported_by(self, statement: ast.AST) -> dict[str, str]:
        """The full name behind each name that the imports in a statement bind."""
        bound: dict[str, str] = {}
        for inner in _statements_in(statement):
            if isinstance(inner, ast.ImportFrom):
                source = resolve_name("." * inner.level + (inner.module or ""), self.folder.replace("/", "."))
                bound |= {alias.asname or alias.name: f"{source}.{alias.name}" for alias in inner.names}
            elif isinstance(inner, ast.Import):
                for alias in inner.names:
                    first = alias.name.partition(".")[0]
                    bound[alias.asname or first] = alias.name if alias.asname else first
        return bound

    def _registers(self, statement: ast.stmt) -> bool:
        """Whether a decorator registers this definition, as `@operator.register` does. Nothing calls it by name."""
        parts = (part for decorator in getattr(statement, "decorator_list", ()) for part in ast.walk(decorator))
        return any(isinstance(part, ast.Attribute) and _dotted(part)[0] in self.definitions for part in parts)


@dataclass
class _Reader:
    """Flattens one definition into the words that are hashed, and collects the nodes that it uses."""

    modules: Mapping[str, _Module]
    texts: Mapping[str, str]
    module: _Module
    uses: set[str] = field(default_factory=set)
    words: list[str] = field(default_factory=list)
    imports: dict[str, str] = field(default_factory=dict)

    def read(self, statements: list[ast.stmt]) -> list[str]:
        self.imports |= self.module.imports
        for statement in statements:
            self.imports |= self.module.imported_by(statement)
        self.uses.update(f"{self.module.name}:{effect}" for effect in self.module.effects)
        self._visit(statements)
        return self.words

    def _visit(self, node: object) -> None:
        if isinstance(node, list):
            for item in node:
                if not isinstance(item, _IMPORTS) and not _is_docstring(item):
                    self._visit(item)
        elif isinstance(node, _NAMES) and (parts := _dotted(node))[0]:
            self.words.append(self._name(parts))
        elif isinstance(node, ast.Constant):
            self.words.append(self._text(node.value) if isinstance(node.value, str) else repr(node.value))
        elif isinstance(node, ast.arg):
            self.words.append(node.arg)
        elif isinstance(node, ast.Call) and _dotted(node.func)[-1] == "query" and self._query_by_argument(node):
            self._visit(node.func)
        elif isinstance(node, ast.AST):
            self.words.append(type(node).__name__)
            for name in node._fields:
                # Leaving out what is empty keeps the words the same when a later Python adds a field.
                if name not in _NO_BEHAVIOUR and (value := getattr(node, name, None)) is not None and value != []:
                    self.words.append(name)
                    self._visit(value)
            self.words.append(")")
        else:
            self.words.append(repr(node))

    def _name(self, parts: list[str]) -> str:
        if parts[0] == "__file__":
            self._use_data_in(self.module.folder)
        elif parts[0] in self.imports:
            return ".".join(self._imported([*self.imports[parts[0]].split("."), *parts[1:]]))
        elif parts[0] in self.module.definitions:
            self.uses.add(f"{self.module.name}:{parts[0]}")
        return ".".join(parts)

    def _imported(self, parts: list[str]) -> list[str]:
        """Record the use of a dotted name. Returns it without its module if that is ours, so a move changes nothing."""
        length = next((n for n in range(len(parts), 0, -1) if ".".join(parts[:n]) in self.modules), 0)
        if not length:
            return parts
        module, rest = self.modules[".".join(parts[:length])], parts[length:]
        if rest and rest[0] in module.definitions:
            self.uses.add(f"{module.name}:{rest[0]}")
        elif rest and rest[0] in module.imports:
            return self._imported([*module.imports[rest[0]].split("."), *rest[1:]])
        else:
            self._use_whole(module)
        return rest

    def _text(self, text: str) -> str:
        """The word to hash for a string. One that names a query, a package or a script counts as a use of it."""
        if "/" in text and (path := f"{_QUERIES}{text}.sql") in self.texts:
            return self._use_query(path)
        if text.startswith(f"{PACKAGE}."):
            if text in self.modules:
                self._use_data_in(text.replace(".", "/"))
            return PACKAGE
        if text.endswith(".py") and (script := self.modules.get(f"{self.module.folder}/{text[:-3]}".replace("/", "."))):
            self._use_whole(script)
            return "script"
        return repr(text)

    def _query_by_argument(self, call: ast.Call) -> bool:
        """Record the use in `query("macros")`. An f-string uses every query that it could name."""
        argument = call.args[0] if call.args else None
        if not isinstance(argument, ast.Constant | ast.JoinedStr):
            return False
        parts = argument.values if isinstance(argument, ast.JoinedStr) else [argument]
        pattern = _QUERIES + "".join(str(p.value) if isinstance(p, ast.Constant) else "*" for p in parts) + ".sql"
        start = pattern.partition("*")[0]
        paths = [path for path in self.texts if path.startswith(start) and fnmatchcase(path, pattern)]
        self.words += sorted(map(self._use_query, paths))
        self._visit([part for part in parts if not isinstance(part, ast.Constant)])
        return True

    def _use_query(self, path: str) -> str:
        self.uses.add(path)
        return _hash(_essence(path, self.texts[path]))

    def _use_whole(self, module: _Module) -> None:
        self.uses.update(f"{module.name}:{name}" for name in module.definitions)

    def _use_data_in(self, folder: str) -> None:
        self.uses.update(p for p in self.texts if p.startswith(f"{folder}/") and not p.endswith((".py", ".sql")))


def _dotted(node: ast.AST) -> list[str]:
    """`a.b.c` as its names. The first is empty where the chain starts with something else, such as a call."""
    if isinstance(node, ast.Attribute):
        return [*_dotted(node.value), node.attr]
    return [node.id if isinstance(node, ast.Name) else ""]


def _statements_in(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    for block in ("body", "orelse", "finalbody", "handlers", "cases"):
        for inner in getattr(node, block, ()):
            yield from _statements_in(inner)


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and isinstance(node.value.value, str)


def _only_imports(statement: ast.stmt) -> bool:
    is_for_types = isinstance(statement, ast.If) and _dotted(statement.test)[-1] == "TYPE_CHECKING"
    return is_for_types or isinstance(statement, _IMPORTS)


def _defined_by(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return [statement.name]
    if isinstance(statement, ast.If) and ast.unparse(statement.test) == "__name__ == '__main__'":
        return ["__name__"]  # as in `-m __name__`, by which a module runs itself
    if not isinstance(statement, ast.Assign | ast.AnnAssign):
        return []
    targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
    parts = [part for target in targets for part in ast.walk(target)]
    changes_another = any(isinstance(part, ast.Attribute | ast.Subscript) for part in parts)
    return [] if changes_another else [part.id for part in parts if isinstance(part, ast.Name)]
