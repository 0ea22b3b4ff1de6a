"""How near do both methods' own loops come to the ideal rate of chat calls?

    python benchmarks/throughput.py [LATENCY]

The server is on loopback, in a process of its own. With 200 ms of latency and 32 connections the ideal
is 160 calls a second, and the target is 80% of it. The guard is off, and the cache starts empty.
"""

import asyncio
import multiprocessing
import os
import sys
import tempfile
import time
from pathlib import Path

from shelflab import globe, optagent
from shelflab.data import public
from shelflab.globe.chat import ChatOverlap, ChatReflector
from shelflab.globe.chat_editor import ChatEditor
from shelflab.globe.rankers import ChatRanker
from shelflab.models import ledger, local
from shelflab.models.chat import Chat
from shelflab.models.endpoint import Endpoint
from shelflab.models.parallel import overlap
from shelflab.types import Slate

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from fake_server import FakeServer

LATENCY, CONNECTIONS = float(sys.argv[1]) if sys.argv[1:] else 0.2, 32
IDEAL = CONNECTIONS / LATENCY


def serve(addresses):
    server = FakeServer(latency=LATENCY)
    addresses.put(server.url)
    server.serve_forever()


def measure(name, work):
    with tempfile.TemporaryDirectory() as os.environ["SHELFLAB_CACHE"]:
        counts, started, busy = ledger.snapshot(), time.perf_counter(), time.process_time()
        work()
        seconds, busy = time.perf_counter() - started, time.process_time() - busy
    calls = sum(row.get("calls", 0) for row in ledger.since(counts) if row["model"] == "fake")
    rate = calls / seconds
    print(f"| {name} | {calls:,} | {rate:.0f} | {rate / IDEAL:.0%} | {1000 * busy / calls:.1f} |", flush=True)


def main(url):
    def chat(role):
        return Chat(role, Endpoint(model="fake", base_url=url, connections=CONNECTIONS))

    data = public.sample()
    listings = list(data.listings.values())
    slates = [
        Slate(query.text, tuple(listings[start : start + 10]), (n + start // 10) % 10)
        for start in range(0, 60, 10)
        for n, query in enumerate(data.queries)
    ]
    players = globe.SEED_HANDBOOK, ChatEditor(chat("editor")), ChatRanker(chat("ranker"))
    learners = ChatReflector(chat("reflector")), globe.TwoStageModerator(ChatOverlap(chat("moderator")))
    shopper, rewriter = optagent.ChatShopper(chat("shopper")), optagent.ChatRewriter(chat("rewriter"))
    roles = optagent.Roles(optagent.BM25(listings), shopper, rewriter)

    def evolve():
        overlap(lambda query: optagent.evolve(query.text, roles), data.queries[:12])

    async def evolve_in_a_loop():
        evolve()

    with tempfile.TemporaryDirectory() as os.environ["SHELFLAB_CACHE"]:  # load the local models, untimed
        globe.evaluate(slates[::10], *players, guarded=False)
        local.vector("moderator", "warm")
    print("| Loop | Calls | Calls a second | Of the ideal | CPU ms a call |\n|---|---|---|---|---|")
    measure("GLOBE, 600 test episodes", lambda: globe.evaluate(slates, *players, guarded=False))
    batches = [slates[n : n + 100] for n in range(0, 300, 100)]
    measure("GLOBE, 3 training batches of 100", lambda: globe.train(batches, *players, *learners, guarded=False))
    measure("OptAgent, 12 queries", evolve)
    measure("OptAgent, inside a running event loop", lambda: asyncio.run(evolve_in_a_loop()))


if __name__ == "__main__":
    addresses = multiprocessing.Queue()
    multiprocessing.Process(target=serve, args=[addresses], daemon=True).start()
    main(addresses.get(timeout=60))
