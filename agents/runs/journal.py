"""A task job's hold on its rows: what it has saved, and how it saves more."""

import time
from dataclasses import replace

from sqlalchemy import Connection

from agents import context
from agents.memory import keeping
from agents.memory.entries import Draft
from agents.runs import steps, store, tool_use
from agents.runs.advance import Job
from agents.runs.engine import Engine, Transition
from agents.runs.run import Run
from agents.runs.steps import Step
from agents.tools.tool import SharedFile


class Superseded(Exception):
    """The task was stopped, dropped or taken over, so this job may do no more."""


class Journal:
    def __init__(self, engine: Engine, job: Job, run: Run, transcript: list[Step]) -> None:
        self.run = run  # as of the last save, and so with the steers up to then
        self.key = job.key
        self.transcript = transcript
        self._engine = engine
        self._job = job

    async def save(
        self,
        step: Step,
        doing: str,
        *,
        shared: tuple[SharedFile, ...] = (),
        unsure: bool = False,
        kept: Draft | None = None,
    ) -> None:
        number = len(self.transcript)

        def write(connection: Connection) -> None:
            steps.add(connection, self._job.run_id, self.key, number, step, time.time())
            if kept:
                run = store.load(connection, self._job.run_id)
                keeping.keep(connection, run, replace(kept, source=self.key), time.time())

        def stepped(run: Run) -> Run:
            return tool_use.stepped(run, self.key, doing, shared, unsure=unsure)

        self._keep(await self._engine.report(self._job, stepped, also=write))
        self.transcript.append(step)
        if kept:
            self.run = self.run._replace(equipped=True)

    async def commit(self, transition: Transition) -> None:
        self._keep(await self._engine.report(self._job, transition))

    async def known(self) -> context.Known:
        """As of now: tools are saved, and entries forgotten, while a task runs."""
        run, job = self.run, self._job
        if not (run.equipped or run.task(self.key).recalled):
            return context.Known()
        return await self._engine.database.run(lambda c: context.known_to(c, run, job))

    async def links(self) -> frozenset[str]:
        return await self._engine.database.run(lambda c: steps.links(c, self._job.run_id))

    def _keep(self, run: Run | None) -> None:
        if run is None:
            raise Superseded
        self.run = run
