"""Send one request to an OpenAI-compatible server. The `openai` client does the retrying."""

import atexit
import re
import threading
import warnings
from functools import cache, lru_cache, reduce
from operator import getitem
from typing import Any

import httpx2
import openai

from shelflab.errors import ShelflabError
from shelflab.models import account, ledger
from shelflab.models.endpoint import OPENAI, Endpoint, Unavailable, is_model
from shelflab.models.parallel import stop_if_cancelled
from shelflab.models.prompts import Garbled, Rejected, Unusable, without_thinking

IMAGE_TOKENS = 4000  # reserved for an image, whose size is not known beforehand
SECRET_LENGTH = 12  # a shorter key is a placeholder, such as "ollama", and may be an ordinary word
HEADERS = {"accept", "accept-encoding", "authorization", "content-length", "content-type", "host", "user-agent"}
NO_CREDIT = "insufficient_quota"  # OpenAI sends this error code with HTTP 429, but waiting does not help
_lock = threading.Lock()


def _at(value: Any, *path: str | int) -> Any:
    """A part of a JSON value, or None if the server left it out."""
    try:
        return reduce(getitem, path, value)
    except LookupError, TypeError:
        return None


def _json(response: httpx2.Response) -> Any:
    try:
        return response.json()
    except ValueError:
        return None


def _error(reply: Any) -> Any:
    """The error that a reply holds. Gemini wraps it in a list, and OpenRouter may put it in a choice."""
    return _at(reply, "error") or _at(reply, 0, "error") or _at(reply, "choices", 0, "error")


def _usage(reply: Any) -> tuple[int, int, int] | None:
    """Tokens in, out, and written to the prompt cache. No call is free, so a count of zero is a missing one."""

    def count(*path: str) -> int:
        return found if isinstance(found := _at(reply, "usage", *path), int) and found > 0 else 0

    tokens_in = count("prompt_tokens")
    tokens_out = max(count("completion_tokens"), count("total_tokens") - tokens_in)  # thinking may be only in the total
    written = count("prompt_tokens_details", "cache_write_tokens") or count("cache_write_tokens")
    return (tokens_in, tokens_out, written) if tokens_in and tokens_out else None


def _correct_status(response: httpx2.Response, error: Any) -> None:
    """Set the HTTP status to match the error in the body, so that the client retries only where that can help."""
    code = _at(error, "code")
    if error and response.is_success:
        response.status_code = int(code) if re.fullmatch(r"[45]\d\d", str(code)) else 502
    if NO_CREDIT in (code, _at(error, "type")):
        response.status_code = 402


class _Meter(openai.DefaultHttpxClient):
    """The HTTP client that `openai` sends through, so that even retries are counted and held to the budget."""

    def __init__(self, role: str, endpoint: Endpoint) -> None:
        super().__init__(follow_redirects=False)
        self.role, self.endpoint = role, endpoint

    def __del__(self) -> None:
        self.close()

    def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        endpoint, payer = self.endpoint, account.current.get()
        if endpoint.base_url != OPENAI:  # the client adds headers from OPENAI_* variables, meant for OpenAI
            for name in set(request.headers) - HEADERS:
                del request.headers[name]
        most_in = len(request.content) + IMAGE_TOKENS * endpoint.images  # a token is at least a byte
        most = endpoint.cost(most_in, max(endpoint.reply_limit.values()), written=most_in)
        stop_if_cancelled()
        if endpoint.is_paid:
            payer.reserve(most)
        cost, usage, answered = most, None, False  # a reply that is lost on its way may still be billed
        try:
            response = super().send(request, **options)
            response.read()
            reply = _json(response)
            _correct_status(response, _error(reply))
            usage, answered = _usage(reply), response.is_success
            cost = endpoint.cost(*usage) if usage else most * bool(answered or _at(reply, "choices"))
            return response
        except httpx2.ConnectError, httpx2.ConnectTimeout:
            cost = 0
            raise
        finally:
            if endpoint.is_paid:
                payer.settle(most, cost)
            counts = dict(zip(("tokens_in", "tokens_out", "cache_write_tokens"), usage or (0, 0, 0), strict=True))
            ledger.note(self.role, endpoint.model, calls=1, dollars=cost, faults=int(not answered), **counts)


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
    found = _error(_json(error.response))
    reasons = [_at(found, "message"), _at(found, "metadata", "raw")]
    said = ": ".join(str(reason) for reason in reasons if reason) or str(found or error.response.text)
    said = " ".join((said.replace(endpoint.key(), "[key]") if endpoint.key() else said).split())[:400].rstrip(". ")
    if status in (404, 410) or _at(found, "code") == "model_not_found":
        fix = "It may be retired. Check the model's name and address."
        return Unavailable(f"{where} answered {status}: {said}. {fix}", endpoint)
    if status in (400, 403, 413, 422):  # the server may be refusing only this prompt
        return Rejected(f"the server answered {status}: {said}")
    fix = resume if status in (402, 408, 429) or status >= 500 else "Check the model's name, address and key."
    credit = "Add credit to the account. " if status == 402 else ""
    return ShelflabError(f"Stopped: {where} answered {status}: {said}. {credit}{fix}")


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


def _content(reply: Any) -> str:
    choice = _at(reply, "choices", 0)
    text, ending = _at(choice, "message", "content") or "", str(_at(choice, "finish_reason"))
    if isinstance(text, list):  # chunks, some of which may be thinking
        text = "".join(str(_at(chunk, "text") or "") for chunk in text if _at(chunk, "type") in ("text", "output_text"))
    if not isinstance(choice, dict) or not isinstance(text, str):
        raise Garbled("the server's response was not a chat completion")
    if _at(choice, "message", "refusal") or ending.startswith("content_filter"):
        raise Unusable("the model refused")
    # A model that is held to a schema may finish its object and then write white space up to its limit.
    padded = text[-20:].isspace() and without_thinking(text).lstrip().startswith("{")
    if ending == "length" and not padded:
        raise Garbled("the reply was cut at its limit of tokens")
    if not text.strip():
        raise Garbled("the reply was empty")
    return text.strip()


def _confirmed(reply: Any, endpoint: Endpoint) -> bool:
    """True if the reply names the model that was asked for. Raises if a paid service answers with another."""
    served = str(_at(reply, "model") or "")
    if not served or is_model(served, endpoint.model):
        return bool(served)
    problem = f"{endpoint.base_url} answered for {endpoint.model} with {served}."
    if endpoint.is_paid:
        raise Unavailable(f"{problem} To use that model, give its name as `model`, with its prices.", endpoint)
    warnings.warn(problem, stacklevel=1)  # a server of one's own may call its model by a file's name
    return False


def complete(role: str, endpoint: Endpoint, body: dict[str, Any]) -> tuple[str, bool]:
    """The reply's text, and whether the server confirmed the model.

    Raises Unusable if there is no text, and ShelflabError if the run must stop.
    """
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
    reply = _json(response)
    confirmed = _confirmed(reply, endpoint)
    if usage := _usage(reply):
        _check_length(endpoint, body, usage[0])
    text = _content(reply)
    return text.replace(key, "[key]") if len(key) >= SECRET_LENGTH else text, confirmed


@lru_cache(maxsize=256)
def strict_schema(reply: Any) -> dict[str, Any]:
    return dict(openai.pydantic_function_tool(reply)["function"]["parameters"])
