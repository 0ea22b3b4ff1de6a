"""An OpenAI-compatible server on loopback that answers any JSON schema, and misbehaves on request.

    with FakeServer(fault=lambda request: "429" if request.number < 3 else None) as server:
        chat = Chat("ranker", server.endpoint())

A good reply depends only on the request's body. `answer(request)` may return a dict, the reply's raw
text, or None for the default. `fault(request)` may return a name in FAULTS, a status, None, or a
status and a payload to send as they are.
"""

import json
import random
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from shelflab.models.endpoint import Endpoint

TRANSIENT = ["429", "500", "timeout", "dropped", "cut", "malformed", "empty", "html", "hidden 429"]
FAULTS = [*TRANSIENT, "refusal", "filtered", "whitespace"]
WORDS = [
    "steel",
    "cotton",
    "kids",
    "large",
    "wooden",
    "gift",
    "lamp",
    "bottle",
    "leather",
    "black",
    "travel",
    "set",
]


@dataclass
class Request:
    body: dict
    headers: dict
    number: int  # of all the requests that the server has had, from 0
    repeat: int  # of the requests with this same body, from 0

    @property
    def key(self):
        return json.dumps(self.body, sort_keys=True)

    @property
    def task(self):
        return self.body["messages"][0]["content"]

    @property
    def text(self):
        content = self.body["messages"][-1]["content"]
        return content if isinstance(content, str) else content[0]["text"]

    @property
    def data(self):
        return json.loads(self.text.split("\n")[1])

    @property
    def schema(self):
        return self.body.get("response_format", {}).get("json_schema", {}).get("schema", {})

    @property
    def is_probe(self):
        return self.data == {"word": "shelf"}


def instance(schema, rng, root):
    """A value that fits a JSON schema."""
    if "$ref" in schema:
        return instance(root["$defs"][schema["$ref"].split("/")[-1]], rng, root)
    if "anyOf" in schema:
        return instance(rng.choice(schema["anyOf"]), rng, root)
    if "enum" in schema or "const" in schema:
        return rng.choice(schema.get("enum") or [schema["const"]])
    match schema.get("type"):
        case "object":
            return {name: instance(part, rng, root) for name, part in schema.get("properties", {}).items()}
        case "array":
            size = min(max(2, schema.get("minItems", 0)), schema.get("maxItems", 100))
            return [instance(schema["items"], rng, root) for _ in range(size)]
        case "integer" | "number":
            return rng.randint(int(schema.get("minimum", 1)), int(schema.get("maximum", 10)))
        case "boolean":
            return rng.random() < 0.5
        case "string":
            return " ".join(rng.sample(WORDS, 3))[: schema.get("maxLength")]
    return None


def rearranged(listing, handbook, rng):
    """An editor's reply that only reorders the title or the bullets, so that the guard asks no model."""
    behavior = rng.choice(handbook)
    parts = {"title": (listing["title"].split(", "), ", "), "features": (listing["features"], "\n")}
    texts = {name: joint.join(rng.sample(own, len(own))) for name, (own, joint) in parts.items()}
    return {"edits": [{"behavior": behavior["id"], name: texts[name]} for name in behavior["fields"] if name in texts]}


def plausible(request):
    """A reply that fits the schema and, for the study's roles, makes enough sense to keep the loops busy."""
    rng, data = random.Random(request.key), request.data
    if request.is_probe:
        return data
    reply = instance(request.schema, rng, request.schema)
    if "ranking" in reply and "products" in data:
        reply["ranking"] = rng.sample([product["id"] for product in data["products"]], len(data["products"]))
    if "edits" in reply and "features" in data:
        return rearranged(data, data["handbook"], rng)
    if "numbers" in reply and "products" in data:
        reply["numbers"] = [product["number"] for product in data["products"] if product["label"] > 0][:1]
    if "text" in reply and "query" in data:
        reply["text"] = f"{data['query'][:200]} {' '.join(rng.sample(WORDS, 2))}"
    return reply


