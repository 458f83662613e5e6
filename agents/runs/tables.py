"""The schema. A change here needs a migration beside it; a test compares the two.

Times are seconds since the epoch, money is millionths of a dollar, and `channel`, `thread` and
`message` are the interface's own names, which nothing in `agents` takes apart.
"""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    text,
)

metadata = MetaData()


def _column(name: str, kind: Any, **options: Any) -> Column[Any]:
    return Column(name, kind, **{"nullable": False, **options})


def _run_id(**options: Any) -> Column[int]:
    return Column("run_id", Integer, ForeignKey("runs.id", ondelete="CASCADE"), **options)


def _partial(name: str, column: str, where: str) -> Index:
    return Index(name, column, sqlite_where=text(where), postgresql_where=text(where))


def _count(name: str) -> Column[int]:
    return _column(name, BigInteger, server_default="0")


# The columns of the first five tables are explained on the classes that mirror them.
runs = Table(
    "runs",
    metadata,
    _column("id", Integer, primary_key=True),
    _column("channel", Text),
    _column("thread", Text),
    _column("message", Text),
    _column("owner", Text),
    _column("created_at", Double),
    _column("addressed", Boolean),
    _column("state", Text),
    Column("hold", Text),
    _column("unread", Boolean),
    _column("wrapping", Boolean),
    _column("delayed", Boolean),
    _column("answers", Integer),
    _column("learning", Integer),
    _column("studied", Integer),
    _column("timed", Boolean),
    _column("equipped", Boolean),
    _column("judged", Boolean),
    _column("forgotten", Boolean),
    _column("task_grants", Integer),
    _column("spend_grants", Integer),
    Column("task_cap", Integer),
    Column("spend_cap", BigInteger),
    _column("epoch", Integer),
    _column("review", Integer),
    _column("news", Integer),
    _column("reviewed", Integer),
    _column("idle", Integer),
    _column("halted_at", Double),
    _column("resumed_at", Double),
    Column("busy_since", Double),
    _column("busy_seconds", Double),
    _column("changed_at", Double),
    _count("micros"),
    _count("tokens"),
    _count("reserved"),
    _column("card", Text),
    _count("version"),
    _count("shown"),  # the version that the card shows
    _column("refused", JSON),
    _column("grants", JSON),
    _column("shared", JSON),
    _column("recalled", JSON),
    _column("outcome", Text),
    _column("question", Text),
    _column("objective", Text),
    _column("background", Text),
    _column("answer", Text),
    Index("ix_runs_thread", "channel", "thread"),
    Index("ix_runs_state", "state", "owner"),
    Index("ix_runs_channel_state", "state", "channel"),
    Index("ix_runs_channel_age", "channel", "created_at"),
    Index("ix_runs_owner_age", "owner", "created_at"),
    _partial("ix_runs_busy", "id", "busy_since IS NOT NULL OR unread"),
    _partial("ix_runs_unequipped", "channel", "NOT equipped"),
    _partial("ix_runs_unshown", "id", "shown < version"),
    sqlite_autoincrement=True,
)

tasks = Table(
    "tasks",
    metadata,
    _run_id(primary_key=True),
    _column("number", Integer, primary_key=True),
    _column("key", Text),
    _column("state", Text),
    _column("rank", Integer),
    _column("epoch", Integer),
    _column("needs", JSON),
    _column("waived", JSON),
    _column("steps", Integer),
    _column("doing", Text),
    _column("grant", Text),
    _column("verdict", Text),
    _column("attempted", Boolean),
    _column("calling", Text),
    _column("recalled", JSON),
    _column("title", Text),
    _column("detail", Text),
    _column("result", Text),
)

steers = Table(
    "steers",
    metadata,
    _run_id(primary_key=True),
    _column("number", Integer, primary_key=True),
    _column("message", Text),
    _column("author", Text),
    _column("at", Double),
    _column("state", Text),
    _column("text", Text),
    _column("question", Text),
    _column("note", Text),
)

