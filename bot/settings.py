"""Settings, from the environment or `.env`. docs/settings.md is generated from this file."""

import difflib
import io
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

import platformdirs
from dotenv.parser import parse_stream
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

LOCAL, OFF = "local", "off"
ENV_FILE = Path(".env")
_PATH = "a path, in which `~` is followed by `/` or a user's name"
_URL = r"^https?://([^\s/]*@)?([^\s/:@\[\]]+|\[[\w:.%]+\])(:\d{1,5})?(/\S*)?$"
_QUOTED = re.compile(r"""["'“”‘’„](.*)["'“”‘’]""")


class SetupError(Exception):
    """One line that names what is wrong and how to put it right."""


def _setting(default: Any, name: str, meaning: str, form: str = "", **rules: Any) -> Any:
    """`form` completes "NAME must be …" when the value is malformed."""
    return Field(default, alias=name, description=meaning, title=form, **rules)


def _count(default: int, name: str, meaning: str) -> Any:
    return _setting(default, name, meaning, f"a whole number above 0, such as {default}", gt=0)


def _dollars(default: float, name: str, meaning: str) -> Any:
    form = "an amount of dollars above 0, such as 2.50"
    return _setting(default, name, meaning, form, gt=0, le=1e9)


def _url(default: str | None, name: str, meaning: str) -> Any:
    form = "a URL that starts with http:// or https://"
    return _setting(default, name, meaning, form, pattern=_URL)


def _address(default: str | None, name: str, meaning: str, also: str = "") -> Any:
    form = "a host and a port, such as 127.0.0.1:8080"
    return _setting(
        default,
        name,
        meaning,
        form,
        pattern=rf"^(([^\s/]*:)?[1-5]?\d{{1,4}}|[^\s/]*:6[0-5]\d{{3}}{also})$",
    )


def _key(name: str, meaning: str, prefix: str = "") -> Any:
    start = f" that starts with {prefix}" if prefix else ""
    form = f"a key{start}, with no spaces or special characters: copy it again"
    return _setting(None, name, meaning, form, pattern=f"^{prefix}[!-~]+$", repr=False)


def _place(text: str) -> Path:
    try:
        return Path(text).expanduser().absolute()
    except RuntimeError:  # `~name`, and no such user
        raise ValueError from None


