"""The two Slack tokens."""

import aiohttp
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from bot.operations import manifest
from bot.operations.checks.finding import Check, Finding
from bot.settings import Settings, SetupError
from handlers.slack import Slack, SlackRefused, SlackUnsure

BOT_TOKEN_PLACE = "Install App → Install to Workspace, then copy the Bot User OAuth Token"
APP_TOKEN_PLACE = (
    "Basic Information → App-Level Tokens → Generate, with the scope connections:write"
)
_REACH = "Check the network, and SLACK_API_URL if it is set."


def bot_token(settings: Settings) -> Check:
    async def work() -> Finding:
        auth = await _call(
            settings.slack_url, "auth.test", settings.bot_token, "SLACK_BOT_TOKEN", BOT_TOKEN_PLACE
        )
        who = f"@{auth['user']} in {auth['team']}"
        granted = {name.lower(): value for name, value in auth.headers.items()}.get(
            "x-oauth-scopes"
        )
        if granted is None:
            return Finding("note", f"{who}. Slack did not list its scopes, so they are unchecked.")
        if missing := manifest.scopes() - {scope.strip() for scope in granted.split(",")}:
            raise SetupError(
                f"SLACK_BOT_TOKEN lacks {', '.join(sorted(missing))}. On the app's page, add each "
                "under OAuth & Permissions → Bot Token Scopes, then reinstall the app."
            )
        return Finding("ok", f"{who}, with every scope")

    return Check("Slack bot token", work(), _REACH)


def app_token(settings: Settings) -> Check:
    async def work() -> Finding:
        if settings.signing_secret and not settings.app_token:
            return Finding("note", "Not needed in HTTP mode. Only Slack can check the secret.")
        # The address stays unused: a second socket would take events away from `serve`.
        token, method = settings.app_token, "apps.connections.open"
        await _call(settings.slack_url, method, token, "SLACK_APP_TOKEN", APP_TOKEN_PLACE)
        return Finding("ok", "May open Socket Mode connections")

    return Check("Slack app token", work(), _REACH)


async def _call(
    url: str, method: str, token: str | None, setting: str, place: str
) -> AsyncSlackResponse:
    if not token:
        raise SetupError(f"{setting} is not set. Run `taskthread setup`.")
    async with aiohttp.ClientSession() as session:
        try:
            return await Slack(session, token, url.rstrip("/") + "/").insist(method)
        except SlackRefused as refusal:
            raise SetupError(
                f"Slack refuses {setting} ({refusal.code}). On the app's page: {place}."
            ) from None
        except SlackUnsure:
            raise SetupError(f"Cannot reach Slack. {_REACH}") from None
