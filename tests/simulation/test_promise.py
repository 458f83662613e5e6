import pytest

from agents.plan import TaskState
from agents.runs import inbox, outbox, outcomes, steering
from agents.runs.engine import Engine
from agents.runs.scheduler import Scheduler
from bot.threads.posting import Poster
from tests.simulation.world import simulate


def test_the_promise_holds():
    breaches = {world.seed: world.breach for world in simulate(range(80)) if world.breach}
    assert not breaches, "`python -m tests.simulation 1 SEED` tells a schedule's story"


def test_a_seed_decides_everything():
    stories = [world.story for world in simulate([3, 4, 3])]
    assert stories[0] == stories[2] != stories[1]


def forgetful_restart(run, alive_at, restarted=outcomes.restarted):
    done = (task._replace(state=TaskState.RUNNING) for task in run.tasks_in(TaskState.DONE))
    return restarted(run.with_tasks(*done), alive_at)


def newest_first(connection, run_id, pending=outbox.pending):
    return pending(connection, run_id)[::-1]


def always_new(connection, entry, record=inbox.record):
    return record(connection, entry) or True


async def do_nothing(*arguments):
    pass


@pytest.mark.parametrize(
    ("owner", "name", "broken", "breach"),
    [
        (Engine, "hear", do_nothing, "an acknowledged steer is lost"),
        (outcomes, "restarted", forgetful_restart, "a finished task was undone"),
        (Poster, "doubt", lambda *_: None, "a result is repeated or misplaced"),
        (outbox, "pending", newest_first, "a result is repeated or misplaced"),
        (steering, "hold", lambda run, why, *_: run._replace(hold=why), "a run went silent"),
        (Scheduler, "cancel", lambda *_: None, "a model call outlived a stop"),
    ],
)
def test_it_notices_a_broken_product(monkeypatch, owner, name, broken, breach):
    monkeypatch.setattr(owner, name, broken)
    assert any(world.breach == breach for world in simulate(range(300)))
