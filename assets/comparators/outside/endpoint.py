"""One question to an OpenAI-compatible chat endpoint.

`http.client` knows neither proxies nor redirects, so a prompt goes to the study's address and nowhere else.
No message quotes a reply, since servers repeat the prompt in their errors.
"""

import json
import os
import time
from contextlib import closing
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from itertools import cycle
from urllib.parse import urlsplit

from lifecourse.assets.comparators.outside.settings import LanguageModel
from lifecourse.assets.errors import InputError

Prompt = tuple[str, ...]  # the turns of a chat, ours first and last

RETRY_WAITS_SECONDS = (1, 5, 20)

_MAX_REPLY_BYTES = 4_000_000
_KEPT = "The replies so far are kept."
_REMEDIES = {
    400: "Check the settings model and max_tokens, and the server's own log.",
    401: "Name the environment variable that holds a valid key in api_key_variable.",
    403: "Name the environment variable that holds a valid key in api_key_variable.",
    404: "Check that the server has the model, and that the url ends as it expects, usually in /v1.",
}


def request_body(settings: LanguageModel, prompt: Prompt) -> dict[str, object]:
    return {
        "model": settings.model,
        "messages": [{"role": role, "content": text} for role, text in zip(cycle(("user", "assistant")), prompt)],
        "temperature": 0,
        "seed": settings.seed,
        "max_tokens": settings.max_tokens,
        "stream": False,
    }


def ask(settings: LanguageModel, prompt: Prompt) -> str | None:
    """The reply's text, or None if the server cut it off at `max_tokens`."""
    body = json.dumps(request_body(settings, prompt)).encode()
    status, reply = _post(settings, body)
    for seconds in RETRY_WAITS_SECONDS:
        if status == HTTPStatus.TOO_MANY_REQUESTS or status >= 500:
            time.sleep(seconds)
            status, reply = _post(settings, body)
    if 300 <= status < 400:
        raise InputError(f"{settings.url}: the server redirects, which is never followed. Give the final url.")
    if status != HTTPStatus.OK:
        remedy = _REMEDIES.get(status, "See the server's own log, and run again.")
        raise InputError(f"{settings.url}: the server answers with status {status}. {remedy} {_KEPT}")
    try:
        choice = json.loads(reply)["choices"][0]
        text = choice["message"].get("content")
    except (ValueError, LookupError, TypeError, AttributeError):
        raise InputError(f"{settings.url}: its answer is no chat completion. The url usually ends in /v1.") from None
    if choice.get("finish_reason") == "length":
        return None
    return text if isinstance(text, str) else ""


def _post(settings: LanguageModel, body: bytes) -> tuple[int, bytes]:
    address, headers = urlsplit(settings.url), {"Content-Type": "application/json", **_authorization(settings)}
    kind = HTTPSConnection if address.scheme == "https" else HTTPConnection
    try:
        with closing(kind(address.netloc, timeout=settings.timeout_seconds)) as connection:
            connection.request("POST", f"{address.path}/chat/completions", body, headers)
            response = connection.getresponse()
            return response.status, response.read(_MAX_REPLY_BYTES)
    except TimeoutError:
        raise InputError(
            f"{settings.url}: no reply within {settings.timeout_seconds:g} seconds. "
            f"Raise timeout_seconds, or lower requests_at_once. {_KEPT}"
        ) from None
    except (OSError, HTTPException) as error:
        raise InputError(
            f"{settings.url}: the language model cannot be reached ({type(error).__name__}). "
            f"Start its server, or mend the url. {_KEPT}"
        ) from None


def _authorization(settings: LanguageModel) -> dict[str, str]:
    if not settings.api_key_variable:
        return {}
    key = os.environ.get(settings.api_key_variable, "").strip()
    if not (key and key.isascii() and key.isprintable()):
        # The name is not repeated, in case it is the key itself.
        raise InputError(f"{settings.url}: the variable named by api_key_variable holds no key. Set it, and run again.")
    return {"Authorization": f"Bearer {key}"}
