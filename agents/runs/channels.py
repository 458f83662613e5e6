"""What is kept about each channel, and the moments that the installation remembers."""

from dataclasses import asdict, dataclass

from sqlalchemy import Connection, bindparam, insert, select, update

from agents.runs.statement import Statement
from agents.runs.tables import channels, moments


@dataclass(frozen=True, slots=True)
class Channel:
    id: str
    mentions_only: bool
    chosen: bool = False  # a member set the mode, so no default overrides it
    mode_at: float = 0  # unmentioned posts from before this are never work
    joined_at: float = 0  # nothing from before this is work
    task_cap: int | None = None  # for each of its runs; the operator's caps hold too
    spend_cap: int | None = None  # in the unit of those caps


_find = Statement(
    select(*channels.c[Channel.__match_args__]).where(channels.c.id == bindparam("channel"))
)


def find(connection: Connection, id: str) -> Channel | None:
    row = _find.first(connection, {"channel": id})
    return Channel(*row) if row else None


def save(connection: Connection, channel: Channel) -> None:
    row = asdict(channel)
    if not connection.execute(update(channels).where(channels.c.id == channel.id), row).rowcount:
        connection.execute(insert(channels), row)


def moment(connection: Connection, name: str, default: float) -> float:
    """The named moment, which becomes `default` if it was never set."""
    at: float | None = connection.scalar(select(moments.c.at).where(moments.c.name == name))
    if at is None:
        connection.execute(insert(moments), {"name": name, "at": default})
    return default if at is None else at


def set_moment(connection: Connection, name: str, at: float) -> None:
    connection.execute(update(moments).where(moments.c.name == name), {"at": at})
