import functools

import pytest

from agents.model import prices
from tests.world import World

_look_up = functools.cache(prices.look_up)  # each look-up starts a process


@pytest.fixture
async def world(tmp_path, monkeypatch):
    """The stand-ins, listening. The test starts the product."""
    monkeypatch.setattr(prices, "look_up", lambda model, url: _look_up(model, None))
    async with World(tmp_path).opened() as world:
        yield world
    print(world.log[-6000:])  # shown when the test fails
    world.assert_well_behaved()
