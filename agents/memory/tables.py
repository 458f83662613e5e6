"""What memory keeps beside `memories`: people's votes, and what has been erased."""

from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, Table, Text

from agents.runs.tables import metadata

# A vote that is taken back keeps its row, so that a late copy of its event changes nothing.
votes = Table(
    "votes",
    metadata,
    Column("channel", Text, primary_key=True),
    Column("message", Text, primary_key=True),
    Column("person", Text, primary_key=True),
    Column("up", Boolean, primary_key=True),
    Column("variant", Text, primary_key=True),
    Column("stands", Boolean, nullable=False),
    Column("at", Double, nullable=False),
)

# Vectors that the index must still delete.
erasures = Table(
    "erasures",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("channel", Text, nullable=False),
    Column("memory", Integer),  # with the next three, its `Key`; null for the whole channel
    Column("run", Integer),
    Column("created_at", Double),
    Column("kind", Text),
    Column("repeat", Boolean, nullable=False, server_default="0"),  # it was deleted once already
    Column("due", Double, nullable=False, server_default="0", index=True),
    sqlite_autoincrement=True,
)

# How often a channel has lost entries, by which any process knows that its cache is stale.
generations = Table(
    "generations",
    metadata,
    Column("channel", Text, primary_key=True),
    Column("number", BigInteger, nullable=False),
)
