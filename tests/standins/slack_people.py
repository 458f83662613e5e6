"""What people do where only they can see it: private replies, the home tab and shortcuts."""

from tests.standins.slack_methods import Methods
from tests.standins.slack_rules import Json, nodes
from tests.standins.slack_socket import APP
from tests.standins.slack_workspace import TEAM


class People(Methods):
    def open_home(self, user: str = "U1") -> None:
        self.event({"type": "app_home_opened", "user": user, "channel": "D1", "tab": "home"})

    def leave(self, channel: str, user: str) -> None:
        self.absent.add((channel, user))
        self.event({"type": "member_left_channel", "user": user, "channel": channel})

    def press(self, label: str, within: Json, user: str = "U1", channel: str = "C1") -> None:
        """The first such button of a private reply or a home tab. Neither names a message."""
        buttons = (node for node in nodes(within["blocks"]) if node.get("type") == "button")
        button = next(button for button in buttons if button["text"]["text"] == label)
        actions = [{**button, "block_id": "b", "action_ts": self._ts()}]
        if within.get("type") == "home":
            place = {"container": {"type": "view", "view_id": "V1"}, "view": within}
        else:
            place = {"container": {"type": "message", "is_ephemeral": True}, **self._in(channel)}
        self._interact("block_actions", user, actions=actions, **place)

    def shortcut(self, channel: str, ts: str, user: str = "U1") -> None:
        assert self.manifest
        self._interact(
            "message_action",
            user,
            callback_id=self.manifest["features"]["shortcuts"][0]["callback_id"],
            action_ts=self._ts(),
            message=self.channels[channel][ts],
            **self._in(channel),
        )

    def _in(self, channel: str) -> Json:
        return {"channel": {"id": channel}, "response_url": f"{self.url}/respond"}

    def _interact(self, kind: str, user: str, **fields: object) -> None:
        who = {"team": {"id": TEAM}, "user": {"id": user, "team_id": self._team_of(user)}}
        self._send("interactive", {"type": kind, "api_app_id": APP, **who, **fields})
