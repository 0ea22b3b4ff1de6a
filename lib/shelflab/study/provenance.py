"""What made a set of records. It is written when they are computed, and has no say in whether they are reused."""

import platform
import re
import subprocess
from contextlib import suppress
from datetime import UTC, datetime
from importlib import metadata
from typing import Any

from shelflab.models.pretrained import REVISIONS
from shelflab.profiles import Settings
from shelflab.study.fingerprint import PAPERS, settings_used
from shelflab.study.reach import LIBRARY


def _git(*words: str) -> str:
    """Git's answer about the library's folder, or "" if there is none."""
    with suppress(OSError, subprocess.SubprocessError):
        command = ["git", "--no-optional-locks", *words]
        return subprocess.run(command, cwd=LIBRARY, capture_output=True, check=True, timeout=30).stdout.decode().strip()
    return ""


def _packages() -> dict[str, str]:
    """The versions of Python, of shelflab, and of each installed package that it asks for."""
    versions, required = {"python": platform.python_version()}, []
    with suppress(metadata.PackageNotFoundError):
        required = [re.split(r"[^\w.-]", line)[0] for line in metadata.requires("shelflab") or []]
    for name in ["shelflab", *required]:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def provenance(paper: str, settings: Settings) -> dict[str, Any]:
    tracked = bool(_git("ls-files", "__init__.py"))  # an installed copy may lie inside someone else's repository
    return {
        "started": datetime.now(UTC).isoformat(timespec="milliseconds"),
        "commit": _git("rev-parse", "HEAD") if tracked else "",
        "uncommitted_changes": tracked and bool(_git("status", "--porcelain", ":/", ":/!results", ":/!figures")),
        "packages": _packages(),
        "revisions": REVISIONS,
        "settings": settings_used(settings, PAPERS[paper]),
    }


def origin(manifest: dict[str, Any]) -> str:
    """Which shelflab computed these records, in words."""
    if not (made := manifest.get("provenance")):
        return "computed by an earlier version of shelflab, which did not record its commit"
    if not made["commit"]:
        return f"computed by shelflab {made['packages'].get('shelflab', 'of an unknown version')}, outside a checkout"
    return f"computed at commit {made['commit'][:7]}" + " with uncommitted changes" * made["uncommitted_changes"]
