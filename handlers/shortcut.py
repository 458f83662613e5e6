"""The message shortcut "Run as objective". Whoever uses it owns the run."""

from sqlalchemy import Connection

from agents.runs import inbox
from agents.runs.engine import Engine
from agents.runs.run import Refused
from agents.runs.steering import Said
from handlers import text
from handlers.attachments import attachments_of
from handlers.commands.dispatch import NOT_HERE
from handlers.messages import FILES_ONLY, in_context
from handlers.reactions import Reactions
from handlers.slack import Json
from handlers.team import Team

CALLBACK = "run_as_objective"
NOT_BY_A_MEMBER = (
    "I only run messages that a full member of this workspace wrote. If you want this done, "
    "please post it in your own words."
)
EMPTY = "That message has no text or files that I can read."
HAS_RUN = "That message's thread has a run already. Reply there to steer it or to ask for more."


async def run_as_objective(team: Team, engine: Engine, reactions: Reactions, body: Json) -> Json:
    channel, user, message = body["channel"]["id"], body["user"]["id"], body["message"]
    await team.require_member(user)
    if not await team.has_bot(channel):
        raise Refused(NOT_HERE)
    if not (text.from_a_person(message) and await team.is_member(message["user"])):
        raise Refused(NOT_BY_A_MEMBER)
    files = attachments_of(message)
    words = await text.plain(team, message.get("text", "").lstrip().removeprefix("//"))
    if not (words or files):
        raise Refused(EMPTY)
    key, ts, at = team.me.key(channel), message["ts"], float(body["action_ts"])
    root = message.get("thread_ts") or ts
    said = Said(key, root, ts, user, words or FILES_ONLY, at, text.digest(message), files=files)
    thread = await team.slack.thread(channel, root)
    said, background = await in_context(team, said, [m for m in thread if m["ts"] != ts])

    def make_way(connection: Connection) -> None:
        """It may have been taken for no objective, or refused, when it was posted."""
        if inbox.make_way(connection, key, root, ts):
            for entry in reactions.standing(channel, thread, at):
                inbox.record(connection, entry)

    await engine.database.run(make_way)
    if await engine.start(said, background=background) is None:
        raise Refused(HAS_RUN)
    return {}
