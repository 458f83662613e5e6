"""What the tests of learning do again and again."""

import sqlite3
from contextlib import closing

from tests.standins.script import Task
from tests.world import until

TOPIC = "Convert quarterly invoices spreadsheet totals"
WORKED = ("shell", {"command": "echo worked"})


def sql(world, query):
    if world.database_url:
        import psycopg

        opened = psycopg.connect(world.database_url)
    else:
        opened = sqlite3.connect(world.folder / "data" / "taskthread.db")
    with closing(opened) as database:
        return database.execute(query).fetchall()


async def at_rest(world):
    """Every event is handled, every job has ended, and every entry has its vector."""
    busy = (
        "SELECT 1 FROM runs WHERE busy_since IS NOT NULL UNION SELECT 1 FROM notices "
        "UNION SELECT 1 FROM memories WHERE indexed_as = ''"
    )
    await until(lambda: not world.slack.unacknowledged and not sql(world, busy), "all is at rest")


async def done(world, *tasks, text=TOPIC, channel="C1", **script):
    world.slack.limits = False
    run = world.post(world.script(tasks, **script), text, channel)
    await run.answered()
    await at_rest(world)
    return run


async def offered(world, text=TOPIC, channel="C1"):
    """All that a new run on the topic is told."""
    await at_rest(world)
    run = world.post([Task("probe", title=text)], text, channel)
    await run.answered()
    world.slack.delete(channel, run.ts)  # so that it crowds nothing out of the next
    return run.prompts


def skill(how, name=TOPIC, when=TOPIC, command="echo worked", **more):
    return {"name": name, "when": when, "how": how, "command": command, **more}


def save(name="add_vat", body="round(net * 1.19, 2)", test=None, head="", about="Add VAT"):
    code = f"{head}\ndef {name}(net: float) -> float:\n    return {body}\n"
    test = f"assert {name}(100) > 100" if test is None else test
    return "save_tool", {"name": name, "description": about, "code": code, "test": test}