attachments = Table(
    "attachments",
    metadata,
    _run_id(primary_key=True),
    _column("number", Integer, primary_key=True),
    _column("name", Text),
    _column("source", Text),
    _column("size", BigInteger),
    _column("state", Text),
)

steps = Table(
    "steps",
    metadata,
    _run_id(primary_key=True),
    _column("task", Text, primary_key=True),
    _column("number", Integer, primary_key=True),
    _column("at", Double),
    _column("ok", Boolean),
    _column("links", JSON),
    _column("message", Text),
)

# Who decided what. `step` is the number in `steps` that the call's output has, or will have.
approvals = Table(
    "approvals",
    metadata,
    _run_id(primary_key=True),
    _column("request", Integer, primary_key=True),
    _column("task", Text),
    _column("step", Integer),
    _column("verdict", Text),
    _column("grant", Text),
    _column("decided_by", Text),
    _column("at", Double),
)

# The outbox. A row goes once its notice is delivered.
notices = Table(
    "notices",
    metadata,
    _column("id", Integer, primary_key=True),
    _run_id(nullable=False, index=True),
    _column("kind", Text),
    _count("page"),  # how many of its messages have been posted
    _column("receipt", Text, server_default=""),  # the id of a file that is half uploaded
    _column("body", Text),
    sqlite_autoincrement=True,
)

# Messages and other events that have been acted on or posted, so that each acts once.
messages = Table(
    "messages",
    metadata,
    _column("channel", Text, primary_key=True),
    _column("id", Text, primary_key=True),
    _run_id(index=True),
    _column("role", Text),
    _column("about", Text),  # for a posted result or answer, its `notices.about`
    _column("digest", Text),
    _column("at", Double),
)

channels = Table(
    "channels",
    metadata,
    _column("id", Text, primary_key=True),
    _column("mentions_only", Boolean),
    _column("chosen", Boolean),
    _column("mode_at", Double),
    _column("joined_at", Double),
    Column("task_cap", Integer),
    Column("spend_cap", BigInteger),
)

# Moments that the installation remembers: its first start, and when it last listened.
moments = Table(
    "moments",
    metadata,
    _column("name", Text, primary_key=True),
    _column("at", Double),
)

# Every model call. While it is open, `reserved` holds its worst case in the caps' unit.
calls = Table(
    "calls",
    metadata,
    _column("id", Text, primary_key=True),
    _run_id(nullable=False, index=True),
    _column("day", Text),
    _column("purpose", Text),
    _column("model", Text),
    _column("started_at", Double),
    Column("ended_at", Double),
    _count("reserved"),
    _count("allowance"),
    _count("tokens_in"),
    _count("tokens_out"),
    _count("micros"),
    _partial("ix_calls_open", "started_at", "ended_at IS NULL"),
)

days = Table(
    "days",
    metadata,
    _column("day", Text, primary_key=True),  # UTC
    _count("micros"),
    _count("tokens"),
    _count("reserved"),
)

memories = Table(
    "memories",
    metadata,
    _column("id", Integer, primary_key=True),
    _column("channel", Text),
    _column("kind", Text),
    _run_id(index=True),  # a note has none
    _column("source", Text),
    _count("steers"),  # how many its run had had
    _count("likes"),
    _count("strikes"),
    _column("hidden", Boolean, server_default="0"),
    _count("serial"),  # the order in which the embedded store got the channel's vectors
    _column("title", Text),
    _column("created_at", Double),
    # The store and embedding model that hold its vector; empty until one does.
    _column("indexed_as", Text, server_default="", index=True),
    _column("detail", JSON),
    _column("text", Text),
    _column("code", Text),
    Column("vector", LargeBinary),  # only the embedded store fills it
    Index("ix_memories_kind", "channel", "kind", "id"),
    Index("ix_memories_serial", "channel", "serial"),
    sqlite_autoincrement=True,
)
