"""The figures that GLOBE's paper (arXiv 2610.23709) publishes. None of them was measured here."""

import pandas as pd

MODEL = "GPT-5.4"

# On E-GEO, trained and tested with GPT-5.4. A figure that we could not confirm is left empty.
MAIN = pd.DataFrame(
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
CASE_STUDY = {"gain_before": -1, "gain_after": 4}
