"""The `skills` call, without the model: its retelling of a script is worth less than the script."""

import re
from textwrap import shorten

from agents.model.calls import Json, Request
from agents.model.local.brief import Brief
from agents.model.local.planning import title_of

_SCRIPT = re.compile(r'<call number="(\d+)" succeeded="true">\npython - <<.*\nimport pandas')


def draw(request: Request, brief: Brief) -> Json:
    """The last script that worked on a table, unless a steer changed what it was for."""
    calls = request.messages[-1].text.partition(f"\nTask: {title_of(brief.objective)}\n")[2]
    if not (numbers := _SCRIPT.findall(calls.partition("\nTask: ")[0])):
        return {"skills": []}
    how = "Run the same script on the new file."
    name = shorten(brief.objective, 100)
    return {
        "skills": [
            {"name": name, "when": brief.objective, "how": how, "command": f"#{numbers[-1]}"}
        ]
    }
