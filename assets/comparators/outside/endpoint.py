"""Questions to an OpenAI-compatible chat endpoint.

Proxies are ignored and redirects refused, so a prompt goes to the study's address and nowhere else.
No message quotes a reply, since servers repeat the prompt in their errors.
"""

import logging
import os
import ssl
from importlib.util import find_spec
from itertools import cycle
from typing import Any

from lifecourse.assets.errors import InputError
from lifecourse.assets.settings.comparators import LanguageModel

Prompt = tuple[str, ...]  # the turns of a chat, ours first and last

RETRIES = 5

_KEPT = "The replies so far are kept."
_REMEDIES = {
    400: "Check the settings model and max_tokens, and the server's own log.",
    401: "Name the environment variable that holds a valid key in api_key_variable.",
    403: "Name the environment variable that holds a valid key in api_key_variable.",
    404: "Check that the server has the model, and that the url ends as it expects, usually in /v1.",
}
# What the reasoning models of OpenAI and Azure refuse, with what they take in its place. Ollama knows only max_tokens.
_FOR_REASONING_MODELS = {"max_tokens": "max_completion_tokens", "temperature": None}


def need_client_package() -> None:
    if not find_spec("openai"):
        raise InputError('A language model needs the package openai. Install it with: pip install "lifecourse[llm]"')


def request_body(settings: LanguageModel, prompt: Prompt) -> dict[str, Any]:
    return {
        "model": settings.model,
        "messages": [{"role": role, "content": text} for role, text in zip(cycle(("user", "assistant")), prompt)],
        "temperature": 0,
        "seed": settings.seed,
        "max_tokens": settings.max_tokens,
        "stream": False,
    }


class Endpoint:
    """Threads may share one."""

    def __init__(self, settings: LanguageModel) -> None:
        need_client_package()
        import openai

        logging.getLogger("openai").setLevel(logging.WARNING)  # OPENAI_LOG=debug would log the prompts
        key = _key(settings)
        self._settings, self._refused = settings, frozenset[str]()
        # The client would send the account's names that it finds in the environment.
        unsent = ("OpenAI-Organization", "OpenAI-Project", *(() if key else ("Authorization",)))
        self._headers = dict.fromkeys(unsent, openai.omit)
        self._client = openai.OpenAI(
            base_url=settings.url,
            api_key=key or "none",
            timeout=settings.timeout_seconds,
            max_retries=RETRIES,
            http_client=openai.DefaultHttpxClient(
                trust_env=False, follow_redirects=False, verify=ssl.create_default_context()
            ),
        )

    def close(self) -> None:
        self._client.close()

    def ask(self, prompt: Prompt) -> str | None:
        """The reply's text, or None if the server cut it off at `max_tokens`."""
        import openai

        url, refused, body = self._settings.url, self._refused, request_body(self._settings, prompt)
        for name in refused:
            value = body.pop(name)
            body |= {other: value} if (other := _FOR_REASONING_MODELS[name]) else {}
        try:
            choice = self._client.chat.completions.create(**body, extra_headers=self._headers).choices[0]
            text = choice.message.content
        except openai.APIStatusError as error:
            named = [n for n in _FOR_REASONING_MODELS if n not in refused and f"'{n}'" in error.response.text]
            if error.status_code == 400 and named and "unsupported" in error.response.text.lower():
                self._refused |= {named[0]}
                return self.ask(prompt)
            if 300 <= error.status_code < 400:
                raise InputError(f"{url}: the server redirects, which is never followed. Give the final url.") from None
            remedy = _REMEDIES.get(error.status_code, "See the server's own log, and run again.")
            raise InputError(f"{url}: the server answers with status {error.status_code}. {remedy} {_KEPT}") from None
        except openai.APITimeoutError:
            raise InputError(
                f"{url}: no reply within {self._settings.timeout_seconds:g} seconds. "
                f"Raise timeout_seconds, or lower requests_at_once. {_KEPT}"
            ) from None
        except openai.APIConnectionError as error:
            raise InputError(
                f"{url}: the language model cannot be reached ({type(error.__cause__).__name__}). "
                f"Start its server, or mend the url. {_KEPT}"
            ) from None
        except (openai.APIError, ValueError, LookupError, TypeError, AttributeError):
            raise InputError(f"{url}: its answer is no chat completion. The url usually ends in /v1.") from None
        if choice.finish_reason == "length":
            return None
        return text if isinstance(text, str) else ""


def _key(settings: LanguageModel) -> str | None:
    if not settings.api_key_variable:
        return None
    key = os.environ.get(settings.api_key_variable, "").strip()
    if not (key and key.isascii() and key.isprintable()):
        # The name is not repeated, in case it is the key itself.
        raise InputError(f"{settings.url}: the variable named by api_key_variable holds no key. Set it, and run again.")
    return key
