"""Make a tool from a model of its arguments and a function."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from agents.model.calls import Json, ToolSpec
from agents.tools.tool import Approval, Output, Scene, Tool, ToolError

Arguments = TypeVar("Arguments", bound=BaseModel)


def define(
    name: str,
    description: str,
    model: type[Arguments],
    run: Callable[[Arguments, Scene], Awaitable[Output]],
    approval: Callable[[Arguments, Scene], Approval | None] = lambda arguments, scene: None,
) -> Tool:
    """Both functions see only valid arguments; the model is told about any others."""

    async def checked_run(arguments: Json, scene: Scene) -> Output:
        try:
            valid = model.model_validate(arguments)
        except ValidationError as error:
            raise ToolError(f"Wrong arguments for {name}. {_faults(error)}") from None
        return await run(valid, scene)

    def checked_approval(arguments: Json, scene: Scene) -> Approval | None:
        try:
            valid = model.model_validate(arguments)
        except ValidationError:
            return None  # the call will be refused, so nobody need be asked
        return approval(valid, scene)

    return Tool(ToolSpec(name, description, _schema(model)), checked_run, checked_approval)


def _faults(error: ValidationError) -> str:
    return " ".join(
        f"{'.'.join(map(str, fault['loc'])) or 'arguments'}: {fault['msg']}."
        for fault in error.errors()
    )


def _schema(model: type[BaseModel]) -> Json:
    """Titles only repeat the names, and would cost tokens in every call."""
    schema = model.model_json_schema()
    for part in (schema, *schema["properties"].values()):
        part.pop("title", None)
    return schema