def sometimes(share, faults=TRANSIENT):
    """A `fault` that spoils this share of replies, whatever order the requests come in."""

    def fault(request):
        rng = random.Random(f"{request.key}{request.repeat}")
        return rng.choice(faults) if rng.random() < share else None

    return fault


def completion(request, text, fault):
    spoilt = {"cut": text[: len(text) // 2], "malformed": text.replace(":", "", 1), "whitespace": " \n" * 500}
    text = (spoilt | {"empty": "", "refusal": None, "filtered": None}).get(fault, text)
    message = {
        "role": "assistant",
        "content": text,
        "refusal": "I can't help." if fault == "refusal" else None,
    }
    ending = {"cut": "length", "whitespace": "length", "filtered": "content_filter"}.get(fault, "stop")
    usage = {
        "prompt_tokens": len(request.task + request.text) // 4,
        "completion_tokens": len(text or "") // 4,
    }
    return {"choices": [{"index": 0, "message": message, "finish_reason": ending}], "usage": usage}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def send(self, status, payload, missing=0, **headers):
        content = (payload if isinstance(payload, str) else json.dumps(payload)).encode()
        self.send_response(status)
        headers |= {"content-type": "application/json", "content-length": len(content) + missing}
        for name, value in (headers | {"retry-after-ms": 1}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def do_POST(self):
        server, size = self.server, int(self.headers["content-length"])
        if len(content := self.rfile.read(size)) < size:  # the client was killed
            return
        with server.lock:
            headers = {name.lower(): value for name, value in self.headers.items()}
            request = Request(json.loads(content), headers, len(server.requests), server.seen[content])
            server.requests.append(request)
            server.seen[content] += 1
            server.active += 1
            server.peak = max(server.peak, server.active)
        time.sleep(server.latency)
        fault = server.fault(request)
        with server.lock:
            server.active -= 1
        self.reply(request, fault)

    def reply(self, request, fault):
        if fault == "timeout":
            self.rfile.read(1)  # until the client hangs up
            self.close_connection = True
        elif fault == "dropped":
            self.send(200, '{"choices": [', missing=100)
            self.close_connection = True
        elif fault == "html":
            self.send(200, "<html>Bad gateway</html>")
        elif fault == "hidden 429":
            self.send(200, {"error": {"code": 429, "message": "Provider error", "metadata": {"raw": "Slow down"}}})
        elif isinstance(fault, tuple):
            self.send(*fault)
        elif str(fault).isdigit():  # like some real servers, it quotes the key
            message = f"Fault {fault} for {request.headers.get('authorization')}"
            self.send(int(fault), {"error": {"message": message}}, location=self.server.url + "/moved")
        else:
            reply = self.server.answer(request)
            reply = plausible(request) if reply is None else reply
            payload = completion(request, reply if isinstance(reply, str) else json.dumps(reply), fault)
            payload["model"] = self.server.model or request.body["model"]
            payload["usage"] = self.server.usage(payload["usage"])
            with self.server.lock:
                self.server.billed.update({k: n for k, n in (payload["usage"] or {}).items() if isinstance(n, int)})
            self.send(200, payload)


class FakeServer(ThreadingHTTPServer):
    request_queue_size = 256
    model = None  # the model that answers, if not the one asked for

    def __init__(self, answer=lambda request: None, fault=lambda request: None, latency=0.0, usage=lambda u: u):
        super().__init__(("127.0.0.1", 0), Handler)
        self.answer, self.fault, self.latency, self.usage = answer, fault, latency, usage
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.lock, self.requests, self.seen, self.billed = threading.Lock(), [], Counter(), Counter()
        self.active = self.peak = 0

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *details):
        self.shutdown()
        self.server_close()

    def endpoint(self, **settings):
        return Endpoint(**{"model": "fake", "base_url": self.url} | settings)
