"""The `read_channel` tool. It takes no channel: a run can read only its own."""

from pydantic import BaseModel, Field

from agents.tools.define import define
from agents.tools.pages import page_of
from agents.tools.tool import Output, Scene, Tool, ToolError
from handlers import text
from handlers.slack import Json, SlackRefused, SlackUnsure
from handlers.team import Team, channel_of

MOST_MESSAGES = 600
MOST_THREADS = 20
_DESCRIPTION = (
    "Read what members have posted lately in this Slack channel, oldest first, with their replies. "
    "Your own posts and answers are left out. Long history comes in pages."
)


class Reading(BaseModel):
    days: float = Field(7, gt=0, le=90)
    page: int = Field(1, ge=1)


def read_channel_tool(team: Team) -> Tool:
    async def run(reading: Reading, scene: Scene) -> Output:
        try:
            messages, gaps = await _messages(team, channel_of(scene.channel), reading.days)
            lines = await text.lines(team, messages)
        except (SlackRefused, SlackUnsure) as error:
            raise ToolError(f"Slack did not give the history ({error}).") from None
        whole = "\n\n".join([*gaps, *lines]) or "No member has posted in that time."
        return Output("".join(page_of(whole, reading.page)))

    return define("read_channel", _DESCRIPTION, Reading, run)


async def _messages(team: Team, channel: str, days: float) -> tuple[list[Json], list[str]]:
    """The messages, and a line for each thing that was left out."""
    oldest = f"{team.me.now() - days * 86_400:.6f}"
    threads: list[list[Json]] = []
    gaps, opened = {}, 0
    history = team.slack.listing(
        "conversations.history", "messages", channel=channel, oldest=oldest
    )
    async for message in history:
        if len(threads) == MOST_MESSAGES:
            gaps[f"[Only the newest {MOST_MESSAGES} posts are shown.]"] = True
            break
        threads.append([message])
        if message.get("reply_count") and message.get("reply_users") != [team.me.user]:
            if (opened := opened + 1) <= MOST_THREADS:
                threads[-1] = await team.slack.thread(channel, message["ts"])
            else:
                gaps[f"[Replies are shown only for the newest {MOST_THREADS} threads.]"] = True
    # A reply that was also sent to the channel comes twice.
    once = {message["ts"]: message for thread in reversed(threads) for message in thread}
    return list(once.values()), list(gaps)
