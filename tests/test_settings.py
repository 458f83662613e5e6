"""`.env` as people save it, and the one line that says what is wrong with a setting."""

import pytest

from bot.settings import Settings, SetupError

CLEAN = "SLACK_BOT_TOKEN=xoxb-1\nTASKTHREAD_MODEL=größe\nTASKTHREAD_MAX_USD=2.50\n"


@pytest.fixture
def load(tmp_path):
    def load(content, **environment):
        file = tmp_path / ".env"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return Settings.load(environment, file)

    return load


@pytest.mark.parametrize(
    "saved",
    [
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-le")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", "  \n\n", " # why\n", "\u00a0\n")),
        *(CLEAN.replace("=", f"={a}").replace("\n", f"{b}\n") for a, b in ('""', "''", "“”")),
        CLEAN.replace("=", " = "),
        CLEAN.replace("SLACK", "export SLACK"),
        CLEAN.replace("TASKTHREAD_MAX_USD=", "taskthread_max_usd=$"),
        f"# Settings\n{CLEAN}OPENAI_API_KEY=\nEDITOR=vi",
    ],
)
def test_a_file_gives_the_same_settings_however_it_was_saved(load, saved):
    settings = load(saved)
    assert (settings.bot_token, settings.model, settings.max_usd) == ("xoxb-1", "größe", 2.5)
    assert settings == load(CLEAN)


def test_the_environment_overrides_the_file_unless_it_is_empty(load):
    settings = load(CLEAN, TASKTHREAD_MODEL='"other"', SLACK_BOT_TOKEN=" ")
    assert (settings.model, settings.bot_token) == ("other", "xoxb-1")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("SLACK_BOT_TOKEN=xapp-secret", "SLACK_BOT_TOKEN must be a key that starts with xoxb-"),
        ("OPENAI_API_KEY=sk-secret…", "OPENAI_API_KEY must be a key"),
        ("OPENAI_BASE_URL=localhost:11434/secret", "OPENAI_BASE_URL must be a URL"),
        ("OPENAI_BASE_URL=http://localhost:port/v1", "OPENAI_BASE_URL must be a URL"),
        ("TASKTHREAD_MAX_USD=2,50", "TASKTHREAD_MAX_USD must be an amount"),
        ("TASKTHREAD_MAX_USD=nan", "TASKTHREAD_MAX_USD must be an amount"),
        ("TASKTHREAD_MAX_TASKS=0", "TASKTHREAD_MAX_TASKS must be a whole number"),
        ("TASKTHREAD_MAX_TASK=5", "Did you mean TASKTHREAD_MAX_TASKS?"),
        ("TASKTHREAD_DATA_DIR=~no-such-user/data", "TASKTHREAD_DATA_DIR must be a path"),
        ("\nOPENAI_API_KEY: secret", "Line 5 of"),
        ('OPENAI_API_KEY="secret', "Line 4 of"),
    ],
)
def test_a_wrong_setting_gets_one_line_that_does_not_repeat_its_value(load, line, message):
    with pytest.raises(SetupError) as raised:
        load(CLEAN + line)
    said = str(raised.value)
    assert message in said and "\n" not in said and "secret" not in said
