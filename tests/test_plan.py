"""What holds of a plan whatever the planner writes, and whatever people do meanwhile."""

from graphlib import TopologicalSorter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.plan import LOST, NewTask, PlanUpdate, Task, TaskState
from agents.prioritization import ready, revise
from agents.runs import notices, outcomes, tool_use
from agents.runs.advance import jobs
from agents.runs.notices import Hold
from agents.runs.run import State
from agents.tools.tool import Approval
from tests.test_transitions import Play

KEYS = ("a", "b", "c", "d", "e", "a-2", "", "unknown")
TITLES = ("One", "one.", "The one", "", *(f"Task {number}" for number in range(12)))
SAID = ("do it otherwise", "and this", "stop", "pause", "resume", "resume", "wrap up")
MAX_TASKS, PARALLEL = 4, 2
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=300)
randoms = st.randoms(use_true_random=True)


def perverse_update(rng):
    """Unknown and reused keys, repeats, cycles, and fields that contradict each other."""

    def keys(most):
        return rng.choices(KEYS, k=rng.randint(0, most))

    def rarely(value, otherwise=None):
        return value if rng.random() < 0.1 else otherwise

    def task():
        replaces = rng.choice(KEYS) if rng.random() < 0.3 else None
        key, title = rng.choice(KEYS), rng.choice(TITLES)
        return {"key": key, "title": title, "needs": keys(2), "replaces": replaces}

    return {
        "add": [task() for _ in range(rng.choice((0, 1, 3, 5)))],
        "drop": keys(1),
        "order": keys(4),
        "ignore": rarely(True),
        "resume": rng.random() < 0.3,
        "question": rarely("Which?"),
        "answer": rarely("This."),
    }


class CheckedPlay(Play):
    def commit(self, run):
        before = self.run
        super().commit(run)
        run = self.run
        assert [t.key for t in run.tasks[: len(before.tasks)]] == [t.key for t in before.tasks]
        assert len({task.key for task in run.tasks}) == len(run.tasks)
        for old, new in zip(before.tasks, run.tasks, strict=False):
            if old.state in LOST or old.state is TaskState.REPLACED:
                assert new.state is old.state
            if old.state is TaskState.DONE:
                assert new.state is old.state or (run.steers and new.state is TaskState.REPLACED)
        TopologicalSorter({task.key: task.needs for task in run.open_tasks}).prepare()
        for job in set(jobs(run)) - set(jobs(before)):
            if job.kind == "task":
                assert run.active
                needs = {run.task(need).state for need in run.task(job.key).needs}
                assert needs <= {TaskState.DONE, *LOST}
        assert len(self.running) <= PARALLEL
        assert sum(task.epoch > 0 for task in run.tasks) <= MAX_TASKS * run.task_grants
        results = [notice.key for notice in self.told if isinstance(notice, notices.Result)]
        assert sorted(results) == sorted(t.key for t in run.tasks if t.result.startswith("result"))

    def complete_a_job(self, rng):
        job, luck = rng.choice(jobs(self.run)), rng.random()
        if luck < 0.03:
            self.commit(outcomes.held(self.run, job, rng.choice((Hold.FAULT, Hold.SPEND_CAP))))
        elif job.kind == "review":
            self.plans(**perverse_update(rng))
        elif luck < 0.1:
            self.commit(tool_use.asked(self.run, job.key, "send", "{}", Approval("It acts.")))
        elif luck < 0.3:
            self.commit(outcomes.failed(self.run, job.key, "It broke."))
        else:
            self.finishes(job.key)

    def interfere(self, rng):
        if asking := self.run.tasks_in(TaskState.ASKING):
            self.commit(tool_use.decided(self.run, asking[0].epoch, "approved"))
        elif rng.random() < 0.2:
            self.commit(outcomes.restarted(self.run, self.now))
            self.commit(outcomes.caught_up(self.run, late=rng.random() < 0.3))
        else:
            self.hears(rng.choice(SAID), at=self.now + rng.choice((1, 1, -2)))


def rests_with(run):
    """The notice that tells people why nothing happens, and what to do."""
    if run.hold:
        return "Held"
    if run.state is not State.WORKING:
        return {"answered": "Answer", "failed": "NoAnswer"}.get(run.state, run.state.title())
    return "Question" if run.question else run.tasks_in(TaskState.ASKING) and "Request"


@seeded
@given(randoms, st.integers(0, 60))
def test_every_run_comes_to_rest_and_says_why(rng, steps):
    play = CheckedPlay(max_tasks=MAX_TASKS, parallel_tasks=PARALLEL)
    for _ in range(steps):
        if jobs(play.run) and rng.random() < 0.75:
            play.complete_a_job(rng)
        else:
            play.interfere(rng)
    # Each task costs itself, a review of its result, and two more that add nothing.
    for _ in range(4 * MAX_TASKS * play.run.task_grants + 4):
        if jobs(play.run):
            play.complete_a_job(rng)
    assert not jobs(play.run)
    assert rests_with(play.run) in play.kinds


@seeded
@given(randoms)
def test_each_added_task_is_kept_or_its_refusal_is_told(rng):
    plan = ()
    for _ in range(4):
        update = PlanUpdate(**perverse_update(rng))
        revision = revise(plan, update, steered=False, lost=frozenset())
        refused = sum("was not added" in line for line in revision.refused)
        assert len(revision.plan) + refused == len(plan) + len(update.add)
        plan = revision.plan


def revised(plan, *add, steered=False, **update):
    return revise(plan, PlanUpdate(add=add, **update), steered=steered, lost=frozenset())


@pytest.mark.parametrize(
    ("first", "second", "repeats"),
    [
        ("Research Acme", "research  the ACME.", True),
        ("Research Acme", "Research Apex", False),
        ("Learn C++", "Learn C#", False),
        ("Compute 2+3", "Compute 2*3", False),
    ],
)
def test_what_counts_as_a_repeat(first, second, repeats):
    revision = revised((Task("a", 1, first, state=TaskState.DONE),), NewTask(title=second))
    assert (len(revision.plan), len(revision.refused)) == ((1, 1) if repeats else (2, 0))


@pytest.mark.parametrize("steered", [False, True])
def test_a_done_task_is_replaced_only_after_a_steer(steered):
    plan = (Task("a", 1, "Draft", state=TaskState.DONE), Task("b", 2, "Check", needs=("a",)))
    again = NewTask(key="c", title="Draft", replaces="a")
    assert ready(revised(plan, again, steered=steered).plan)[0].key == ("c" if steered else "b")


def test_unknown_needs_and_cycles_are_removed_and_reported():
    a = NewTask(key="a", title="One", needs=("b", "nothing"))
    revision = revised((), a, NewTask(key="b", title="Two", needs=("a",)))
    assert [task.needs for task in revision.plan] == [(), ("a",)]
    assert len(revision.refused) == 2


def test_a_partial_order_loses_no_task():
    tasks = (NewTask(key=key, title=f"Task {key}") for key in "xyz")
    plan = revised((), *tasks, order=("z", "nothing", "z")).plan
    assert [task.key for task in ready(plan)] == ["z", "x", "y"]
