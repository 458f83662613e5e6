"""Carries out the orders to delete vectors. An order stays until the index has obeyed it twice."""

import time
from collections import defaultdict
from functools import partial

from sqlalchemy import Connection, bindparam, delete, select, update

from agents.memory.health import Health
from agents.memory.index import Index, Key, Refused, Space
from agents.memory.tables import erasures
from agents.runs.database import Database
from agents.runs.tables import memories

BATCH = 1_000  # Pinecone's most for one request
# A write that timed out, or whose process died, can reach the index after the first deletion.
REPEAT_AFTER_RETRIES = 6

_c = erasures.c
_due = (
    select(*_c["id", "channel", "memory", "run", "created_at", "kind"])
    .where(_c.due <= bindparam("now"))
    .order_by(_c.due, _c.id)
    .limit(BATCH)
)

_Orders = dict[int, Key | None]


class Eraser:
    def __init__(self, database: Database, index: Index, health: Health, retry: float) -> None:
        self._database = database
        self._index = index
        self._health = health
        self._retry = retry

    async def catch_up(self, space: Space) -> None:
        while self._health.space == space and (due := await self._database.run(_orders)):
            for channel, orders in due.items():
                if self._health.space == space:
                    await self._erase(space, channel, orders)

    async def _erase(self, space: Space, channel: str, orders: _Orders) -> None:
        keys = [key for key in orders.values() if key]
        try:
            await self._index.remove(space, channel, None if None in orders.values() else keys)
        except Exception as error:
            (self._health.report if isinstance(error, Refused) else self._health.fail)(error)
            await self._database.run(partial(_postpone, orders=orders, seconds=self._retry))
        else:
            seconds = REPEAT_AFTER_RETRIES * self._retry
            await self._database.run(partial(_done, channel=channel, orders=orders, again=seconds))


def _orders(connection: Connection) -> dict[str, _Orders]:
    due: dict[str, _Orders] = defaultdict(dict)
    for id, channel, *key in connection.execute(_due, {"now": time.time()}):
        due[channel][id] = Key(*key) if key[0] else None
    return due


def _postpone(connection: Connection, orders: _Orders, seconds: float, **more: bool) -> None:
    later = update(erasures).values(due=time.time() + seconds, **more)
    connection.execute(later.where(_c.id.in_(orders)))


def _done(connection: Connection, channel: str, orders: _Orders, again: float) -> None:
    if None in orders.values():  # what has been remembered since the wipe lost its vector too
        since = update(memories).where(memories.c.channel == channel, memories.c.vector.is_(None))
        connection.execute(since.values(indexed_as=""))
    connection.execute(delete(erasures).where(_c.id.in_(orders), _c.repeat | _c.memory.is_(None)))
    _postpone(connection, orders, again, repeat=True)
