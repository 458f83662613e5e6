"""The ways a model call fails, named for what the caller should do about it.

Each message is shown to people: it names the cause and holds no key and no prompt text.
"""


class ModelError(Exception):
    pass


class Unavailable(ModelError):
    """May pass: a 5xx, a lost connection, a stream that stalls or is cut."""


class RateLimited(Unavailable):
    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class NeedsOperator(ModelError):
    """No call will work until someone acts: no credit, a wrong key, a wrong model name."""


class Overflow(ModelError):
    """The prompt does not fit the model's window."""


class AllowanceTooLarge(ModelError):
    """The server will not grant this many output tokens, but might grant fewer."""


class CutOff(ModelError):
    """The reply reached its output allowance."""


class Declined(ModelError):
    """The model, a content filter or the server refuses this request, and would again."""
