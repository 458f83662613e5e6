"""What `make run` does: serve Slack if its tokens are set, and otherwise try an objective."""

import os
import sys

from bot.cli import main
from bot.settings import LOCAL, Settings, SetupError

EXAMPLE = "Compare SQLite and PostgreSQL for a small internal web app, and recommend one"


def _needs_local_extra(settings: Settings, serves: bool) -> bool:
    if serves and not settings.has_server and settings.model != LOCAL:
        return False  # `serve` will say what is missing
    return settings.uses_local_model or settings.uses_local_embedder


if __name__ == "__main__":
    try:
        settings = Settings.load()
    except SetupError as error:
        sys.exit(f"taskthread: {error}")
    serves = bool(settings.bot_token or settings.app_token)
    if sys.argv[1:] == ["--install-target"]:
        print("install-local" if _needs_local_extra(settings, serves) else "install")
    elif serves:
        main(["serve"], "taskthread")
    else:
        objective = os.environ.get("OBJECTIVE", "").strip()
        if not objective and not sys.stdin.isatty():
            objective = EXAMPLE
            print(f"No OBJECTIVE was given, so here is an example: {EXAMPLE}", file=sys.stderr)
        main(["try", "--", objective] if objective else ["try"], "taskthread")
