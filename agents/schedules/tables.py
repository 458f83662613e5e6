"""The schedules' table. Its columns are explained on `Schedule`."""

from sqlalchemy import Boolean, Column, Double, ForeignKey, Index, Integer, Table, Text

from agents.runs.tables import metadata

__all__ = ["metadata", "schedules"]

schedules = Table(
    "schedules",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("channel", Text, nullable=False, index=True),
    Column("owner", Text, nullable=False, index=True),
    Column("objective", Text, nullable=False),
    Column("cron", Text, nullable=False),
    Column("zone", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("state", Text, nullable=False),
    Column("next_at", Double, nullable=False),
    Column("posting_since", Double),
    Column("last_run", Integer, ForeignKey("runs.id", ondelete="SET NULL"), index=True),
    Column("answered_run", Integer, ForeignKey("runs.id", ondelete="SET NULL"), index=True),
    Column("judged", Boolean, nullable=False),
    Column("failures", Integer, nullable=False),
    Column("cause", Text, nullable=False),
    Index("ix_schedules_due", "state", "next_at"),
    sqlite_autoincrement=True,
)
