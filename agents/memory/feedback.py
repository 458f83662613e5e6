"""People's 👍 and 👎, and skills' records. Both change how an entry ranks, and can hide it."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from typing import NamedTuple

from sqlalchemy import Connection, insert, select, update

from agents.memory.entries import Kind
from agents.memory.tables import votes
from agents.runs import inbox, notices
from agents.runs.tables import memories, messages, runs

_c = memories.c


@dataclass(frozen=True, slots=True)
class Vote:
    channel: str
    message: str
    person: str
    up: bool
    variant: str  # one person can give the same vote in several forms, and take each back
    stands: bool
    at: float


class _Cast(NamedTuple):
    about: str
    person: str
    up: bool
    at: float


class _Judged(NamedTuple):
    id: int
    kind: str
    sources: frozenset[str]  # the posts that it is, or was learned from
    results: Sequence[str]  # for an answer, those that it was built on
    steered_at: float  # and when people last asked for something before it


def cast(connection: Connection, vote: Vote) -> bool:
    """False if the message is not known. Of two events for one vote, the later holds."""
    if not (post := inbox.find(connection, vote.channel, vote.message)):
        return False
    if not (post.run_id and post.about):
        return True
    row = asdict(vote)
    this = [column == row[column.name] for column in votes.primary_key]
    at = connection.scalar(select(votes.c.at).where(*this))
    if at is None:
        connection.execute(insert(votes), row)
    elif at < vote.at:
        connection.execute(update(votes).where(*this), row)
    connection.execute(update(runs).where(runs.c.id == post.run_id).values(judged=True))
    judge(connection, post.run_id)
    return True


def judge(connection: Connection, run_id: int) -> None:
    """Bring the run's entries in line with the votes that stand."""
    on_post = (votes.c.channel == messages.c.channel) & (votes.c.message == messages.c.id)
    query = select(messages.c.about, *votes.c["person", "up", "at"]).join(votes, on_post)
    rows = connection.execute(query.where(messages.c.run_id == run_id, votes.c.stands))
    standing = [_Cast(*row) for row in rows]
    answers = connection.execute(select(runs.c.answers).where(runs.c.id == run_id)).scalar_one()
    for entry in _of_run(connection, run_id):
        likes, hidden = _verdict(entry, standing, notices.answer_name(answers))
        verdict = update(memories).values(likes=likes, hidden=hidden)
        connection.execute(verdict.where(_c.id == entry.id))


def drawn_from(connection: Connection, run_id: int, about: str) -> list[int]:
    """The entries that hold what this post said. An answer is drawn from every result."""
    return [
        entry.id
        for entry in _of_run(connection, run_id)
        if about in entry.sources or (entry.kind == Kind.ANSWER and not notices.is_answer(about))
    ]


def strike(connection: Connection, ids: Collection[int], strikes: int) -> None:
    """Mark the skills among these for a failure (1), or take a mark off for a success (-1)."""
    if ids:
        skills = _c.id.in_(ids), _c.kind == Kind.SKILL, _c.strikes + strikes >= 0
        connection.execute(update(memories).where(*skills).values(strikes=_c.strikes + strikes))


def _verdict(entry: _Judged, standing: Sequence[_Cast], answer: str) -> tuple[int, bool]:
    """An answer and its results say the same things, so a 👎 on one reaches the other.

    It spares what has a 👍 of its own, and an answer that people asked for after the 👎.
    """
    likes = len({vote.person for vote in standing if vote.up and vote.about in entry.sources})
    against = [vote for vote in standing if not vote.up]
    if entry.kind == Kind.ANSWER:
        doubted = any(v.about in entry.results and v.at > entry.steered_at for v in against)
    else:
        doubted = any(vote.about == answer for vote in against)
    return likes, any(v.about in entry.sources for v in against) or (doubted and not likes)


def _of_run(connection: Connection, run_id: int) -> list[_Judged]:
    query = select(*_c["id", "kind", "source", "detail"]).where(_c.run_id == run_id)
    return [
        _Judged(
            id,
            kind,
            frozenset({source, more.get("answer", source)}),
            more.get("results", ()),
            more.get("steered_at", 0),
        )
        for id, kind, source, more in connection.execute(query)
    ]
