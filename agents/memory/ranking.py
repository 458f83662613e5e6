"""From an index's hits to the entries that a prompt gets. SQL has the last word on each."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from agents.memory import entries, rows
from agents.memory.entries import FINDINGS, VERSIONED, Kind, Recollection
from agents.memory.index import Hit

MOST_PARTS = 6  # smaller skills that come along with those recalled


@dataclass(frozen=True, slots=True)
class Shelf:
    """Kinds that are searched together. Apart, many results cannot crowd out a skill."""

    kinds: tuple[Kind, ...]
    most: int
    related_only: bool = True


FOUND = Shelf(FINDINGS, 4)
SKILLS = Shelf((Kind.SKILL,), 3)
TOOLS = Shelf((Kind.TOOL,), 16, related_only=False)


def choose(
    connection: Connection, label: str, channel: str, shelf: Shelf, found: Sequence[Sequence[Hit]]
) -> list[list[int]]:
    """For each query's hits, the best entries' ids."""
    real = rows.current(connection, label, channel, {h.key.id for hits in found for h in hits})
    merit = {key.id: entries.merit(row.likes, row.strikes) for key, row in real.items()}
    stands_for = {key.id: key.id for key in real}
    newest: dict[int, Recollection] = {}
    for kind in set(shelf.kinds) & set(VERSIONED):
        titles = {key.id: row.title for key, row in real.items() if key.kind == kind}
        named = entries.named(connection, channel, kind, set(titles.values()))
        stands_for |= {id: named[title].id for id, title in titles.items()}
        newest |= {entry.id: entry for entry in named.values()}
    merit |= {id: entries.merit(entry.likes, entry.strikes) for id, entry in newest.items()}
    faded = {id for id, entry in newest.items() if entry.faded}
    chosen = []
    for hits in found:
        scores = [(stands_for[hit.key.id], hit.score) for hit in hits if hit.key in real]
        scores.sort(key=lambda pair: -(pair[1] + merit[pair[0]]))
        best = list(dict.fromkeys(id for id, _ in scores if id not in faded))[: shelf.most]
        if shelf == SKILLS:
            best += _parts(connection, channel, [newest[id] for id in best])
        chosen.append(best)
    return chosen


def _parts(connection: Connection, channel: str, skills: Collection[Recollection]) -> list[int]:
    """What these skills build on, the nearest first."""
    seen = {skill.title for skill in skills}
    parts: list[int] = []
    while len(parts) < MOST_PARTS and (
        names := {name for skill in skills for name in skill.detail["builds_on"]} - seen
    ):
        seen |= names
        skills = [
            s for s in entries.named(connection, channel, Kind.SKILL, names).values() if not s.faded
        ]
        parts += [skill.id for skill in skills]
    return parts[:MOST_PARTS]
