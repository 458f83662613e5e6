"""PostgreSQL as the database.

One advisory lock puts all processes' transactions in a row, as SQLite's write lock does. Every
invariant then holds on both by the same reasoning, and Slack's rate limits bind long before it.
"""

import time
from typing import Any

import psycopg
from procrastinate.schema import SchemaManager
from sqlalchemy import Connection, create_engine, inspect, make_url, text
from sqlalchemy.exc import DBAPIError

from agents.runs.migrations import upgrade

TRANSACTION_LOCK, LEADER_LOCK = 0x7461736B01, 0x7461736B02
FROZEN_SECONDS = 5  # then the server takes the transaction lock away from a silent process

# For every connection: notice within seconds that the other end has gone.
PROMPTLY: dict[str, Any] = {
    "application_name": "taskthread",
    "connect_timeout": 5,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "tcp_user_timeout": 10_000,
}
_begin = text(f"SELECT pg_current_xact_id()::text, pg_advisory_xact_lock({TRANSACTION_LOCK})")
_status = text("SELECT pg_xact_status(CAST(:id AS xid8))")


class PostgreSQL:
    def __init__(self, url: str) -> None:
        self._url = url
        self.engine = create_engine(
            "postgresql+psycopg://", creator=self._connect, hide_parameters=True
        )

    def prepare(self, connection: Connection) -> None:
        connection.execute(text("SET LOCAL idle_in_transaction_session_timeout = 0"))
        upgrade(connection)
        if not inspect(connection).has_table("procrastinate_jobs"):
            connection.exec_driver_sql(SchemaManager.get_schema().replace("%", "%%"))

    def begin(self, connection: Connection) -> None:
        self._transaction = connection.scalar(_begin)

    def committed(self, connection: Connection) -> bool:
        """The connection may have broken after the server had committed. Only it can say."""
        while True:
            try:
                with connection.begin():
                    status: str = connection.scalar(_status, {"id": self._transaction})
                if status != "in progress":
                    return status == "committed"
            except DBAPIError as error:
                if isinstance(error.orig, psycopg.errors.InvalidParameterValue):
                    return False  # a server that crashed has never heard of it
            time.sleep(0.2)

    def explain(self, cause: str) -> str:
        url = make_url(self._url)
        return (
            f"Cannot use PostgreSQL's database {url.database} at {url.host or 'its socket'}: "
            f"{cause.splitlines()[0].rstrip('.')}. Check the server and TASKTHREAD_DATABASE_URL."
        )

    def _connect(self) -> psycopg.Connection[Any]:
        connection = psycopg.connect(self._url, **PROMPTLY, client_encoding="UTF8")
        connection.execute(f"SET idle_in_transaction_session_timeout = '{FROZEN_SECONDS}s'")
        connection.commit()
        return connection
