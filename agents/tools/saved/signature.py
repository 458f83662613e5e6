"""What a tool's code declares, read from its syntax. Nothing here runs or imports that code."""

import ast
from dataclasses import dataclass

from agents.model.calls import Json
from agents.tools.tool import ToolError

_PLAIN = {
    "str": "string",
    "int": "integer",
    "float": "number",
    "bool": "boolean",
    "None": "null",
    "Path": "string",
    "Decimal": "string",
}
_FORMATS = {"date": "date", "datetime": "date-time"}
_ARRAYS = {"list", "tuple", "set", "frozenset", "sequence"}
_OBJECTS = {"dict", "mapping"}
_TYPES = "str, int, float, bool, list, dict, Literal, date, Path, or a union of those"


@dataclass(frozen=True, slots=True)
class Declared:
    parameters: Json  # a JSON schema
    imports: frozenset[str]  # top-level modules


def read(name: str, code: str) -> Declared:
    try:
        module = ast.parse(code)
        found = [
            node
            for node in module.body
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name == name
        ]
        if not found:
            raise ToolError(f"The code must define a function {name} at its top level.")
        return Declared(_parameters(found[-1].args), _imports(module))
    except SyntaxError as error:
        raise ToolError(
            f"The code is not valid Python: {error.msg}, line {error.lineno}."
        ) from None
    except (ValueError, RecursionError, MemoryError):
        raise ToolError("The code is not valid Python, or is nested too deeply.") from None


def _imports(module: ast.Module) -> frozenset[str]:
    names: list[str] = []
    for node in ast.walk(module):
        if isinstance(node, ast.Import):
            names += (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            names.append(node.module)
    return frozenset(name.partition(".")[0] for name in names)


def _parameters(arguments: ast.arguments) -> Json:
    if arguments.vararg or arguments.kwarg or arguments.posonlyargs:
        raise ToolError("The function must take named parameters only: no *args, **kwargs or /.")
    missing: list[ast.expr | None] = [None] * (len(arguments.args) - len(arguments.defaults))
    defaults = [*missing, *arguments.defaults, *arguments.kw_defaults]
    properties, required = {}, []
    for parameter, default in zip([*arguments.args, *arguments.kwonlyargs], defaults, strict=True):
        if parameter.annotation is None:
            raise ToolError(f"Give the parameter {parameter.arg} a type: {_TYPES}.")
        properties[parameter.arg] = schema = _schema(parameter.annotation)
        if default is None:
            required.append(parameter.arg)
        else:
            schema["description"] = f"Default: {ast.unparse(default)[:80]}"
    return {"type": "object", "properties": properties, "required": required}


def _schema(node: ast.expr) -> Json:
    match node:
        case ast.Constant(value=str(quoted)):
            return _schema(ast.parse(quoted, mode="eval").body)
        case ast.BinOp(left, ast.BitOr(), right):
            return {"anyOf": [_schema(left), _schema(right)]}
        case ast.Subscript(outer, inner):
            return _generic(outer, inner.elts if isinstance(inner, ast.Tuple) else [inner])
    return _generic(node, [])


def _generic(outer: ast.expr, inner: list[ast.expr]) -> Json:
    name = ast.unparse(outer).rpartition(".")[2]
    if name in _PLAIN:
        return {"type": _PLAIN[name]}
    if name in _FORMATS:
        return {"type": "string", "format": _FORMATS[name]}
    if name in ("Any", "object"):
        return {}
    if name.lower() in _ARRAYS:
        items = [_schema(item) for item in inner if ast.unparse(item) != "..."] or [{}]
        return {"type": "array", "items": items[0] if len(items) == 1 else {"anyOf": items}}
    if name.lower() in _OBJECTS:
        return {"type": "object", "additionalProperties": (inner and _schema(inner[-1])) or True}
    if inner and name == "Annotated":
        return _schema(inner[0])
    if inner and name in ("Optional", "Union"):
        return {"anyOf": [*map(_schema, inner), *[{"type": "null"}] * (name == "Optional")]}
    if inner and name == "Literal":
        values = [ast.literal_eval(value) for value in inner]
        if all(
            isinstance(v, int | None) or (isinstance(v, str) and v.isprintable()) for v in values
        ):
            return {"enum": values}
    raise ToolError(f"A tool cannot take a {name[:80]}. Use {_TYPES}.")
