"""Adding entries to a channel's memory. Their vectors follow in the background."""

from sqlalchemy import Connection, bindparam, insert, select, text, update

from agents.memory import entries, feedback, forgetting
from agents.memory.entries import VERSIONED, Draft, Kind
from agents.runs.run import Refused, Run
from agents.runs.statement import Statement
from agents.runs.tables import memories, runs

VERSIONS = 3  # the older ones stand in if the newest is rejected
MOST_NOTES = 30
NOTE_LENGTH = 1_000

_c = memories.c
_insert = Statement(insert(memories))
_equip = (
    update(runs)
    .where(runs.c.channel == bindparam("in_channel"), text("NOT equipped"))
    .values(equipped=True)
)


def keep(connection: Connection, run: Run, draft: Draft, now: float) -> None:
    if run.forgotten:
        return
    _add(connection, run.channel, draft, now, run_id=run.id, steers=len(run.steers))
    if draft.kind in VERSIONED:
        same = (_c.channel == run.channel) & (_c.kind == draft.kind) & (_c.title == draft.title)
        versions = select(_c.id).where(same, ~_c.hidden).order_by(_c.id.desc())
        if old := connection.scalars(versions).all()[VERSIONS:]:
            forgetting.erase(connection, run.channel, _c.id.in_(old))
    if run.judged:
        feedback.judge(connection, run.id)


def check_note(connection: Connection, channel: str, text: str) -> None:
    if len(text) > NOTE_LENGTH:
        raise Refused(
            f"That note has {len(text):,} characters, and my limit is {NOTE_LENGTH:,}. "
            "Please shorten it."
        )
    notes = entries.latest(connection, channel, [Kind.NOTE])
    if any(note.text == text for note in notes):
        raise Refused("This channel has that note already.")
    if len(notes) >= MOST_NOTES:
        raise Refused(f"This channel has {MOST_NOTES} notes, which is my limit. Forget one first.")


def add_note(connection: Connection, channel: str, note: Draft, now: float) -> None:
    check_note(connection, channel, note.text)
    _add(connection, channel, note, now)


def _add(connection: Connection, channel: str, draft: Draft, now: float, **origin: int) -> None:
    row: dict[str, object] = {name: getattr(draft, name) for name in Draft.__match_args__}
    _insert.run(connection, {**row, "channel": channel, "created_at": now, **origin})
    if draft.kind not in entries.FINDINGS:
        connection.execute(_equip, {"in_channel": channel})
