"""Send one request to an OpenAI-compatible server. The `openai` client does the retrying."""

import atexit
import threading
import warnings
from functools import cache, lru_cache
from typing import Any

import httpx2
import openai

from shelflab.errors import ShelflabError
from shelflab.models import account, ledger
from shelflab.models.endpoint import OPENAI, Endpoint
from shelflab.models.parallel import stop_if_cancelled
from shelflab.models.prompts import Garbled, Rejected, Unusable

IMAGE_TOKENS = 4000  # reserved for an image, whose size is not known beforehand
SECRET_LENGTH = 12  # a shorter key is a placeholder, such as "ollama", and may be an ordinary word
HEADERS = {
    "accept",
    "accept-encoding",
    "authorization",
    "content-length",
    "content-type",
    "host",
    "user-agent",
}
_lock = threading.Lock()


def _usage(response: httpx2.Response) -> tuple[int, int] | None:
    """Tokens in and out. Some servers count thinking, which is paid for, only in the total."""
    try:
        usage = response.json()["usage"]
        tokens_in = int(usage["prompt_tokens"])
        return tokens_in, max(usage["completion_tokens"], (usage.get("total_tokens") or 0) - tokens_in)
    except (KeyError, TypeError, ValueError):
        return None


class _Meter(openai.DefaultHttpxClient):
    """Sits under the client's retries, so that every request is counted and held to the budget."""

    def __init__(self, role: str, endpoint: Endpoint) -> None:
        super().__init__(follow_redirects=False)
        self.role, self.endpoint = role, endpoint

    def __del__(self) -> None:
        self.close()

    def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        endpoint, payer = self.endpoint, account.current
        if endpoint.base_url != OPENAI:  # the client adds headers from OPENAI_* variables, meant for OpenAI
            for name in set(request.headers) - HEADERS:
                del request.headers[name]
        most_in = len(request.content) + IMAGE_TOKENS * endpoint.images  # a token is at least a byte
        most = endpoint.cost(most_in, max(endpoint.reply_limit.values()))
        stop_if_cancelled()
        if endpoint.is_paid:
            payer.reserve(most)
        cost, usage, answered = most, None, False  # a reply that is lost on its way may still be billed
        try:
            response = super().send(request, **options)
            response.read()
            usage, answered = _usage(response), response.is_success
            cost = endpoint.cost(*usage) if usage else most * answered
            return response
        except (httpx2.ConnectError, httpx2.ConnectTimeout):
            cost = 0
            raise
        finally:
            if endpoint.is_paid:
                payer.settle(most, cost)
            tokens_in, tokens_out = usage or (0, 0)
            counts = {
                "tokens_in": tokens_in,
                "tokens_out": tokens_out,
                "dollars": cost,
                "faults": int(not answered),
            }
            ledger.note(self.role, endpoint.model, calls=1, **counts)


@lru_cache(maxsize=24)
def _meter(role: str, endpoint: str) -> _Meter:
    return _Meter(role, Endpoint.model_validate_json(endpoint))


atexit.register(_meter.cache_clear)


@cache
def _connections(base_url: str, model: str, limit: int) -> threading.Semaphore:
    return threading.Semaphore(limit)


def _key(endpoint: Endpoint) -> str:
    key = endpoint.key()
    if not endpoint.has_key:
        raise ShelflabError(f"{endpoint.model} needs a key. Set the environment variable {endpoint.key_variable}.")
    if not (key.isascii() and key.isprintable()):
        raise ShelflabError(f"{endpoint.key_variable} holds characters that no key has. Set it again.")
    return key or "none"


def _explained(error: openai.APIError, endpoint: Endpoint) -> Exception:
    where = f"{endpoint.model} at {endpoint.base_url}"
    resume = "Every reply so far is kept: run again to go on."
    if not isinstance(error, openai.APIStatusError):
        return ShelflabError(f"Stopped: no reply from {where}. {error.message} {resume}")
    status = error.status_code
    if status == 401:  # the server's own message may quote part of the key
        fix = f"Check {endpoint.key_variable}." if endpoint.key_variable else "Set key_variable for this model."
        return ShelflabError(f"{where} did not accept the key (401). {fix}")
    said = str(error.body.get("message", error.body) if isinstance(error.body, dict) else error.body)
    said = (said.replace(endpoint.key(), "[key]") if endpoint.key() else said)[:400].rstrip(". ")
    if status in (400, 413, 422):
        return Rejected(f"the server answered {status}: {said}")
    fix = resume if status in (402, 408, 429) or status >= 500 else "Check the model's name, address and key."
    return ShelflabError(f"Stopped: {where} answered {status}: {said}. {fix}")


def _check_length(endpoint: Endpoint, body: dict[str, Any], tokens_read: int | None = None) -> None:
    """Stop if a prompt overflows a stated context, or if the server read fewer tokens than words."""
    contents = [message["content"] for message in body["messages"]]
    text = " ".join(content if isinstance(content, str) else content[0]["text"] for content in contents)
    needed = len(text) // 3 + max(endpoint.reply_limit.values())
    if needed > (endpoint.context or needed) or 1000 < (tokens_read or 0) < len(text.split()):
        raise ShelflabError(
            f"A prompt and its reply need about {needed:,} tokens, more than {endpoint.model} reads. "
            "Raise the server's context length (OLLAMA_CONTEXT_LENGTH for Ollama), and the model's "
            "`context` setting with it."
        )


def _content(response: httpx2.Response) -> str:
    try:
        choice = response.json()["choices"][0]
        message, ending = choice.get("message") or {}, str(choice.get("finish_reason"))
        text = (message.get("content") or "").strip()
    except (AttributeError, LookupError, TypeError, ValueError):
        raise Garbled("the server's response was not a chat completion") from None
    if message.get("refusal") or ending.startswith("content_filter"):
        raise Unusable("the model refused")
    if ending == "length" and not text.endswith("}"):
        raise Garbled("the reply was cut at its limit of tokens")
    if not text:
        raise Garbled("the reply was empty")
    return text


def complete(role: str, endpoint: Endpoint, body: dict[str, Any]) -> str:
    """The reply's text. Raises Unusable if there is none, and ShelflabError if the run must stop."""
    key = _key(endpoint)
    _check_length(endpoint, body)
    with _lock:
        meter = _meter(role, endpoint.model_dump_json())
        connection = _connections(endpoint.base_url, endpoint.model, endpoint.connections)
    client = openai.OpenAI(
        api_key=key,
        base_url=endpoint.base_url,
        default_headers={"Authorization": f"Bearer {key}"},
        timeout=openai.Timeout(endpoint.timeout, connect=5),
        max_retries=endpoint.retries,
        http_client=meter,
    )
    try:
        with connection:
            response = client.post("/chat/completions", body=body, cast_to=httpx2.Response)
    except openai.APIError as error:
        raise _explained(error, endpoint) from None
    if usage := _usage(response):
        _check_length(endpoint, body, usage[0])
    text = _content(response)
    served = str(response.json().get("model") or endpoint.model)
    if endpoint.is_paid and endpoint.model.lower() not in served.lower():  # a retired model may be rerouted
        warnings.warn(f"{endpoint.base_url} answered for {endpoint.model} with {served}.", stacklevel=1)
    return text.replace(key, "[key]") if len(key) >= SECRET_LENGTH else text


@lru_cache(maxsize=256)
def strict_schema(reply: Any) -> dict[str, Any]:
    return dict(openai.pydantic_function_tool(reply)["function"]["parameters"])
