"""PostgreSQL as the database.

One advisory lock puts all processes' transactions in a row, as SQLite's write lock does. Every
invariant then holds on both by the same reasoning, and Slack's rate limits bind long before it.
"""

import contextlib
import time
import uuid
from typing import Any

import psycopg
from procrastinate.schema import SchemaManager
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import Connection, create_engine, inspect, text
from sqlalchemy.exc import DBAPIError, OperationalError

from agents.runs.migrations import is_current, upgrade

TRANSACTION_LOCK, LEADER_LOCK = 0x7461736B01, 0x7461736B02
FROZEN_SECONDS = 5  # then the server takes the transaction lock away from a silent process
OLDEST_SERVER = 14  # for idle_session_timeout, which takes the lead away from a silent process
SEAL_SECONDS = 30 * 86_400
_ANY_TEXT = ("UTF8", "SQL_ASCII")

# For every connection: notice within seconds that the other end has gone.
PROMPTLY: dict[str, Any] = {
    "application_name": "taskthread",
    "client_encoding": "UTF8",
    "connect_timeout": 5,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "tcp_user_timeout": 10_000,
}
# At a stricter isolation level, a transaction would not see those that it had waited for.
_SESSION = f"""
    SET idle_in_transaction_session_timeout = '{FROZEN_SECONDS}s';
    SET tcp_user_timeout = '{FROZEN_SECONDS}s';
    SET default_transaction_isolation = 'read committed'
"""
_begin = text(f"SELECT pg_advisory_xact_lock({TRANSACTION_LOCK})")
_seal = text("""
    INSERT INTO seals SELECT :process, :at WHERE pg_current_xact_id_if_assigned() IS NOT NULL
    ON CONFLICT (process) DO UPDATE SET at = excluded.at
""")
_sealed = text("SELECT count(*) FROM seals WHERE process = :process AND at = :at")


class PostgreSQL:
    def __init__(self, url: str) -> None:
        self._url = url
        self._seal = {"process": uuid.uuid4().hex, "at": 0.0}
        self.engine = create_engine(
            "postgresql+psycopg://", creator=self._connect, hide_parameters=True
        )

    def prepare(self, connection: Connection) -> None:
        if not is_current(connection):
            connection.execute(text("SET LOCAL idle_in_transaction_session_timeout = 0"))
            upgrade(connection)
        if not inspect(connection).has_table("procrastinate_jobs"):
            connection.exec_driver_sql(SchemaManager.get_schema().replace("%", "%%"))
            connection.exec_driver_sql("CREATE TABLE seals (process text PRIMARY KEY, at float8)")
        connection.execute(text(f"DELETE FROM seals WHERE at < {time.time() - SEAL_SECONDS}"))

    def begin(self, connection: Connection) -> None:
        connection.execute(_begin)

    def seal(self, connection: Connection) -> None:
        """The transaction's id would not do: a server that has crashed gives it out again."""
        self._seal["at"] = time.time()
        connection.execute(_seal, self._seal)

    def committed(self, connection: Connection) -> bool:
        """The connection may have broken after the server had committed. Only it can say."""
        while True:
            try:
                with connection.begin():
                    self.begin(connection)
                    return bool(connection.scalar(_sealed, self._seal))
            except DBAPIError as error:
                if not (error.connection_invalidated or isinstance(error, OperationalError)):
                    return False
            time.sleep(0.2)

    def explain(self, cause: str) -> str:
        return (
            f"Cannot use PostgreSQL: {cause.splitlines()[0].rstrip('.')}. Check the server and "
            "TASKTHREAD_DATABASE_URL."
        )

    def _connect(self) -> psycopg.Connection[Any]:
        if not _is_clear(self._url):
            raise psycopg.OperationalError(
                "its URL is malformed. In a password, write @ as %40, / as %2F and % as %25"
            )
        connection = psycopg.connect(self._url, **PROMPTLY)
        encoding = connection.info.parameter_status("server_encoding")
        if connection.info.server_version < OLDEST_SERVER * 10_000 or encoding not in _ANY_TEXT:
            connection.close()
            raise psycopg.OperationalError(
                f"it must be version {OLDEST_SERVER} or later, and the database's encoding UTF8"
            )
        connection.execute(_SESSION)
        connection.commit()
        return connection


def _is_clear(url: str) -> bool:
    """If not, libpq's own error would quote a part of the password."""
    with contextlib.suppress(psycopg.Error, UnicodeError):
        parts = conninfo_to_dict(url)
        return not any("@" in str(parts.get(name)) for name in ("host", "port", "dbname"))
    return False
