"""Where a chat model lives, what it accepts, and what it costs."""

import os
import re
from typing import Any, Literal
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, field_validator, model_validator

from shelflab.errors import ShelflabError

OPENAI = "https://api.openai.com/v1"
# Any other server gets a key only if its settings name one.
KEY_VARIABLES = {
    OPENAI: "OPENAI_API_KEY",
    "https://generativelanguage.googleapis.com/v1beta/openai": "GEMINI_API_KEY",
    "https://openrouter.ai/api/v1": "OPENROUTER_API_KEY",
}
LIMIT_NAMES = ("max_completion_tokens", "max_tokens")
DEFAULT_LIMIT = 4096
RESERVED = {"api_key", "messages", "model", "n", "response_format", "stream", "temperature"}
CACHE_WRITE = 1.25  # times the input price, for a model with no cache_write_price
SNAPSHOT = r"(-\d{4}-\d\d-\d\d|-\d{8}|-\d{3,4}|@.+)?"  # a date or revision after a model's name


def is_model(name: str, wanted: str) -> bool:
    """True if `name` is the model `wanted` or a snapshot of it. A host's prefix and routing tag are ignored."""
    name, wanted = (re.sub(r"^.*/|:(latest|free|nitro|floor)$", "", text.lower()) for text in (name, wanted))
    return bool(re.fullmatch(re.escape(wanted) + SNAPSHOT, name))


class Endpoint(BaseModel):
    """A model on an OpenAI-compatible server, or in this process. It holds the key's variable, never the key."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True, allow_inf_nan=False)

    model: str
    embedded: bool = False  # run it in this process; `model` is then its name on Hugging Face
    excerpt: PositiveInt | None = None  # for a small model: prompts are brief, with this many characters of detail
    base_url: str = OPENAI
    key_variable: str = ""  # empty for a server that needs no key
    parameters: dict[str, Any] = {}
    reply_format: Literal["json_schema", "json_object", "text"] = "json_schema"
    takes_temperature: bool = True
    images: bool = False
    context: PositiveInt | None = None  # tokens, for a server that would silently cut a longer prompt
    connections: int = Field(32, ge=1, le=256)
    timeout: PositiveFloat = 120  # seconds
    retries: int = Field(8, ge=0)  # after HTTP 429, HTTP 5xx or a time-out
    attempts: PositiveInt = 4  # tries to get a usable reply
    failure_limit: float = Field(0.2, ge=0, le=1)  # the share of a role's calls that may fail
    input_price: float | None = Field(None, ge=0)  # dollars for a million tokens
    output_price: float | None = Field(None, ge=0)
    cache_write_price: float | None = Field(None, ge=0)  # for input that the server writes to its prompt cache

    @model_validator(mode="before")
    @classmethod
    def _usual_key(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        return {"key_variable": KEY_VARIABLES.get(str(values.get("base_url", OPENAI)).rstrip("/"), "")} | values

    @model_validator(mode="after")
    def _no_server_if_embedded(self) -> Endpoint:
        unused = self.base_url != OPENAI or self.images or self.parameters.keys() - {"max_tokens"}
        if self.embedded and (unused or self.input_price or self.output_price):
            raise ValueError("an embedded model takes no base_url, images or prices, and no parameter but max_tokens")
        return self

    @field_validator("base_url")
    @classmethod
    def _plain_address(cls, url: str) -> str:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("give an address that starts with http:// or https://")
        if "@" in parts.netloc or parts.query:
            raise ValueError("leave passwords and keys out of the address, and set key_variable")
        return url.rstrip("/")

    @field_validator("key_variable")
    @classmethod
    def _a_name(cls, name: str) -> str:
        if name and not (name.isidentifier() and name.isupper()):
            raise ValueError("give the upper-case name of an environment variable, not the key itself")
        return name

    @field_validator("parameters")
    @classmethod
    def _not_ours(cls, parameters: dict[str, Any]) -> dict[str, Any]:
        if taken := sorted(RESERVED.intersection(parameters)):
            raise ValueError(f"shelflab sets {' and '.join(taken)} itself")
        if not all(isinstance(limit := parameters.get(name, 1), int) and limit > 0 for name in LIMIT_NAMES):
            raise ValueError("a limit on tokens must be a positive whole number")
        return parameters

    def key(self) -> str:
        return os.environ.get(self.key_variable, "").strip() if self.key_variable else ""

    @property
    def has_key(self) -> bool:
        return self.embedded or not self.key_variable or bool(self.key())

    @property
    def reply_limit(self) -> dict[str, int]:
        """The most tokens that a reply may have, under the name that this server reads."""
        given = {name: self.parameters[name] for name in LIMIT_NAMES if name in self.parameters}
        at_openai = self.base_url == OPENAI and not self.embedded
        return given or {"max_completion_tokens" if at_openai else "max_tokens": DEFAULT_LIMIT}

    @property
    def lacks_prices(self) -> bool:
        """Whether this looks like a paid service, and its cost cannot be counted."""
        loopback = urlsplit(self.base_url).hostname in ("localhost", "127.0.0.1", "::1")
        own = self.embedded or loopback or not self.key_variable
        return not own and None in (self.input_price, self.output_price)

    @property
    def is_paid(self) -> bool:
        return bool(self.input_price or self.output_price or self.lacks_prices)

    def cost(self, tokens_in: float, tokens_out: float, written: float = 0) -> float:
        """Dollars for a call. `written` is how many of the input tokens went into the server's prompt cache."""
        price = self.input_price or 0
        extra = max(0, (self.cache_write_price or CACHE_WRITE * price) - price)
        return (tokens_in * price + written * extra + tokens_out * (self.output_price or 0)) / 1e6


class Unavailable(ShelflabError):
    """The server does not offer this model: it is retired or unknown, or another model answers for it."""

    def __init__(self, message: str, endpoint: Endpoint) -> None:
        super().__init__(message)
        self.endpoint = endpoint
