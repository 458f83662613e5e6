"""BabyAGI's prioritization agent, as pure code: it cannot lose, repeat or deadlock a task."""

import itertools
import textwrap
import unicodedata
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from agents.plan import LOST, OPEN, NewTask, Plan, PlanUpdate, Task, TaskState, keys_in

TITLE_LENGTH = 200
_ARTICLES = {"a", "an", "the"}
_PUNCTUATION = ".,;:!?…。！？\"'“”‘’`()"


@dataclass(frozen=True, slots=True)
class Revision:
    plan: Plan
    refused: tuple[str, ...]  # what was not done as asked, in words for the planner


def ready(plan: Plan) -> list[Task]:
    """The waiting tasks that have all they need, most important first."""
    done = {task.key for task in plan if task.state is TaskState.DONE}
    waiting = (task for task in plan if task.state is TaskState.WAITING)
    able = (t for t in waiting if all(need in done or need in t.waived for need in t.needs))
    return sorted(able, key=lambda task: task.rank)


def revise(plan: Plan, update: PlanUpdate, *, steered: bool, lost: frozenset[str]) -> Revision:
    """Apply the planner's edits. `lost` holds the failed and dropped tasks that it has seen."""
    draft = _Draft(plan)
    for key in update.drop:
        draft.drop(key)
    added = [task for new in update.add if (task := draft.add(new, steered))]
    draft.link(added, lost)
    draft.break_cycles()
    draft.rank(update.order)
    return Revision(tuple(draft.tasks.values()), tuple(draft.refused))


def _gist(title: str) -> tuple[str, ...]:
    """What two wordings of one title share. Symbols count: C++ is not C#, nor 2+3 2*3."""
    words = [w.strip(_PUNCTUATION) for w in unicodedata.normalize("NFKC", title).casefold().split()]
    words = [word for word in words if word]
    return (*(word for word in words[:-1] if word not in _ARTICLES), *words[-1:])


class _Draft:
    def __init__(self, plan: Plan) -> None:
        self.tasks = {task.key: task for task in plan}
        self.refused: list[str] = []
        self.meant: dict[str, str] = {}  # a key as this update uses it -> the task's real key
        self.successors: dict[str, str] = {}
        self.gists: dict[str, tuple[str, ...]] = {}

    def drop(self, key: str) -> None:
        if (task := self.tasks.get(key)) and task.state in OPEN:
            self.tasks[key] = task._replace(state=TaskState.DROPPED)

    def add(self, new: NewTask, steered: bool) -> Task | None:
        whole = " ".join((new.title or new.detail).split())
        if not whole:
            self.refused.append(f"Task {new.key} was not added: it has no title.")
            return None
        title = whole if len(whole) <= TITLE_LENGTH else whole[: TITLE_LENGTH - 1] + "…"
        old = self._replaced_by(new, steered)
        if twin := self._twin(title, but=old):
            self.meant.setdefault(new.key, twin.key)
            self.refused.append(f'"{title}" was not added: it repeats {twin.key} ({twin.state}).')
            return None
        detail = new.detail if title == whole else f"{whole}\n{new.detail}"
        number = len(self.tasks) + 1
        task = Task(self._free_key(new.key), number, title, detail, new.needs, rank=number)
        self.tasks[task.key] = task
        self.meant.setdefault(new.key, task.key)
        if old:
            self.successors[old.key] = task.key
            self.drop(old.key)
            if old.state is TaskState.DONE:
                self.tasks[old.key] = old._replace(state=TaskState.REPLACED)
        return task

    def link(self, added: list[Task], lost: frozenset[str]) -> None:
        """Point each open task's needs at the tasks that now stand for them."""
        new = {task.key for task in added}
        all_lost = keys_in(tuple(self.tasks.values()), LOST)
        for task in list(self.tasks.values()):
            if task.state not in OPEN:
                continue
            meant = [self.meant.get(n, n) for n in task.needs] if task.key in new else task.needs
            needs = dict.fromkeys(self._latest(need) for need in meant)
            for need in [need for need in needs if need not in self.tasks]:
                self.refused.append(f"{task.key} goes on without {need}: there is no such task.")
            kept = tuple(n for n in needs if n != task.key and self._can_be_needed(n))
            waived = tuple(n for n in kept if n in (all_lost if task.key in new else lost))
            if task.state is TaskState.WAITING and (kept, waived) != (task.needs, task.waived):
                self.tasks[task.key] = task._replace(needs=kept, waived=waived)

    def break_cycles(self) -> None:
        while True:
            graph = {key: t.needs for key, t in self.tasks.items() if t.state is TaskState.WAITING}
            try:
                return TopologicalSorter(graph).prepare()
            except CycleError as error:
                # The cycle lists each need before the task that needs it. The oldest goes first.
                edges = itertools.pairwise(error.args[1])
                need, key = min(edges, key=lambda edge: self.tasks[edge[1]].number)
                task = self.tasks[key]
                self.tasks[key] = task._replace(needs=tuple(n for n in task.needs if n != need))
                self.refused.append(f"{key} goes on without {need}: they need each other.")

    def rank(self, order: tuple[str, ...]) -> None:
        if not order:
            return
        rest = sorted(self.tasks, key=lambda key: self.tasks[key].rank)
        keys = dict.fromkeys([*(self.meant.get(key, key) for key in order), *rest])
        open_tasks = (t for key in keys if (t := self.tasks.get(key)) and t.state in OPEN)
        for rank, task in enumerate(list(open_tasks)):
            self.tasks[task.key] = task._replace(rank=rank)

    def _replaced_by(self, new: NewTask, steered: bool) -> Task | None:
        if old := self.tasks.get(new.replaces or ""):
            return old if steered or old.state is not TaskState.DONE else None
        retried = self.tasks.get(new.key)
        return retried if retried and retried.state in LOST else None

    def _twin(self, title: str, but: Task | None) -> Task | None:
        gist = _gist(title)
        for task in self.tasks.values():
            if task is not but and (task.state in OPEN or task.state is TaskState.DONE):
                if task.key not in self.gists:
                    self.gists[task.key] = _gist(task.title)
                if self.gists[task.key] == gist:
                    return task
        return None

    def _free_key(self, wanted: str) -> str:
        base = textwrap.shorten(wanted, 60, placeholder="") or "task"
        candidates = itertools.chain([base], (f"{base}-{n}" for n in itertools.count(2)))
        return next(key for key in candidates if key not in self.tasks)

    def _latest(self, key: str) -> str:
        while key in self.successors:
            key = self.successors[key]
        return key

    def _can_be_needed(self, key: str) -> bool:
        return key in self.tasks and self.tasks[key].state is not TaskState.REPLACED
