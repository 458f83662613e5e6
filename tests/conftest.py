import os

import pytest

from agents.model import prices
from agents.runs.database import Database
from tests.postgres import Postgres, programs
from tests.world import World

_look_up = prices.look_up


@pytest.fixture(scope="session")
def postgres():
    if not programs():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed")
    server = Postgres()
    yield server
    server.close()


@pytest.fixture
def database_url(request):
    """Empty for SQLite. With TEST_DATABASE=postgresql, the tests run on that instead."""
    shared = os.environ.get("TEST_DATABASE") == "postgresql"
    if shared and request.node.get_closest_marker("sqlite"):
        pytest.skip("about SQLite alone")
    return request.getfixturevalue("postgres").new_database() if shared else ""


@pytest.fixture
async def database(tmp_path, database_url):
    database = Database(database_url or tmp_path / "test.db")
    await database.open()
    yield database
    await database.close()


@pytest.fixture
async def world(tmp_path, monkeypatch, database_url):
    """The stand-ins, listening. The test starts the product."""
    # Each new URL would start a process.
    monkeypatch.setattr(prices, "look_up", lambda model, url: _look_up(model, None))
    async with World(tmp_path, database_url).opened() as world:
        yield world
    print(world.log[-6000:])  # shown when the test fails
    world.assert_well_behaved()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "database_url" in item.fixturenames:
            item.add_marker("database")
