"""A process's line to the others: it hears their changes, and one of them leads.

The leader is whoever holds an advisory lock. The server frees the lock when its holder dies or
falls silent, and the holder stops trusting it sooner than that.
"""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from typing import Any

import psycopg
import structlog

from agents.runs.cluster.postgres import LEADER_LOCK, PROMPTLY

log = structlog.get_logger()

CHANNEL = "taskthread"
PING_SECONDS = 0.5
TRUST_SECONDS = 5
SILENCE_SECONDS = 8
HANDOVER_SECONDS = 1.5  # for the last leader's posts to land, so that a look-up finds them


class Peers:
    def __init__(
        self,
        url: str,
        *,
        may_lead: bool,
        on_message: Callable[[str], None],
        on_connect: Callable[[], Awaitable[None]],
        on_lead: Callable[[bool], None],
    ) -> None:
        self.settled = asyncio.Event()  # it has connected, and has led if nobody else did
        self.connected_at = math.inf
        self._url = url
        self._may_lead = may_lead
        self._on_message, self._on_connect, self._on_lead = on_message, on_connect, on_lead
        self._trusted_until = 0.0

    def leads(self) -> bool:
        return time.monotonic() < self._trusted_until

    async def serve(self) -> None:
        while True:
            try:
                connection = await psycopg.AsyncConnection.connect(
                    self._url, autocommit=True, **PROMPTLY
                )
                try:
                    await self._attend(connection)
                finally:
                    self._resign()
                    await connection.close()
            except Exception as error:  # even after a message that it cannot read
                if self.connected_at < math.inf or not self.settled.is_set():
                    log.warning("lost PostgreSQL, and will connect again", error=repr(error))
                self.connected_at = math.inf
                await asyncio.sleep(PING_SECONDS)

    async def _attend(self, connection: psycopg.AsyncConnection[Any]) -> None:
        silence = SILENCE_SECONDS * 1000
        await connection.execute(
            f"SET idle_session_timeout = {silence}; SET tcp_user_timeout = {silence}"
        )
        await connection.execute(f"LISTEN {CHANNEL}")
        await self._on_connect()
        if self.settled.is_set():
            log.info("connected to PostgreSQL again")
        self.connected_at = time.monotonic()
        leads_at = math.inf
        while True:
            asked_at = time.monotonic()
            if 0 < self._trusted_until <= asked_at:
                raise TimeoutError
            wants = self._may_lead and leads_at == math.inf
            query = f"SELECT pg_try_advisory_lock({LEADER_LOCK})" if wants else "SELECT false"
            async with asyncio.timeout(TRUST_SECONDS):
                if await (await connection.execute(query)).fetchone() == (True,):
                    leads_at = asked_at + HANDOVER_SECONDS * self.settled.is_set()
            if asked_at >= leads_at:
                led, self._trusted_until = self._trusted_until, asked_at + TRUST_SECONDS
                if not led:
                    log.info("leading")
                    self._on_lead(True)
            self.settled.set()
            async for message in connection.notifies(timeout=PING_SECONDS):
                self._on_message(message.payload)

    def _resign(self) -> None:
        if self._trusted_until:
            self._trusted_until = 0
            self._on_lead(False)
