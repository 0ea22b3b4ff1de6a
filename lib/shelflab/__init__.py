"""Rerun, test and extend two product-search papers: GLOBE and OptAgent."""

import os
from importlib import import_module
from typing import Any

# bm25s starts JAX where that is installed, and JAX would reserve three quarters of the GPU's memory.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

# Imported on first use, so that the command line starts at once.
_HOMES = {
    "Listing": "types",
    "Query": "types",
    "read_listings": "data.readers",
    "read_queries": "data.readers",
    "unsupported_claims": "guard",
    "read_labels": "data.readers",
    "optimize": "apply.optimize",
    "merge": "apply.merge",
    "rewrite": "apply.rewrite",
    "load_settings": "profiles",
    "Study": "study.notebook",
}


def __getattr__(name: str) -> Any:
    if name in ("globe", "optagent"):
        return import_module(f"shelflab.{name}")
    if name in _HOMES:
        return getattr(import_module(f"shelflab.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'shelflab' has no attribute {name!r}")
