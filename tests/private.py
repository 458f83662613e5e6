"""What a person does in private, and the reply that only they see."""

from tests.standins.slack_rules import check_message, shown
from tests.world import until


async def reply_to(world, act, *arguments, **options):
    before = len(world.slack.private)
    act(*arguments, **options)
    reply = (await until(lambda: world.slack.private[before:], "a private reply"))[0]
    check_message(reply, update=False)
    return reply


async def command(world, text, **who):
    return shown(await reply_to(world, world.slack.command, text, **who))


async def press(world, label, within, **who):
    return shown(await reply_to(world, world.slack.press, label, within, **who))


async def home_after(world, act, *arguments, user="U1"):
    world.slack.homes.pop(user, None)
    act(*arguments, user)
    return await until(lambda: world.slack.homes.get(user), "the home tab is published")


async def home(world, user="U1"):
    return await home_after(world, world.slack.open_home, user=user)
