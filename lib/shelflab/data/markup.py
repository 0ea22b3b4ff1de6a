"""What a shopper sees of a description that holds HTML, WordPress's shortcodes or WooCommerce's escapes."""

import html
import re
from html.entities import html5

MAX_DEPTH = 500  # tags inside tags
BLOCKS = re.compile(r"[bh]r|p|pre|div|li|[oud]l|d[td]|tr|table|h[1-6]|blockquote|section|summary|(fig)?caption")
VOID = re.compile(r"[bh]r|wbr|img|meta|link|input|source|col|embed")
UNSEEN = re.compile(r"del|s|strike|script|style|title|template")
UNSEEN_STYLE = re.compile(r"line-through|display:\s*none|\shidden(=|\s*$)")
IS_HTML = re.compile(r"</[a-z]\w*>|<(?:[bh]r|p|li|img)\b[^<>]*>|<!--", re.I)
TAG = re.compile(r"""<!--.*?(?:-->|\Z)|<(/?)([a-z!?][\w:-]*+)((?:="[^"]*"|='[^']*'|[^<>])*+)>|\Z""", re.I | re.S)
SHORTCODE = re.compile(r"\[/?([a-z][a-z\d_-]*+)(\s[^\[\]]*)?/?\]")
ENTITY = re.compile(r"&#\w{1,8};|&(\w{1,32};)")
RAISED = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


def plain_text(markup: str) -> str:
    """The text that a shop would show, one block a line. Text with no markup comes back as it is."""
    is_html = IS_HTML.search(markup)
    line_break = "<br>" if is_html else "\n"
    text = r"\n".join(part.replace(r"\n", line_break) for part in markup.split(r"\\n"))  # as WooCommerce escapes
    text = _without_shortcodes(text, line_break)
    shown = _without_tags(text) if is_html else unescaped(text)
    return markup if shown == markup else "\n".join(filter(None, (" ".join(s.split()) for s in shown.splitlines())))


def unescaped(text: str) -> str:
    """Decode HTML entities: `Men&#39;s` becomes `Men's`, but `R&D;` stays."""
    return ENTITY.sub(lambda entity: html5.get(entity[1], entity[0]) if entity[1] else html.unescape(entity[0]), text)


def _without_shortcodes(text: str, line_break: str) -> str:
    """Remove shortcodes: `[tags]` with a closing tag, `=` or `_`, unlike `[new]`. Adjacent ones become a line break."""
    closed = set(re.findall(r"\[/([\w-]+)\]", text))
    marked = SHORTCODE.sub(lambda m: "\0" if m[1] in closed or "_" in m[1] or "=" in m[0] else m[0], text)
    return re.sub(r"\0(\s*\0)+", line_break, marked).replace("\0", " ")


def _without_tags(markup: str) -> str:
    markup = re.sub(r"(?i)<sup\b[^<>]*>(\d+)</sup>\s*(/|⁄|&frasl;)\s*", r" \1/", markup)  # 1 1/2, not 11/2
    markup = re.sub(r"(?i)<sup\b[^<>]*>(\d+)</sup>", lambda power: power[1].translate(RAISED), markup)
    breaks_are_tags = "<br" in markup.lower()
    inside, seen = [""], [True]  # the open tags, and whether the text in each is shown
    pieces, end = [], 0
    for tag in TAG.finditer(markup):
        text, end, name = html.unescape(markup[end : tag.start()]), tag.end(), (tag[2] or "").lower()
        wrapped = (breaks_are_tags or inside[-1]) and "pre" not in inside
        if seen[-1]:
            pieces.append(re.sub(r"\s", " ", text) if wrapped else text)
            pieces.append("\n" if BLOCKS.fullmatch(name) else " " if name in ("td", "th") else "")
        if name and name in inside and (tag[1] or name == inside[-1] in ("p", "li", "td", "tr")):
            del inside[-1 - inside[::-1].index(name) :], seen[len(inside) :]
        if name[:1].isalpha() and not (tag[1] or tag[3].endswith("/") or VOID.fullmatch(name)):
            inside.append(name)
            seen.append(seen[-1] and not UNSEEN.fullmatch(name) and not UNSEEN_STYLE.search(tag[3].lower()))
        if len(inside) > MAX_DEPTH + 1:
            raise ValueError(f"Its tags are nested more than {MAX_DEPTH} deep. Close or remove some.")
    return "".join(pieces)
