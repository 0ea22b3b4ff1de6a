"""Ask a chat model for a typed reply, whether it runs on a server or in this process."""

import itertools
import time
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from pydantic import BaseModel

from shelflab.errors import FailedCall, ShelflabError
from shelflab.models import account, ledger, parallel, prompts, work
from shelflab.models.cache import digest, remember
from shelflab.models.endpoint import Endpoint, Unavailable
from shelflab.models.prompts import Garbled, Rejected, Unusable

Answer = str | tuple[str, str]  # a reply's JSON, paired with the model's name if the server confirmed that

PAUSE = 0.5  # seconds before a probe is repeated; it doubles each time
SECOND_TRY = 0.5  # the lowest temperature for a retry on the embedded model, so that its reply can differ


class Probe(BaseModel):
    word: str


class Chat:
    def __init__(self, role: str, endpoint: Endpoint) -> None:
        self.role, self.endpoint = role, endpoint
        parallel.widen(2 * endpoint.connections)  # some tasks are always computing, or waiting on another's call

    def ask[R: BaseModel](
        self,
        task: str,
        data: Mapping[str, object],
        reply: type[R],
        *,
        temperature: float = 0.0,
        sample: int | str = 0,
        image: str = "",
        check: Callable[[R], bool] | None = None,
    ) -> R:
        """The model's reply to `task`, our instructions, about `data`, which is fenced off as untrusted.

        `sample` tells apart draws of one prompt. A reply that fails `check` is asked for again and never
        cached. Raises FailedCall when no usable reply comes, and another ShelflabError when the fault is
        the server's, so that the run stops rather than record it.
        """
        shown = image if self.endpoint.images and image.startswith(("https://", "http://", "data:image/")) else ""
        body = self._body(task, data, reply, temperature, shown)

        def call() -> Answer:
            try:
                return self._insist(body, reply, check, f"{sample}/{variant}")
            except Rejected:
                answer = self._insist(self._body(task, data, reply, temperature, ""), reply, check, "")
            self._note(without_image=1)
            warnings.warn(f"{self.endpoint.model} could not take some images, so it went without.", stacklevel=1)
            return answer

        for variant in itertools.count():  # a cached reply may have passed another caller's check, but fail this one
            answer = self._answer([self.address, body, sample, variant], call)
            parsed = prompts.typed(answer, reply)
            if check is None or check(parsed):
                break
        self._count(body["messages"], answer, (temperature, sample))
        return parsed

    def odds(self, question: str, data: Mapping[str, object]) -> float:
        """The embedded model's log odds of answering a question about `data` with Yes rather than No."""
        from shelflab.models import embedded

        name = self.endpoint.model
        messages = [
            {"role": "system", "content": f"{question} Answer Yes or No.\n\n{prompts.RULE}"},
            {"role": "user", "content": prompts.fenced(data)},
        ]
        ask = partial(embedded.first_word_logits, self.role, name, messages, ["Yes", "No"])
        try:
            yes, no = remember(self.role, name, [self.address, messages], ask)
        except Unusable as fault:
            raise FailedCall(f"No usable reply from {self}: {fault}.") from None
        self._count(messages)
        return yes - no

    def probe(self, temperature: float = 0.0, image: str = "") -> Answer:
        """Make a small call, never cached, that any working model can answer. If this one cannot, stop."""
        body = self._body("Copy the word.", {"word": "shelf"}, Probe, temperature, image)
        for attempt in range(self.endpoint.attempts):
            time.sleep(PAUSE * (2**attempt - 1))
            try:
                return self._once(body, Probe, None, "")
            except Unusable as fault:
                cause = str(fault)
                if isinstance(fault, Rejected):
                    problem = f"Even a trivial prompt is refused for {self}: {cause}. Check its name, key and settings."
                    raise Unavailable(problem, self.endpoint) from None
                if self.endpoint.failure_limit == 1:  # the user has said that any reply may fail
                    return cause
        raise ShelflabError(
            f"Stopped: {self} cannot answer even a trivial prompt: {cause}. Check its settings, or wait for "
            "the server to recover. Every reply so far is kept."
        )

    def __str__(self) -> str:
        place = "" if self.endpoint.embedded else f" at {self.endpoint.base_url}"
        return f"the {self.role} ({self.endpoint.model}{place})"

    @property
    def address(self) -> str:
        """The server's URL, or the embedded model's version and setup, for the cache key."""
        if not self.endpoint.embedded:
            return self.endpoint.base_url
        from shelflab.models import embedded  # PyTorch and `openai` are slow to import, so they wait until needed

        return embedded.address(self.endpoint.model)

    def _note(self, **counts: int) -> None:
        ledger.note(self.role, self.endpoint.model, **counts)

    def _count(self, messages: list[dict[str, Any]], answer: str = "", draw: object = None) -> None:
        """Count a call's model work, without the task's instructions: a model reads that shared prefix only once."""
        task, data = (message["content"] for message in messages)
        text = data if isinstance(data, str) else data[0]["text"]
        work.note(self.role, self.endpoint.model, text + answer, (task, draw))

    def _body(
        self, task: str, data: Mapping[str, object], reply: type[BaseModel], temperature: float, image: str
    ) -> dict[str, Any]:
        from shelflab.models.service import strict_schema

        endpoint, schema = self.endpoint, strict_schema(reply)
        messages = prompts.messages(task, data, schema, image, brief=bool(endpoint.excerpt))
        body = {"model": endpoint.model, "messages": messages}
        options: dict[str, Any] = endpoint.parameters | endpoint.reply_limit
        if endpoint.takes_temperature or endpoint.embedded:
            options["temperature"] = float(temperature)
        elif temperature:
            raise ShelflabError(f"The method sets a temperature for {self}, which takes none. Choose another model.")
        if endpoint.reply_format != "text":
            options["response_format"] = {"type": endpoint.reply_format}
        if endpoint.reply_format == "json_schema":
            schema = schema if endpoint.embedded else prompts.without_patterns(schema)
            options["response_format"]["json_schema"] = {"name": "reply", "strict": True, "schema": schema}
        return body | options

    def _answer(self, request: object, call: Callable[[], Answer]) -> str:
        """The cached answer, or else the outcome of `call`. A failure is counted, and never cached."""
        record = partial(account.current.get().record, str(self), digest(request), limit=self.endpoint.failure_limit)
        try:
            answer = remember(self.role, self.endpoint.model, request, call, costly=True)
        except FailedCall as failure:
            self._note(failed=1)
            record(str(failure))
            raise FailedCall(f"No usable reply from {self}: {failure}.") from None
        record("")
        if isinstance(answer, str):
            self._note(unconfirmed=int(not self.endpoint.embedded))
            return answer
        self._note(confirmed=1)
        return answer[0]

    def _insist[R: BaseModel](
        self, body: dict[str, Any], reply: type[R], check: Callable[[R], bool] | None, seed: str
    ) -> Answer:
        """Ask until a reply is usable. A server gets the same request again, so a brief fault changes no result.

        The prompt is blamed for garbled replies only if they go on after the server has answered `probe`.
        """
        attempts, fault = self.endpoint.attempts, Unusable()
        for attempt in range(2 * attempts):
            if attempt == attempts:
                if not isinstance(fault, Garbled) or self.endpoint.failure_limit == 1:
                    break
                self.probe()
            self._note(reasked=int(attempt > 0))
            if attempt and self.endpoint.embedded:
                body = body | {"temperature": max(body["temperature"], SECOND_TRY)}
            try:
                return self._once(body, reply, check, f"{seed}/{attempt}")
            except Rejected as rejection:
                if not isinstance(body["messages"][-1]["content"], str):
                    raise  # the image may be the cause, so `ask` tries again without it
                self.probe(body.get("temperature", 0))
                raise FailedCall(rejection) from None
            except Unusable as unusable:
                fault = unusable
        raise FailedCall(fault)

    def _once[R: BaseModel](
        self, body: dict[str, Any], reply: type[R], check: Callable[[R], bool] | None, seed: str
    ) -> Answer:
        from shelflab.models import service

        if self.endpoint.embedded:
            from shelflab.models import embedded

            text, confirmed = embedded.complete(self.role, body, service.strict_schema(reply), seed), False
        else:
            text, confirmed = service.complete(self.role, self.endpoint, body)
        answer = prompts.only_object(text)
        parsed = prompts.typed(answer, reply)
        if check and not check(parsed):
            raise Unusable("the reply did not do what the task asked")
        self._note(extracted=int(not (text.startswith("{") and text.endswith("}"))))
        return (answer, self.endpoint.model) if confirmed else answer
