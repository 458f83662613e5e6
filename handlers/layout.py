"""Blocks, and how runs and schedules look in a list."""

from collections.abc import Callable
from dataclasses import dataclass

from agents.model.budget import Caps
from agents.runs.run import Run
from agents.schedules.schedule import Schedule, Standing
from handlers.inert import short
from handlers.slack import Json
from handlers.team import Identity, channel_of

OBJECTIVE_LENGTH = 150
CHANGE_SCHEDULE = "schedule_pause", "schedule_resume", "schedule_delete"


@dataclass(frozen=True, slots=True)
class Figures:
    """The operator's caps, and the words in which a run's card reports against them."""

    caps: Caps
    amount: Callable[[int], str]
    headline: Callable[[Run], str]


def mrkdwn(text: str) -> Json:
    return {"type": "mrkdwn", "text": text, "verbatim": True}


def section(text: str) -> Json:
    return {"type": "section", "text": mrkdwn(text)}


def button(label: str, action: str, value: object = "") -> Json:
    text = {"type": "plain_text", "text": label}
    given = {"value": str(value)} if value else {}
    return {"type": "button", "action_id": action, "text": text, **given}


def actions(*buttons: Json) -> Json:
    return {"type": "actions", "elements": list(buttons)}


def place(key: str) -> str:
    channel = channel_of(key)
    return "your messages with me" if channel.startswith("D") else f"<#{channel}>"


def run_row(run: Run, remark: str, me: Identity, figures: Figures) -> Json:
    label = short(run.objective, OBJECTIVE_LENGTH).replace("|", "¦")
    link = f"<{me.link(run.channel, run.thread)}|{label}>"
    return section(f"{link}\n{figures.headline(run)} · {remark}")


def schedule_rows(schedule: Schedule, remark: str) -> list[Json]:
    pause, resume, delete = CHANGE_SCHEDULE
    if schedule.state == Standing.ACTIVE:
        standing = f"Next: {schedule.timing.local(schedule.next_at)}"
        switch = button("Pause", pause, schedule.id)
    else:
        standing = f"Paused: {schedule.cause}." if schedule.cause else "Paused"
        switch = button("Resume", resume, schedule.id)
    title = f"*{schedule.id}.* {short(schedule.objective, OBJECTIVE_LENGTH)}"
    sure = {
        "title": {"type": "plain_text", "text": f"Delete schedule {schedule.id}?"},
        "text": {"type": "plain_text", "text": "The threads that it opened will stay."},
        "confirm": {"type": "plain_text", "text": "Yes"},
        "deny": {"type": "plain_text", "text": "No"},
    }
    return [
        section(f"{title}\n{short(schedule.timing.describe(), 150)} · {remark}\n{standing}"),
        actions(switch, {**button("Delete", delete, schedule.id), "confirm": sure}),
    ]
