"""The MCP config file, in the `mcpServers` form that other clients use too."""

import json
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

MAX_BYTES = 100_000
# Other clients' settings. Ignoring these gives a server no more than the file meant it to have.
_FOREIGN = ("$schema", "globalShortcut", "inputs", "preferences")
_FOREIGN_IN_SERVER = ("alwaysAllow", "autoApprove", "description", "timeout")


class McpConfigError(Exception):
    """One line that names the cause and the fix, and holds no secret from the file."""


class ServerConfig(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    command: str = ""
    args: tuple[str, ...] = Field((), repr=False)
    env: dict[str, str] = Field({}, repr=False)
    cwd: str | None = None
    url: str = Field("", repr=False)
    headers: dict[str, str] = Field({}, repr=False)
    type: Literal["stdio", "http", "streamable-http", "streamableHttp", "sse"] | None = None
    disabled: bool = False
    channels: frozenset[str] = frozenset()
    allow: frozenset[str] = frozenset()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError('give either "command" or "url"')
        if self.type and (self.type == "stdio") != bool(self.command):
            raise ValueError('"type" does not fit: "stdio" needs "command", the others "url"')
        if self.url and not re.match(r"https?://\S+$", self.url):
            raise ValueError('"url" must start with https:// or http://')
        if "channels" in self.model_fields_set and not self.channels:
            raise ValueError('"channels" is empty: list channel ids, or remove it to allow all')
        if not all(re.fullmatch(r"[CDG][A-Z0-9]+", channel) for channel in self.channels):
            raise ValueError('"channels" takes ids such as C0123ABCD, from a channel\'s details')
        if any("*" in name for name in self.allow):
            raise ValueError('"allow" takes no patterns: list each tool by name')
        if any("${" in text for text in (self.url, *self.env.values(), *self.headers.values())):
            raise ValueError("${...} is not expanded: write the value itself")
        return self


@dataclass(frozen=True, slots=True)
class McpConfig:
    servers: dict[str, ServerConfig]  # without the disabled ones


def load_config(path: str | Path) -> McpConfig:
    try:
        return _config(_read(Path(path).expanduser()))
    except ValueError as error:
        raise McpConfigError(f"MCP config {path}: {error}.") from None


def _read(path: Path) -> Any:
    import json5

    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ValueError(f"cannot be read ({error.strerror}); check the path") from None
    if len(data) > MAX_BYTES:
        raise ValueError(f"larger than {MAX_BYTES // 1000} kB; check the path")
    try:
        return json5.loads(data.decode(json.detect_encoding(data)), allow_duplicate_keys=False)
    except UnicodeError:
        raise ValueError("not Unicode text; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        fault = repr(str(error).replace("<string>:", "line "))[1:-1]
        raise ValueError(f"not valid JSON ({fault}); correct it") from None


def _config(top: Any) -> McpConfig:
    if not isinstance(top, dict) or not isinstance(top.get("mcpServers"), dict):
        raise ValueError('it must have the form {"mcpServers": {"NAME": {...}}}')
    if stray := sorted(top.keys() - {"mcpServers", *_FOREIGN}):
        raise ValueError(f"{stray[0]!r} is outside any server; move it into one, or remove it")
    servers = {}
    for name, entry in top["mcpServers"].items():
        try:
            if not isinstance(entry, dict):
                raise ValueError('it must be an object with "command" or "url"')
            if entry.get("disabled") is not True:
                servers[name] = _server(entry)
        except ValueError as error:
            raise ValueError(f"server {name!r}: {error}") from None
    return McpConfig({name: server for name, server in servers.items() if not server.disabled})


def _server(entry: dict[str, Any]) -> ServerConfig:
    _refuse_unknown(entry.keys() - _FOREIGN_IN_SERVER, ServerConfig.model_fields)
    try:
        return ServerConfig.model_validate(entry)
    except ValidationError as error:
        fault = error.errors()[0]
        message = re.sub("tuple|frozenset", "list", fault["msg"].removeprefix("Value error, "))
        where = ".".join(map(str, fault["loc"]))
        raise ValueError(f"{where!r}: {message}" if where else message) from None


def _refuse_unknown(keys: Iterable[str], known: Collection[str]) -> None:
    """A misspelt "channels" that was ignored would open the server to every channel."""
    for key in sorted(keys):
        if key not in known:
            close = get_close_matches(key.lower(), known, n=1)
            fix = f"write {close[0]!r}" if close else f"use only {', '.join(known)}"
            raise ValueError(f"{key!r} is not a setting; {fix}")
