"""SQL that every run needs many times, compiled once and handed straight to the driver.

`Connection.execute` spends several times as long on such a statement as SQLite does. SQLAlchemy
still writes the SQL and converts the values, so one statement serves both databases.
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
    constants: Values
    writers: Sequence[tuple[str, Convert]]
    readers: Sequence[tuple[int, Convert]] | None = None  # PostgreSQL's depend on its first reply

    def parameters(self, values: Values) -> Any:
        named = {**self.constants, **values}
        for name, write in self.writers:
            named[name] = write(named[name])
        return named if self.order is None else [named[name] for name in self.order]


class Statement:
    """An insert or update sets the columns that its values name. No value may be an `IN` list."""

    def __init__(self, clause: Select[*tuple[Any, ...]] | Insert | Update | Delete) -> None:
        self._clause = clause
        self._compiled: dict[tuple[str, ...], _Compiled] = {}

    def run(self, connection: Connection, *each: Values) -> int:
        """Once for each set of values, which all have the same names. Gives the rows changed."""
        return self._execute(connection, each)[1].rowcount if each else 0

    def rows(self, connection: Connection, values: Values) -> list[list[Any]]:
        compiled, cursor, found = self._execute(connection, (values,))
        if compiled.readers is None:
            compiled.readers = self._readers(connection.dialect, cursor)
        rows = list(map(list, found))
        for index, read in compiled.readers:
            for row in rows:
                row[index] = read(row[index])
        return rows

    def first(self, connection: Connection, values: Values) -> list[Any] | None:
        return next(iter(self.rows(connection, values)), None)

    def _execute(
        self, connection: Connection, each: Sequence[Values]
    ) -> tuple[_Compiled, DBAPICursor, Sequence[Any]]:
        dialect = connection.dialect
        key = (dialect.name, *each[0])
        if not (compiled := self._compiled.get(key)):
            compiled = self._compiled[key] = self._compile(dialect, list(each[0]))
        if not connection.in_transaction():
            connection.begin()  # as `execute` does, or `commit` would do nothing
        driver = connection.connection.dbapi_connection
        assert driver
        try:
            cursor = driver.cursor()
            if len(each) == 1:
                cursor.execute(compiled.sql, compiled.parameters(each[0]))
            else:
                cursor.executemany(compiled.sql, list(map(compiled.parameters, each)))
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
        assert binds.keys() >= set(names), "a value has no place in the statement"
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
