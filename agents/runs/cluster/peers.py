"""A process's line to the others: it hears their changes, and one of them leads.

The leader is whoever holds an advisory lock. The server frees the lock when its holder dies or
falls silent, and the holder stops trusting it sooner than that.
"""

import asyncio
import time
from collections.abc import Callable
from typing import Any

import psycopg
import structlog

from agents.runs.cluster.postgres import LEADER_LOCK, PROMPTLY

log = structlog.get_logger()

CHANNEL = "taskthread"
PING_SECONDS = 0.5
TRUST_SECONDS = 5
SILENCE_SECONDS = 8


class Peers:
    def __init__(
        self,
        url: str,
        *,
        may_lead: bool,
        on_message: Callable[[str], None],
        on_connect: Callable[[], None],
        on_lead: Callable[[bool], None],
    ) -> None:
        self.settled = asyncio.Event()  # it has connected, and has led if nobody else did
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
            except (psycopg.Error, TimeoutError) as error:
                log.warning("lost PostgreSQL, and will connect again", error=type(error).__name__)
                await asyncio.sleep(PING_SECONDS)

    async def _attend(self, connection: psycopg.AsyncConnection[Any]) -> None:
        silence = SILENCE_SECONDS * 1000
        await connection.execute(
            f"SET idle_session_timeout = {silence}; SET tcp_user_timeout = {silence}"
        )
        await connection.execute(f"LISTEN {CHANNEL}")
        self._on_connect()
        leading = False
        while True:
            asked_at = time.monotonic()
            if leading and not self.leads():
                raise TimeoutError
            wanted = (
                f"pg_try_advisory_lock({LEADER_LOCK})"
                if self._may_lead and not leading
                else leading
            )
            async with asyncio.timeout(TRUST_SECONDS):
                row = await (await connection.execute(f"SELECT {wanted}")).fetchone()
            if row and row[0]:
                self._trusted_until = asked_at + TRUST_SECONDS
                if not leading:
                    leading = True
                    self._on_lead(True)
            self.settled.set()
            async for message in connection.notifies(timeout=PING_SECONDS):
                self._on_message(message.payload)

    def _resign(self) -> None:
        if self._trusted_until:
            self._trusted_until = 0
            self._on_lead(False)
