"""The figures that the two papers publish. None of them was measured here."""

import pandas as pd

# GLOBE (arXiv 2610.23709)
GLOBE_MODEL = "GPT-5.4"

# On E-GEO, trained and tested with GPT-5.4. A figure that we could not confirm is left empty.
GLOBE = pd.DataFrame(
    [
        ("prompt_opt", 0.351, 0.441, 3.961, None, None),
        ("static", 1.343, 0.586, 2.628, 0.042, 9),
        ("no_moderator", 1.519, 0.606, None, 0.054, 51),
        ("globe", 1.611, 0.616, 2.172, 0.034, 47),
    ],
    columns=["method", "mrg", "sr", "dsr", "cv", "behaviors"],
).set_index("method")

HELD_OUT = pd.DataFrame(
    [
        ("globe", "Qwen3.5-122B-A10B", 1.522, 0.541, 0.105),
        ("globe", "Gemini-3.5-flash", 1.078, 0.489, 0.246),
        ("prompt_opt", "Qwen3.5-122B-A10B", -0.031, None, None),
        ("prompt_opt", "Gemini-3.5-flash", -0.051, None, None),
    ],
    columns=["method", "ranker", "mrg", "sr", "dsr"],
)

BACKBONES = pd.DataFrame(
    [("GPT-5.4", 1.611, 47), ("Qwen3.5-122B-A10B", 1.507, 29), ("Gemini-3.5-flash", 1.700, 46)],
    columns=["backbone", "mrg", "behaviors"],
)

TRANSFER_LOSS = 0.07
SIGN_TEST = {"n": 9, "improved": 8, "p": 0.020, "adjusted_gain_pp": 5.3}

# OptAgent (arXiv 2510.03771), on 1,000 Etsy queries
OPTAGENT_MODEL = "Gemini-2.5-Flash"
FITNESS = {"original": 0.6100, "single_rewrite": 0.5509, "best_of_n": 0.7199, "optagent": 0.7441}
BY_SEGMENT = {"head": 0.7660, "torso": 0.7377, "tail": 0.6405, "fandom": 0.7969, "multilingual": 0.8547}
ABLATIONS = {"optagent": 0.7441, "no_evolution": 0.6965, "no_crossover": 0.6987, "no_mutation": 0.7419}
GAIN_PERCENT = {"all": 21.98, "tail": 28.67, "Italian": 32.36}  # OptAgent's, over the original query
OTHER_LANGUAGES_OVER_BEST_OF_N = 0.49  # percent
AGREEMENT = 0.552  # Pearson's r between shoppers and humans, over 287 queries
HUMAN_AGREEMENT = 0.532
