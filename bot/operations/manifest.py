"""The Slack app, as manifest.yml describes it."""

import json
from pathlib import Path
from typing import Any
from urllib.parse import quote

import yaml

_PACKAGE = Path(__file__).parent.parent


def app_link() -> str:
    """Opens Slack's form for a new app, filled in."""
    manifest = json.dumps(_load(), separators=(",", ":"))
    return f"https://api.slack.com/apps?new_app=1&manifest_json={quote(manifest, safe='')}"


def scopes() -> frozenset[str]:
    return frozenset(_load()["oauth_config"]["scopes"]["bot"])


def _load() -> Any:
    in_wheel, in_clone = _PACKAGE / "manifest.yml", _PACKAGE.parent / "manifest.yml"
    return yaml.safe_load((in_wheel if in_wheel.exists() else in_clone).read_bytes())
