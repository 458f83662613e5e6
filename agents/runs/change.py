"""The gist of a committed change to a run: small enough to send to every process."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from agents.runs.run import Run


@dataclass(frozen=True, slots=True)
class Change:
    run_id: int
    channel: str
    thread: str
    busy: bool
    unread: bool
    notices: Sequence[str]  # the kinds that it put in the outbox

    @classmethod
    def of(cls, run: Run) -> Self:
        kinds = list({type(notice).__name__ for notice in run.notices})
        return cls(run.id, run.channel, run.thread, run.busy_since is not None, run.unread, kinds)

    def tells(self, *kinds: type) -> bool:
        return any(kind.__name__ in self.notices for kind in kinds)

    def tells_only(self, kind: type) -> bool:
        return set(self.notices) == {kind.__name__}
