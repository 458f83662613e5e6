"""BabyAGI's execution agent: a tool loop for one task."""

import json
from collections import Counter
from dataclasses import dataclass, replace

import structlog

from agents import prompts, transcript
from agents.context import Known
from agents.memory.entries import Recollection
from agents.memory.ranking import TOOLS
from agents.model import errors
from agents.model.budget import CapReached, Payer
from agents.model.caller import Caller
from agents.model.calls import Json, Message, Request, ToolCall
from agents.runs import tool_use
from agents.runs.journal import Journal, Superseded
from agents.runs.run import SteerState
from agents.runs.steps import Step, calls_in, outputs_in
from agents.tools.tool import Approval, OutcomeUnknown, Output, Scene, Tool, ToolError
from agents.tools.toolbox import Toolbox

log = structlog.get_logger()

MOST_STEPS = 25
MOST_REPEATS = 3
DENIED = "A person denied this call, and it was not made. Do not try another way. Say so."
INTERRUPTED = "it was interrupted"


@dataclass(frozen=True, slots=True)
class Finished:
    result: str
    tools: tuple[tuple[str, int], ...]  # each that was called, and how often


@dataclass(frozen=True, slots=True)
class NeedsApproval:
    tool: str
    arguments: str
    approval: Approval


class Execution:
    def __init__(self, caller: Caller, toolbox: Toolbox, journal: Journal, known: Known) -> None:
        self._caller = caller
        self._toolbox = toolbox
        self._journal = journal
        self._known = known
        self._payer = Payer(journal.run.id, f"task {journal.key}")
        # A task that comes back, as from an approval, may have missed any of them.
        self._steers_at_start = 0 if journal.transcript else len(journal.run.steers)

    async def run(self) -> Finished | NeedsApproval:
        journal = self._journal
        self._files = await self._toolbox.workspaces.listing(journal.run.id)
        while True:
            calls = calls_in(journal.transcript)
            tools = self._toolbox.offered(journal.run, self._saved(calls))
            if pending := calls[len(outputs_in(journal.transcript)) :]:
                if request := await self._call(tools.get(pending[0].name), *pending[:2]):
                    return request
                self._known = await journal.known()
                continue
            must_finish = _must_finish(journal.transcript)
            reply = await self._think({} if must_finish else tools, must_finish)
            if reply.tool_calls and not must_finish:
                await journal.save(Step(reply), transcript.doing(reply.tool_calls[0]))
            elif reply.text.strip():
                used = Counter(
                    call.name for call in _made(journal.transcript) if call.name in tools
                )
                return Finished(reply.text.strip(), tuple(used.items()))
            else:
                raise errors.Declined("The model kept calling tools and never gave a result.")

    def _saved(self, calls: list[ToolCall]) -> list[Recollection]:
        """The most relevant saved tools, and any other that the model has called by name."""
        saved, called = self._known.tools, {call.name for call in calls}
        return [e for n, e in enumerate(saved) if n < TOOLS.most or e.title in called]

    async def _think(self, tools: dict[str, Tool], must_finish: bool) -> Message:
        run, steps = self._journal.run, self._journal.transcript
        task = run.task(self._journal.key)
        steered = any(
            s.state is not SteerState.IGNORED for s in run.steers[self._steers_at_start :]
        )
        nudge = prompts.render("nudge", steered=steered, must_finish=must_finish) if steps else ""
        system = prompts.system("worker", (t.spec for t in self._toolbox.offered(run).values()))
        facts = {"run": run, "task": task, "known": self._known, "files": self._files}

        def request(room: int) -> Request:
            brief = Message("user", prompts.render("task", room=room, **facts))
            messages = (system, brief, *transcript.fitted(steps, room))
            ending = (Message("user", nudge),) if nudge else ()
            return Request(messages + ending, tuple(tool.spec for tool in tools.values()))

        return await self._caller.ask(self._payer, request)

    async def _call(
        self, tool: Tool | None, call: ToolCall, following: ToolCall | None = None
    ) -> NeedsApproval | None:
        journal = self._journal
        task, unsure = journal.run.task(journal.key), False
        try:
            if task.attempted:  # the thread was told when the attempt was cut short
                raise ToolError(str(OutcomeUnknown(call.name, INTERRUPTED)))
            if task.verdict == "denied":
                raise ToolError(DENIED)
            if tool is None:
                raise ToolError(f"There is no tool {call.name[:80]} just now, so nothing was done.")
            arguments, scene = _arguments(call), await self._scene()
            if task.verdict != "approved" and (approval := tool.approval(arguments, scene)):
                return NeedsApproval(call.name, transcript.exactly(arguments), approval)
            if tool.at_most_once:
                await journal.commit(lambda run: tool_use.attempting(run, task.key, call.name))
            output = await _guarded(tool, arguments, scene)
        except ToolError as error:
            output, unsure = Output(f"Error: {error}", ok=False), isinstance(error, OutcomeUnknown)
        log.info("tool", tool=tool.spec.name if tool else "unknown", ok=output.ok)
        message = Message("tool", transcript.storable(output.text), call_id=call.id)
        step = Step(replace(message, images=output.images), output.ok, output.links)
        doing = transcript.doing(following) if following else ""
        await journal.save(step, doing, shared=output.shared, unsure=unsure, kept=output.kept)
        return None

    async def _scene(self) -> Scene:
        run = self._journal.run
        said = (run.objective, *(steer.text for steer in run.steers))

        async def ask(request: Request) -> Message:
            try:
                return await self._caller.ask(self._payer, lambda room: request)
            except (errors.Unavailable, errors.Declined, errors.CutOff) as error:
                raise ToolError(str(error)) from None

        links = await self._journal.links()
        return Scene(run.id, run.channel, said, links, frozenset(run.grants), ask, run.forgotten)


def _made(steps: list[Step]) -> list[ToolCall]:
    pairs = zip(calls_in(steps), outputs_in(steps), strict=True)
    return [call for call, output in pairs if output.ok or DENIED not in output.message.text]


def _must_finish(steps: list[Step]) -> bool:
    last = [(call.name, call.arguments) for call in calls_in(steps)[-MOST_REPEATS:]]
    repeating = len(last) == MOST_REPEATS and len(set(last)) == 1
    return repeating or sum(step.message.role == "assistant" for step in steps) >= MOST_STEPS


def _arguments(call: ToolCall) -> Json:
    try:
        arguments = json.loads(call.arguments)
    except (ValueError, RecursionError) as error:
        raise ToolError(f"The arguments are not valid JSON ({error}). Call it again.") from None
    if not isinstance(arguments, dict):
        raise ToolError("The arguments must be a JSON object. Call it again.")
    return arguments


async def _guarded(tool: Tool, arguments: Json, scene: Scene) -> Output:
    """A fault in a tool costs one call, and not the task's work so far."""
    try:
        return await tool.run(arguments, scene)
    except (ToolError, CapReached, errors.ModelError, Superseded):
        raise
    except Exception as error:
        log.exception("a tool crashed", tool=tool.spec.name)
        cause = f"it failed with {type(error).__name__}"
        if tool.at_most_once:
            raise OutcomeUnknown(tool.spec.name, cause) from None
        raise ToolError(f"The call did not finish: {cause}.") from None
