"""What a word of `/taskthread`, or a button outside a run, is given and gives back."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from handlers.slack import Json


@dataclass(frozen=True, slots=True)
class Asked:
    """By a member, in a channel that the bot is in, unless its `Subcommand` says otherwise."""

    channel: str  # Slack's id
    user: str
    text: str  # what follows the word, as Slack sent it; or the button's value


# The reply, which only that person sees, as `text` and perhaps `blocks`. It may raise `Refused`.
Respond = Callable[[Asked], Awaitable[Json]]


@dataclass(frozen=True, slots=True)
class Subcommand:
    word: str
    usage: str  # for help, such as "remember TEXT"
    summary: str
    respond: Respond
    anyone: bool = False  # guests and outsiders too
    anywhere: bool = False  # also where the bot is not


@dataclass(frozen=True, slots=True)
class Press:
    """Its reply takes the place of the private message that held the button."""

    action_id: str
    respond: Respond
