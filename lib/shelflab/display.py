"""HTML for handbooks and edits. All text is escaped."""

import re
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from html import escape

from shelflab.types import FIELDS, Field, Listing

ADDED = "background:#cfe8fa;color:#003a5d;text-decoration:underline"
REMOVED = "background:#fde0cc;color:#7a3000"


def _safe(value: object) -> str:
    """Escaped, with each $ in a tag of its own so that Jupyter does not read two prices as mathematics."""
    return escape(str(value)).replace("$", "<span>$</span>").replace("\n", "<br>")


def _row(cells: Iterable[str], tag: str = "td") -> str:
    return "<tr>" + "".join(f'<{tag} style="text-align:left;vertical-align:top">{c}</{tag}>' for c in cells) + "</tr>"


def table_html(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return f"<table>{_row(header, 'th')}{''.join(_row(map(_safe, row)) for row in rows)}</table>"


def _marked(old: Sequence[str], new: Sequence[str]) -> str:
    pieces = []
    for kind, a, b, c, d in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        removed, added = _safe("".join(old[a:b])), _safe("".join(new[c:d]))
        if kind == "equal":
            pieces.append(added)
            continue
        pieces.append(f'<del style="{REMOVED}">{removed}</del>' if removed else "")
        pieces.append(f'<ins style="{ADDED}">{added}</ins>' if added else "")
    return "".join(pieces)


def marked_html(old: str, new: str) -> str:
    """One text, with its changes marked word by word."""
    return _marked(*(re.findall(r"\w+|\W", text) for text in (old, new)))


def _pieces(listing: Listing, field: Field) -> list[str]:
    if field == "features":
        return [f"• {feature}\n" for feature in listing.features]
    return re.findall(r"\S+\s*", f"{getattr(listing, field)} ")


def diff_html(before: Listing, after: Listing) -> str:
    """The three fields, with added text underlined in blue and removed text struck out in orange."""
    rows = [_row([f"<b>{field}</b>", _marked(_pieces(before, field), _pieces(after, field))]) for field in FIELDS]
    return f"<table>{''.join(rows)}</table>"


def paragraph_html(text: str) -> str:
    return f"<p>{_safe(text)}</p>"
