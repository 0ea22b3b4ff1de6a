"""The starting handbook: the nine general methods of GEO (arXiv 2311.09735), worded for product listings."""

from shelflab.globe.handbook import Behavior, Handbook

SEED_HANDBOOK = Handbook(
    (
        Behavior(
            "B001",
            "Keywords",
            "Work in more of the keywords that people use for this kind of product.",
            ("title", "features", "description"),
        ),
        Behavior(
            "B002",
            "Statistics",
            "Give concrete figures, such as size, capacity or weight, in place of vague praise.",
            ("title", "features"),
        ),
        Behavior(
            "B003",
            "Quotations",
            "Add a short quotation about the product from a customer or an expert.",
            ("features", "description"),
        ),
        Behavior(
            "B004",
            "Sources",
            "Back a claim with its source, such as a standard, a certificate or a test.",
            ("features", "description"),
        ),
        Behavior(
            "B005",
            "Authority",
            "Write in a confident, persuasive voice that gives a reason to trust the product.",
            ("features", "description"),
        ),
        Behavior(
            "B006",
            "Fluency",
            "Improve the wording so that it reads smoothly and naturally.",
            ("title", "features", "description"),
        ),
        Behavior(
            "B007",
            "Plain language",
            "Say it in short, simple words that anyone understands.",
            ("title", "features", "description"),
            conflicts=("B008", "B009"),
        ),
        Behavior(
            "B008",
            "Technical terms",
            "Use the precise technical terms for the product's materials, parts and workings.",
            ("title", "features"),
        ),
        Behavior(
            "B009",
            "Distinctive words",
            "Use vivid, uncommon words that set the product apart.",
            ("title", "description"),
        ),
    )
)