Dollars = Annotated[float, BeforeValidator(lambda text: text.strip("$ "))]
Names = Annotated[frozenset[str], BeforeValidator(lambda text: re.findall(r"[^\s,;]+", text))]
Place = Annotated[Path, BeforeValidator(_place)]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True)

    bot_token: str | None = _key("SLACK_BOT_TOKEN", "The app's Bot User OAuth Token.", "xoxb-")
    app_token: str | None = _key(
        "SLACK_APP_TOKEN", "An app-level token with the scope `connections:write`.", "xapp-"
    )
    signing_secret: str | None = _key(
        "SLACK_SIGNING_SECRET", "Selects HTTP mode, if `SLACK_APP_TOKEN` is unset."
    )
    http_address: str = _address(
        "127.0.0.1:3000", "TASKTHREAD_HTTP_ADDRESS", "Where HTTP mode listens for Slack."
    )
    monitor_address: str | None = _address(
        None,
        "TASKTHREAD_MONITOR_ADDRESS",
        "Where `/healthz` and `/metrics` are served, or `off`. Unset means `127.0.0.1:9464`.",
        also=f"|{OFF}",
    )
    slack_url: str = _url("https://slack.com/api/", "SLACK_API_URL", "Slack's Web API.")
    allowed_users: Names = _setting(
        frozenset(),
        "TASKTHREAD_ALLOWED_USERS",
        "Member IDs of guests and outsiders who may give work, separated by commas.",
    )

    approvers: Names = _setting(
        frozenset(),
        "TASKTHREAD_APPROVERS",
        "Member IDs of those who may approve a tool call in any run, besides its owner.",
    )

    openai_key: str | None = _key("OPENAI_API_KEY", "For OpenAI, or a compatible server.")
    openai_url: str | None = _url(
        None, "OPENAI_BASE_URL", "A compatible server, such as `http://localhost:11434/v1`."
    )
    model: str = _setting(
        "gpt-6.2-sol", "TASKTHREAD_MODEL", "The model's name, or `local` for the local model."
    )
    local_model: str = _setting(
        "HuggingFaceTB/SmolLM2-1.7B-Instruct",
        "TASKTHREAD_LOCAL_MODEL",
        "The local model: a name on Hugging Face, or a folder.",
    )
    skills_model: str | None = _setting(
        None,
        "TASKTHREAD_SKILLS_MODEL",
        "A cheaper model on the same server, for drawing skills. Unset means the main model.",
    )
    embedding_model: str | None = _setting(
        None,
        "TASKTHREAD_EMBEDDING_MODEL",
        "An embedding model on the same server, or `local`. Unset means `text-embedding-3-small`, "
        "or `local` with the local model.",
    )

    pinecone_key: str | None = _key("PINECONE_API_KEY", "Keeps memory's vectors in Pinecone.")
    pinecone_host: str | None = _url(None, "PINECONE_CONTROLLER_HOST", "Pinecone's control plane.")
    pinecone_index: str | None = _setting(
        None,
        "TASKTHREAD_PINECONE_INDEX",
        "The index, created if missing. Unset means one named for the vectors' dimension.",
        "up to 45 lower-case letters, digits and hyphens",
        pattern=r"^[a-z0-9-]{1,45}$",
    )

    mcp_config: Place | None = _setting(
        None,
        "TASKTHREAD_MCP_CONFIG",
        "A JSON file of MCP servers, in the `mcpServers` form.",
        _PATH,
    )
    searxng_url: str | None = _url(None, "SEARXNG_URL", "Searches the web through SearXNG.")
    tavily_key: str | None = _key("TAVILY_API_KEY", "Searches the web through Tavily.")
    workspace_days: int = _count(
        30, "TASKTHREAD_WORKSPACE_DAYS", "Days that a run's files are kept after it last changed."
    )

    data_dir: Place = _setting(
        platformdirs.user_data_path("taskthread"),
        "TASKTHREAD_DATA_DIR",
        "Where all is kept.",
        _PATH,
    )
    database_url: str | None = _setting(
        None,
        "TASKTHREAD_DATABASE_URL",
        "`postgresql://USER:PASSWORD@HOST/NAME` for several machines, or `sqlite:///PATH`. Unset "
        "means SQLite in the data folder.",
        "postgresql://USER:PASSWORD@HOST/NAME or sqlite:///PATH",
        pattern=r"^(sqlite:///[^:].*|postgres(ql)?(\+\w+)?://\S*)$",
        repr=False,
    )

    retention_days: int | None = _setting(
        None,
        "TASKTHREAD_RETENTION_DAYS",
        "Days after its last change that a run is erased, with what was remembered from it. "
        "Unset keeps runs for good.",
        "a whole number above 0, such as 365",
        gt=0,
    )

    parallel_tasks: int = _count(8, "TASKTHREAD_PARALLEL_TASKS", "Tasks at once, for a run.")
    max_model_calls: int = _count(
        64, "TASKTHREAD_MAX_MODEL_CALLS", "Model calls at once, shared fairly between runs."
    )
    max_tasks: int = _count(25, "TASKTHREAD_MAX_TASKS", "Tasks that a run may start.")
    max_usd: Dollars = _dollars(2, "TASKTHREAD_MAX_USD", "Dollars that a run may spend.")
    daily_usd: Dollars = _dollars(50, "TASKTHREAD_DAILY_USD", "Dollars for all runs in a UTC day.")
    max_tokens: int = _count(
        1_000_000, "TASKTHREAD_MAX_TOKENS", "A run's cap for a model with no known price."
    )
    daily_tokens: int = _count(
        25_000_000, "TASKTHREAD_DAILY_TOKENS", "The daily cap for a model with no known price."
    )

    @classmethod
    def load(cls, environment: Mapping[str, str] = os.environ, file: Path = ENV_FILE) -> Self:
        return cls.parse(given_values(environment, file))

    @classmethod
    def parse(cls, given: Mapping[str, str]) -> Self:
        """An empty value is an unset one."""
        forms = {field.alias or "": field.title for field in cls.model_fields.values()}
        for name in given.keys() - forms.keys():
            # A misspelt cap must not be ignored, but other programs' variables are not ours.
            meant = difflib.get_close_matches(name, forms, 1, cutoff=0.9)
            if meant and meant[0] not in given:
                raise SetupError(f"There is no setting {name}. Did you mean {meant[0]}?")
        try:
            return cls.model_validate({name: value for name, value in given.items() if value})
        except ValidationError as error:
            name = str(error.errors()[0]["loc"][0])
            raise SetupError(f"{name} must be {forms[name]}.") from None

    @property
    def database(self) -> Path | str:
        """That of `serve`: a SQLite file, or a PostgreSQL URL."""
        url = self.database_url or f"sqlite:///{self.data_dir / 'taskthread.db'}"
        scheme, _, rest = url.partition("://")
        return Path(rest[1:]).expanduser() if scheme == "sqlite" else f"postgresql://{rest}"

    @property
    def is_shared(self) -> bool:
        return isinstance(self.database, str)

    @property
    def has_server(self) -> bool:
        return bool(self.openai_key or self.openai_url)

    @property
    def uses_local_model(self) -> bool:
        return self.model == LOCAL or not self.has_server

    @property
    def uses_local_embedder(self) -> bool:
        if self.embedding_model and self.has_server:
            return self.embedding_model == LOCAL
        return self.uses_local_model

    @property
    def secrets(self) -> list[str]:
        hidden = (name for name, field in type(self).model_fields.items() if not field.repr)
        return [value for name in hidden if (value := getattr(self, name))]


def given_values(
    environment: Mapping[str, str] = os.environ, file: Path = ENV_FILE
) -> dict[str, str]:
    """The environment overrides the file."""
    given = {name: clean(value) for name, value in _read(file).items()}
    return given | {name: clean(value) for name, value in environment.items() if value.strip()}


def clean(value: str) -> str:
    """Docker's `--env-file` keeps quotes, and a word processor curls them."""
    value = value.strip().strip("\u200b\ufeff")
    return quoted[1].strip() if (quoted := _QUOTED.fullmatch(value)) else value


def _read(file: Path) -> dict[str, str]:
    try:
        if not file.is_file():
            return {}
        data = file.read_bytes()
        text = data.decode(json.detect_encoding(data), "replace")  # any UTF, with or without a BOM
    except OSError as error:
        raise SetupError(f"Cannot read {file}: {error.strerror}.") from None
    values = {}
    for line in parse_stream(io.StringIO(text)):
        if line.error or (line.key and line.value is None):
            blank = re.match(r"\s*", line.original.string)
            number = line.original.line + (blank[0].count("\n") if blank else 0)
            raise SetupError(
                f"Line {number} of {file} must have the form NAME=value, with any quote closed."
            )
        if line.key and line.value is not None:
            values[line.key.upper()] = line.value
    return values
