"""SQL that every run needs many times, compiled once and handed straight to the driver.

`Connection.execute` spends ten times as long on such a statement as SQLite does. SQLAlchemy still
writes the SQL and converts the values, so one statement serves both databases.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Delete, Dialect, Insert, Select, Update
from sqlalchemy.engine.interfaces import DBAPICursor
from sqlalchemy.exc import DBAPIError
from sqlalchemy.sql.compiler import SQLCompiler

Values = Mapping[str, Any]
Convert = Callable[[Any], Any]


@dataclass(slots=True)
class _Compiled:
    sql: str
    order: Sequence[str] | None  # of the parameters, for a driver that takes them by position
    constants: dict[str, Any]
    writers: Sequence[tuple[str, Convert]]
    readers: list[tuple[int, Convert]] | None = None  # PostgreSQL's depend on the first reply


class Statement:
    """An insert or update sets the columns that its values name. `IN` takes no list here."""

    def __init__(self, clause: Select[*tuple[Any, ...]] | Insert | Update | Delete) -> None:
        self._clause = clause
        self._compiled: dict[tuple[str, ...], _Compiled] = {}

    def run(self, connection: Connection, values: Values) -> int:
        """How many rows it changed."""
        return self._execute(connection, values)[1].rowcount

    def rows(self, connection: Connection, values: Values) -> list[list[Any]]:
        compiled, cursor, found = self._execute(connection, values)
        if compiled.readers is None:
            compiled.readers = self._readers(connection.dialect, cursor)
        rows = [list(row) for row in found]
        for index, read in compiled.readers:
            for row in rows:
                row[index] = read(row[index])
        return rows

    def first(self, connection: Connection, values: Values) -> list[Any] | None:
        return next(iter(self.rows(connection, values)), None)

    def _execute(
        self, connection: Connection, values: Values
    ) -> tuple[_Compiled, DBAPICursor, Sequence[Any]]:
        dialect = connection.dialect
        key = (dialect.name, *values)
        if not (compiled := self._compiled.get(key)):
            compiled = self._compiled[key] = self._compile(dialect, list(values))
        named = {**compiled.constants, **values}
        for name, write in compiled.writers:
            named[name] = write(named[name])
        given = named if compiled.order is None else [named[name] for name in compiled.order]
        if not connection.in_transaction():
            connection.begin()  # as `execute` does, or `commit` would do nothing
        driver = connection.connection.dbapi_connection
        assert driver
        try:
            cursor = driver.cursor()
            cursor.execute(compiled.sql, given)
            return compiled, cursor, cursor.fetchall() if self._clause.is_select else ()
        except dialect.loaded_dbapi.Error as error:
            if lost := dialect.is_disconnect(error, driver, None):
                connection.invalidate(error)
            raise DBAPIError.instance(
                compiled.sql,
                None,  # errors reach the log, and values are people's words
                error,
                dialect.loaded_dbapi.Error,
                connection_invalidated=lost,
                dialect=dialect,
            ) from error

    def _compile(self, dialect: Dialect, names: list[str]) -> _Compiled:
        sql = self._clause.compile(dialect=dialect, column_keys=names)
        assert isinstance(sql, SQLCompiler) and not sql.post_compile_params
        binds = {name: bind for bind, name in sql.bind_names.items()}
        constants = {name: bind.value for name, bind in binds.items() if not bind.required}
        writers = [
            (name, write)
            for name, bind in binds.items()
            if (write := bind.type.dialect_impl(dialect).bind_processor(dialect))
        ]
        return _Compiled(sql.string, sql.positiontup, constants, writers)

    def _readers(self, dialect: Dialect, cursor: DBAPICursor) -> list[tuple[int, Convert]]:
        assert isinstance(self._clause, Select)
        columns = zip(self._clause.selected_columns, cursor.description, strict=True)
        return [
            (index, read)
            for index, (column, about) in enumerate(columns)
            if (read := column.type.dialect_impl(dialect).result_processor(dialect, about[1]))
        ]
