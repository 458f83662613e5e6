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


runs = Table(
    "runs",
    metadata,
    _column("id", Integer, primary_key=True),
    _column("channel", Text),
    _column("thread", Text),
    sqlite_autoincrement=True,
)

memories = Table(
    "memories",
    metadata,
    _column("id", Integer, primary_key=True),
    _column("channel", Text),
    _run_id(nullable=False, index=True),
    _column("task", Text),  # the key of the task whose result this is; empty for an answer
    _column("title", Text),
    _column("text", Text),
    _column("created_at", Double),
    # The store and embedding model that hold its vector; empty until one does.
    _column("indexed_as", Text, server_default="", index=True),
    Column("vector", LargeBinary),  # only the embedded store fills it
    Index("ix_memories_channel", "channel", "id"),
    sqlite_autoincrement=True,
)
