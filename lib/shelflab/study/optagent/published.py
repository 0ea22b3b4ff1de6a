"""The figures that OptAgent's paper reports: Gemini-2.5-Flash on 1,000 Etsy queries."""

MODEL = "Gemini-2.5-Flash"
FITNESS = {"original": 0.6100, "single_rewrite": 0.5509, "best_of_n": 0.7199, "optagent": 0.7441}
BY_SEGMENT = {"head": 0.7660, "torso": 0.7377, "tail": 0.6405, "fandom": 0.7969, "multilingual": 0.8547}
ABLATIONS = {"optagent": 0.7441, "no_evolution": 0.6965, "no_crossover": 0.6987, "no_mutation": 0.7419}
GAIN_PERCENT = {"all": 21.98, "tail": 28.67, "Italian": 32.36}  # OptAgent's, over the original query
OTHER_LANGUAGES_OVER_BEST_OF_N = 0.49  # percent
AGREEMENT = 0.552  # Pearson's r between shoppers and humans, over 287 queries
HUMAN_AGREEMENT = 0.532
