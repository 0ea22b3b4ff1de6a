"""The claims that neither paper makes, and that we test under the same correction. Each was fixed before the test."""

import pandas as pd

from shelflab.stats import Estimate, estimate
from shelflab.study.claims import Claim
from shelflab.study.compare import difference, mean, select, values
from shelflab.study.globe_metrics import as_trained, untouched
from shelflab.study.notebook import Study
from shelflab.study.optagent import outcomes


def _globe(study: Study) -> dict[str, Estimate]:
    main, controls = study.run("globe_main"), study.run("globe_controls")
    ranker, guarded = study.settings.ranker, main["episodes"] if study.settings.guard else main["episodes"][:0]
    on, unseen, trained = (
        select(guarded, ranker=ranker),
        untouched(pd.concat([guarded, controls["guard_on"]]), study.settings),
        select(as_trained(main), ranker=ranker),
    )
    rivals = pd.concat(study.run(name)["episodes"] for name in ("globe_efficiency", "globe_gepa_peer"))
    half = values(rivals, "mrg", method="globe_plus", budget=0.5)

    def learned(rows: pd.DataFrame) -> pd.Series:
        return values(rows, "mrg", method="globe") - values(rows, "mrg", method="static")

    def lead(rival: str) -> Estimate:
        return estimate(half - values(rivals, "mrg", method=rival, budget=1))

    lost = learned(select(main["published"], ranker=ranker)) if len(main["published"]) else learned(on[:0])
    return {
        "GLOBE beats shuffled feedback (MRG)": difference(controls["episodes"], "mrg", "globe", "shuffled"),
        "An expert's handbook beats GLOBE (MRG)": difference(trained, "mrg", "expert", "globe"),
        "Guard on: GLOBE beats the static handbook (MRG)": estimate(learned(on)),
        "Guard on: GLOBE beats the static handbook on held-out rankers (MRG)": estimate(learned(unseen)),
        "The guard takes away part of what GLOBE learned (MRG)": estimate(lost - learned(on) if len(lost) else lost),
        "On half the work, GLOBE+ beats GLOBE (MRG)": lead("globe"),
        "On half the work, GLOBE+ beats GEPA (MRG)": lead("gepa"),
        "Guard on: GLOBE+ beats GLOBE on held-out rankers (MRG)": difference(unseen, "mrg", "globe_plus", "globe"),
        "Guard on: GLOBE+ beats GLOBE trained with the guard, on held-out rankers (MRG)": difference(
            unseen, "mrg", "globe_plus", "trained_guard_on"
        ),
    }


def _optagent(study: Study) -> dict[str, Estimate]:
    rows = outcomes(study.run("optagent_comparison"), study.run("optagent_plus"))
    new = study.run("optagent_confirmation")["outcomes"]
    pairs = {
        "OptAgent beats the original query": (rows, "optagent", "original"),
        "OptAgent beats best-of-N at equal work": (rows, "optagent", "best_of_n_matched"),
        "OptAgent beats the plain rule": (rows, "optagent", "rule"),
        "OptAgent+ beats the original query": (rows, "optagent_plus", "original"),
        "OptAgent+ beats OptAgent": (rows, "optagent_plus", "optagent"),
        "OptAgent+ beats the plain rule": (rows, "optagent_plus", "rule"),
    }
    found = {
        f"On human labels, {text} (nDCG@10)": difference(own, "ndcg10", *two) for text, (own, *two) in pairs.items()
    }
    return found | {
        "On new queries, OptAgent beats the original query (nDCG@10)": mean(new, "change", method="optagent"),
        "On new queries, OptAgent+ beats the original query (nDCG@10)": mean(new, "change", method="optagent_plus"),
        "On new queries, OptAgent+ beats GPT-4o (nDCG@10)": difference(new, "change", "optagent_plus", "gpt_4o"),
    }


def claims(study: Study) -> list[Claim]:
    found = _globe(study) | _optagent(study)
    note = "This run lacks the method, the guard or the human labels."
    return [Claim("Ours", text, None, ours, note="" if ours.n else note) for text, ours in found.items()]
