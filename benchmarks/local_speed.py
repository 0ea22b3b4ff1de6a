"""Pairs a second for the local ranker and shoppers, side by side with the plain fp32 library call.

python benchmarks/local_speed.py [PAIRS]
"""

import argparse
import copy
import os
import tempfile
import time
import warnings

import numpy as np
import torch
from scipy.stats import spearmanr
from sentence_transformers import CrossEncoder

from shelflab.data import public
from shelflab.models import local, pretrained, runtime
from shelflab.models.parallel import overlap
from shelflab.optagent import shoppers


def int8(model):
    return torch.ao.quantization.quantize_dynamic(
        model, {torch.nn.Linear: torch.ao.quantization.per_channel_dynamic_qconfig}
    )


def rankers(bf16):
    def library(change=lambda model: model):
        model = change(CrossEncoder(pretrained.CROSS_ENCODER, max_length=local.WINDOW, device="cpu"))
        return lambda pairs: model.predict([(query, listing.text) for query, listing in pairs])

    yield "plain fp32 (sorts by length)", library()
    if bf16:
        yield "bf16", library(lambda model: model.to(torch.bfloat16))
    yield "PyTorch int8", library(int8)
    yield "shipped", lambda pairs: overlap(lambda p: local.cross_encode("ranker", p[0], p[1].text), pairs)


def judges(bf16):
    transformers = runtime.quiet_transformers()
    tokenizer = transformers.AutoTokenizer.from_pretrained(pretrained.FLAN)
    plain = transformers.AutoModelForSeq2SeqLM.from_pretrained(pretrained.FLAN, dtype=torch.float32)
    yes, _, no = (tokenizer(answer).input_ids[0] for answer in local.ANSWERS)

    def library(model, by_length=True):
        @torch.inference_mode()
        def score(pairs):
            prompts = [local.ENTAILS.format(product=shoppers.glance(item), query=query) for query, item in pairs]
            order = np.argsort([len(tokenizer(prompt).input_ids) * by_length for prompt in prompts], kind="stable")
            scores = np.empty(len(pairs))
            for rows in np.array_split(order, -(-len(order) // 16)):
                batch = tokenizer([prompts[n] for n in rows], padding=True, return_tensors="pt")
                logits = model(**batch, decoder_input_ids=torch.zeros(len(rows), 1, dtype=torch.long)).logits.float()
                scores[rows] = logits[:, 0, yes] - logits[:, 0, no]
            return scores

        return score

    yield "plain fp32", library(plain, by_length=False)
    yield "fp32, sorted by length", library(plain)
    if bf16:
        yield "bf16, sorted by length", library(copy.deepcopy(plain).to(torch.bfloat16))
    yield "PyTorch int8, sorted by length", library(int8(plain))
    yield (
        "shipped",
        lambda pairs: overlap(lambda p: np.dot(local.fit("shopper", p[0], shoppers.glance(p[1])), [1, 0, -1]), pairs),
    )


def compare(role, variants, pairs):
    baseline = None
    for name, score in variants:
        score(pairs[:4])  # loads the model; these pairs are not timed
        started = time.perf_counter()
        scores = score(pairs[4:])
        rate = len(scores) / (time.perf_counter() - started)
        baseline = baseline or (rate, scores)
        agreement = spearmanr(baseline[1], scores).statistic
        print(f"| {role} | {name} | {rate:.1f} | {rate / baseline[0]:.2f}× | {agreement:.3f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=int, nargs="?", default=128)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    bf16 = torch.cpu._is_avx512_bf16_supported()
    data = public.esci()
    labelled = [(q, data.listings[name]) for q, gains in data.labels.items() for name in gains if name in data.listings]
    pairs = [labelled[n] for n in np.random.default_rng(0).permutation(len(labelled))[: options.pairs + 4]]
    with tempfile.TemporaryDirectory() as os.environ["SHELFLAB_CACHE"]:
        print("| Role | Variant | Pairs a second | Speed | Rank correlation |\n|---|---|---|---|---|")
        compare("ranker", rankers(bf16), pairs)
        compare("shopper", judges(bf16), pairs)
