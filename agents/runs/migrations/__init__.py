from sqlalchemy import Connection

from agents.runs.tables import metadata


def upgrade(connection: Connection) -> None:
    metadata.create_all(connection)
