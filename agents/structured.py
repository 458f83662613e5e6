"""Structured outputs: a model class to a strict schema, and a reply back to that class."""

from typing import Any, TypeVar

from pydantic import BaseModel

from agents.model.calls import Json, Schema

Shape = TypeVar("Shape", bound=BaseModel)


def schema(name: str, shape: type[BaseModel]) -> Schema:
    return Schema(name, _strict(shape.model_json_schema()))


def parse(shape: type[Shape], text: str) -> Shape:
    """A server that does not enforce the schema lets a model wrap its JSON in a fence or prose."""
    return shape.model_validate_json(text[max(0, text.find("{")) : text.rfind("}") + 1])


def _strict(schema: Any) -> Any:
    """Structured outputs want every field required, and no defaults."""
    if isinstance(schema, list):
        return [_strict(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if "properties" not in schema:
        return {key: _strict(v) for key, v in schema.items() if key not in ("default", "title")}
    strict: Json = {key: _strict(value) for key, value in schema.items() if key == "$defs"}
    properties = {name: _strict(inner) for name, inner in schema["properties"].items()}
    shape = {"type": "object", "properties": properties, "required": list(properties)}
    return strict | shape | {"additionalProperties": False}
