"""The design's stated cases, on the pure transitions."""

import pytest

from agents.plan import PlanUpdate, TaskState
from agents.runs import outcomes, steering, tool_use
from agents.runs.advance import advance, jobs
from agents.runs.notices import Hold
from agents.runs.run import Limits, Run, State
from agents.runs.steering import Command, Said
from agents.tools.tool import Approval


class Play:
    """A run, driven as the engine drives it. Recall finds nothing, at once."""

    def __init__(self, addressed=True, **limits):
        self.limits, self.told, self.now = Limits(**limits), [], 10
        self.run = Run(1, "C", "1", "1", "U", "Compare them", 1, addressed)
        self.commit(self.run)

    def commit(self, run):
        review = self.run.review
        run = advance(run, self.limits, self.now)
        if any(job.kind == "recall" for job in jobs(run)):
            nothing = dict.fromkeys([outcomes.PLANNER, *(task.key for task in run.tasks)], ())
            run = advance(outcomes.recalled(run, nothing), self.limits, self.now)
        self.told += run.notices
        self.run = run._replace(notices=())
        if run.review != review:
            self.seen = self.run

    def plans(self, *keys, **update):
        assert self.run.review, "no review is under way"
        update.setdefault("add", [{"key": key, "title": key} for key in keys])
        self.commit(outcomes.reviewed(self.run, self.seen, PlanUpdate(**update)))

    def finishes(self, key):
        self.commit(outcomes.finished(self.run, key, f"result of {key}"))

    def hears(self, text, at=None):
        self.now += 1
        said = Said("C", "1", str(self.now), "U", text, at or self.now)
        self.commit(steering.hear(self.run, said, self.limits))

    @property
    def running(self):
        return [task.key for task in self.run.tasks_in(TaskState.RUNNING)]

    @property
    def kinds(self):
        return [type(notice).__name__ for notice in self.told]


@pytest.fixture
def play():
    play = Play()
    play.plans("a", "b")
    return play


def test_a_post_is_dismissed_only_if_it_was_not_addressed():
    for addressed, state in ((False, State.DISMISSED), (True, State.WORKING)):
        play = Play(addressed)
        play.plans(ignore=True)
        assert play.run.state is state


def test_a_review_holds_no_ready_task_back_and_the_last_result_replaces_it():
    play = Play()
    play.plans(add=[{"key": "a", "title": "a"}, {"key": "b", "title": "b", "needs": ["a"]}])
    play.finishes("a")
    stale = play.run.review
    assert stale and play.running == ["b"]
    play.finishes("b")
    assert play.run.review > stale


def test_an_answer_commits_only_if_current_and_cancels_the_rest():
    play = Play()
    play.plans("a", "b", "c")
    play.finishes("a")
    play.finishes("b")
    play.plans(answer="stale")
    assert play.run.state is State.WORKING
    play.plans(answer="current")
    assert (play.run.answer, play.run.task("c").state) == ("current", TaskState.DROPPED)
    assert not jobs(play.run)


def test_a_steer_whose_answer_went_stale_is_heard_again(play):
    play.hears("just give me what you have")
    play.finishes("a")
    play.plans(answer="stale")
    assert play.kinds == ["Result"] and play.seen.unheard


def test_with_nothing_left_the_planner_is_asked_once_more():
    play = Play()
    play.plans()
    assert play.seen.must_answer
    play.plans("too late")
    assert play.kinds == ["NoAnswer"] and not jobs(play.run)
    play.hears("please try again")
    play.plans(resume=True)
    assert play.run.active and play.run.review


def test_a_task_whose_need_failed_waits_for_the_next_review():
    play = Play()
    play.plans(add=[{"key": "a", "title": "a"}, {"key": "b", "title": "b", "needs": ["a"]}])
    play.commit(outcomes.failed(play.run, "a", "It broke."))
    assert play.kinds == ["TaskFailed"] and not play.running
    play.plans()
    assert play.running == ["b"]


def test_a_question_starts_nothing_until_someone_replies():
    play = Play()
    play.plans("a", question="Which?")
    assert not jobs(play.run)
    play.hears("the first")
    play.plans(note="Thanks.")
    assert play.running == ["a"]


def test_at_the_task_cap_only_a_person_grants_more():
    play = Play(max_tasks=1)
    play.plans("a", "b", "c")
    play.finishes("a")
    play.plans()
    play.hears("keep at it")
    play.plans(resume=True)
    assert play.run.hold is Hold.TASK_CAP and not jobs(play.run)
    play.hears("Continue!")
    assert play.running == ["b"]
    play.hears("wrap up")
    assert play.seen.must_answer and not play.running


def test_an_approved_task_goes_on_at_the_task_cap():
    play = Play(max_tasks=1)
    play.plans("a", "b")
    play.commit(tool_use.asked(play.run, "a", "send", "{}", Approval("It acts.")))
    play.commit(tool_use.decided(play.run, play.run.task("a").epoch, "approved"))
    assert play.running == ["a"]


def test_pause_lets_running_tasks_finish_and_starts_no_more():
    play = Play(parallel_tasks=1)
    play.plans("a", "b")
    play.hears("PAUSE.")
    assert play.running == ["a"]
    play.finishes("a")
    assert not jobs(play.run)
    play.hears("resume")
    assert play.running == ["b"]


def test_a_stopped_run_restarts_only_when_asked_to(play):
    play.hears("cancel")
    play.hears("add c")
    play.plans("c")
    assert play.run.state is State.STOPPED and not jobs(play.run)
    play.hears("go on then")
    play.plans(resume=True)
    assert play.running == ["a", "b", "c"]


def test_a_stop_that_comes_twice_acts_once(play):
    play.commit(steering.obey(play.run, Command.STOP, 5))
    play.hears("go on after all")
    play.commit(steering.obey(play.run, Command.STOP, 5))
    play.plans(resume=True)
    play.commit(steering.obey(play.run, Command.STOP, 5))
    assert play.kinds.count("Stopped") == 1 and play.running == ["a", "b"]


def test_a_pause_outranks_the_steer_before_it(play):
    play.hears("keep going")
    play.hears("pause")
    play.plans(resume=True)
    assert play.run.state is State.PAUSED


@pytest.mark.parametrize("answered", [False, True])
def test_a_steer_that_its_stop_overtook_calls_no_model(play, answered):
    if answered:
        play.finishes("a")
        play.plans(answer="done")
    play.hears("stop", at=30)
    play.hears("add c", at=20)
    assert play.kinds.count("Stopped") == 1 and not jobs(play.run)


def test_after_the_end_thanks_change_nothing_and_a_request_reopens(play):
    play.finishes("a")
    play.plans(answer="done")
    play.hears("thanks")
    play.plans(ignore=True)
    assert play.kinds[-1] == "Acknowledged" and play.run.state is State.ANSWERED
    play.hears("and c?")
    play.plans("c")
    assert play.running == ["c"] and play.run.task("a").result


def test_a_request_whose_tasks_are_all_refused_still_gets_an_answer(play):
    play.finishes("a")
    play.plans(answer="done")
    play.hears("do a again")
    play.plans("a", note="I will.")
    assert play.run.review and play.seen.refused


def test_a_result_that_missed_a_steer_can_be_replaced_later(play):
    play.hears("use euros")
    play.plans(note="I will.")
    play.finishes("a")
    play.plans(add=[{"key": "a2", "title": "a", "replaces": "a"}])
    assert play.running == ["b", "a2"]
