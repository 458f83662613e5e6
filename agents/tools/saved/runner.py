"""Tests or calls a saved tool. This program runs only in the sandbox, on a job from stdin."""

import ast
import asyncio
import functools
import importlib
import inspect
import json
import linecache
import sys
import traceback
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from pydantic import ValidationError, validate_call


class Modules:
    """Lets saved tools be imported by name, from memory."""

    def __init__(self, sources: dict[str, str]) -> None:
        self.sources = sources

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        loader: Any = self
        return ModuleSpec(name, loader) if name in self.sources else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        source = self.sources[module.__name__]
        exec(compile(source, _file(module.__name__, source), "exec"), vars(module))


class Counting(ast.NodeTransformer):
    """Makes each assertion that could fail count itself, and say what it got if it does."""

    def visit_Assert(self, node: ast.Assert) -> ast.AST | list[ast.stmt]:
        if not any(isinstance(part, ast.Name) for part in ast.walk(node.test)):
            return node
        if isinstance(node.test, ast.Compare) and not node.msg:
            node.test.left = ast.NamedExpr(ast.Name("_got", ast.Store()), node.test.left)
            node.msg = ast.parse("f'the left side was {_got!r}'", mode="eval").body
        return [node, *ast.parse("_held.append(1)").body]


def call(name: str, arguments: dict[str, Any]) -> None:
    function = validate_call(getattr(importlib.import_module(name), name))
    try:
        result = _finished(function(**arguments))
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}." for e in error.errors())
        sys.exit(f"Wrong arguments for {name}. {' '.join(faults)}")
    print(result if isinstance(result, str) else repr(result))


def test(name: str, source: str, proof: str) -> None:
    module = importlib.import_module(name)
    function = getattr(module, name)
    validate_call(function)  # fails now, and not at the first call, on a type that is not there
    calls: list[int] = []
    held: list[int] = []

    @functools.wraps(function)
    def counted(*arguments: Any, **named: Any) -> Any:
        calls.append(1)
        return function(*arguments, **named)

    setattr(module, name, counted)
    given = {**vars(module), "__name__": "__main__", "_held": held}
    scope = dict(given)
    tree = ast.fix_missing_locations(Counting().visit(ast.parse(source, "test")))
    exec(compile(tree, _file("the test", source), "exec"), scope)
    for label, value in list(scope.items()):
        if label.startswith(("test", "Test")) and label not in given and _is_its_own(value):
            if not _takes_nothing(value):
                sys.exit(
                    f"{label} cannot be run. Use plain asserts, or functions with no parameters."
                )
            _finished(value())
    if not (calls and held):
        sys.exit(f"The test proves nothing. It must call {name} and `assert` on what comes back.")
    print(f"\n{proof}")


def _is_its_own(value: object) -> bool:
    return callable(value) and getattr(value, "__module__", "") == "__main__"


def _takes_nothing(value: Callable[..., Any]) -> bool:
    return inspect.isfunction(value) and not inspect.signature(value).parameters


def _finished(result: Any) -> Any:
    return asyncio.run(result) if inspect.iscoroutine(result) else result


def _file(name: str, source: str) -> str:
    """A name under which a traceback finds the lines."""
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    return name


def main() -> None:
    job = json.load(sys.stdin)
    sys.meta_path.insert(0, Modules(job["sources"]))
    try:
        if "test" in job:
            test(job["name"], job["test"], job["proof"])
        else:
            call(job["name"], job["arguments"])
    except Exception as error:
        report = traceback.TracebackException.from_exception(error)
        report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith("<")]
        sys.exit("".join(report.format()))


if __name__ == "__main__":
    main()
