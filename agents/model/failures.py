"""What a server's error means. Servers agree on neither status nor code, so its words count too.

Those words can echo the key or the prompt, so they are matched here and never passed on.
"""

import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

import aiohttp
import httpx2
from openai import APIConnectionError, APIError, APIStatusError, APITimeoutError

from agents.model.calls import Json
from agents.model.errors import (
    AllowanceTooLarge,
    Declined,
    ModelError,
    NeedsOperator,
    Overflow,
    RateLimited,
    Unavailable,
)

# The SDK lets some errors of its transport through, and the last four are a malformed reply's.
WIRE_ERRORS = (
    *(APIError, httpx2.HTTPError, aiohttp.ClientError, OSError),
    *(ValueError, TypeError, LookupError, AttributeError),
)

_NO_CREDIT = r"insufficient_(quota|credits)|billing_(hard_limit|not_active)|credit balance"
_NO_MODEL = r"model_not_found|(invalid|unknown|not a valid) model|model\b.*(not found|not exist)"
_NO_FEATURE = r"not support (tool|function)|support tool use|enable-auto-tool-choice|--jinja"
_FILTERED = r"content_(filter|policy)|invalid_prompt|_policy\b|moderation|flagged"
_OVERFLOW = (
    r"context[ _](length|size|window)|maximum (model|prompt) length|request too large"
    r"|(prompt|input) is too (long|large)|string_above_max_length|input token count"
    r"|too large to process"
)
_ALLOWANCE = r"max_(completion_|output_|new_)?tokens"
_TOO_LARGE = r"too large|greater than|less than|at most|exceed|above|range|<=| > "
_OPTIONAL = {
    "max_tokens": r"unsupported.*max_completion_tokens|use .?max_completion_tokens",
    "stream_options": r"stream_options",
    "include": r"encrypted content is not supported",
    "web_search": r"web_search",
    "images": r"image|vision|multi-?modal",
}


class Unsupported(Declined):
    """The server rejects a part of the request that a call can do without."""

    def __init__(self, feature: str) -> None:
        super().__init__(f"The model server rejected the request's {feature}.")
        self.feature = feature


def never_started(error: Exception) -> bool:
    """Whether the request was turned away or never arrived, and so cost nothing."""
    cause: BaseException | None = error
    while cause:
        if isinstance(
            cause, APIStatusError | aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError
        ):
            return True
        cause = cause.__cause__
    return False


def classify(error: Exception) -> ModelError:
    if isinstance(error, APIStatusError):
        return explain(error.body, error.status_code, _retry_after(error.response.headers))
    if never_started(error):
        return Unavailable("Cannot reach the model server. Check the network and OPENAI_BASE_URL.")
    if isinstance(error, APITimeoutError | httpx2.ReadTimeout | TimeoutError):
        return Unavailable("The model server stopped responding.")
    if isinstance(error, APIConnectionError | httpx2.HTTPError | aiohttp.ClientError | OSError):
        return Unavailable("The connection to the model server was lost.")
    if isinstance(error, APIError):
        return explain(error.body)
    return Unavailable("The model server's reply was malformed. Check OPENAI_BASE_URL.")


def explain(body: object, status: int = 0, retry_after: float | None = None) -> ModelError:
    """`status` is 0 for an error inside a stream, where some servers give it as the code."""
    fields: Json = body if isinstance(body, dict) else {"message": body}
    if not status and isinstance(fields.get("code"), int):
        status = fields["code"]
    parts = [fields.get(key) for key in ("code", "type", "param", "message", "detail")]
    if isinstance(fields.get("metadata"), dict):
        parts.append(fields["metadata"].get("raw"))  # OpenRouter wraps its provider's error
    words = " ".join(str(part)[:600] for part in parts if part).lower()

    def says(pattern: str) -> bool:
        return re.search(pattern, words) is not None

    if status == 402 or says(_NO_CREDIT):
        return NeedsOperator(
            "The model's account has no credit left. Add some on its billing page."
        )
    if status == 401 or says(r"invalid_api_key|api key not valid"):
        return NeedsOperator("The model server rejected the API key. Check OPENAI_API_KEY.")
    # "Request too large" is a 429 for one request above the limit for a minute: it never passes.
    if (status == 429 or says("rate_limit")) and not says("request too large"):
        return RateLimited("The model server is limiting the rate of requests.", retry_after)
    if says(_ALLOWANCE) and says(_TOO_LARGE) and not says(_OVERFLOW):
        return AllowanceTooLarge("The model cannot write a reply as long as was allowed.")
    if status == 413 or says(_OVERFLOW):
        if _allowance_crowds_window(words):
            return AllowanceTooLarge("The model's window has no room for so long a reply.")
        return Overflow("The prompt is too long for the model's context window.")
    if status < 500 and says(_FILTERED):
        return Declined("The provider's content filter blocked this request.")
    if says(_NO_FEATURE):
        return NeedsOperator(
            "The model cannot call tools on this server. Turn on the server's tool calling, or set "
            "TASKTHREAD_MODEL to a model that has it."
        )
    # Ollama and llama.cpp answer an image for a text model with a 500.
    for feature, pattern in _OPTIONAL.items():
        if says(pattern) and status <= 500 and not says(_NO_MODEL):
            return Unsupported(feature)
    if status in (404, 405) or (status < 500 and says(_NO_MODEL)):
        return NeedsOperator(
            "The server has no such model for this key. Check TASKTHREAD_MODEL, and "
            "OPENAI_BASE_URL if it is set (it usually ends in /v1)."
        )
    if status == 403:
        return NeedsOperator(
            "The model server denied access. Check that OPENAI_API_KEY may use TASKTHREAD_MODEL."
        )
    names = [str(part) for part in (status, *parts[:3]) if part]
    label = ", ".join(dict.fromkeys(n for n in names if re.fullmatch(r"\d{3}|[a-z_.]{1,40}", n)))
    detail = f" ({label})" if label else ""
    if status >= 500 or status in (408, 409, 499) or not (status or says("invalid_request")):
        return Unavailable(f"The model server failed{detail}.")
    return Declined(f"The model server rejected the request{detail}.")


def _allowance_crowds_window(words: str) -> bool:
    """vLLM and OpenRouter count the allowance against the window. Past a quarter, it gives way."""
    window = re.search(r"context length (?:is|of) (?:only )?(\d+)", words)
    asked = re.search(r"(\d+) (?:in the (?:completion|output)|output tokens)|large: (\d+)", words)
    return bool(window and asked and 4 * int(asked[1] or asked[2]) > int(window[1]))


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if math.isfinite(seconds := float(headers[name]) * unit):
                return max(seconds, 0)
    with suppress(KeyError, ValueError):
        return max(parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(), 0)
    return None
