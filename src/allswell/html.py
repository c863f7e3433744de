"""HTML as the text that a person would see."""

import re
from collections import Counter
from dataclasses import dataclass
from html.parser import HTMLParser

from allswell.text import one_line, shorten

MAX_CHARACTERS = 2_000_000
_LONGEST_LINK = 300

_UNSEEN = {"script", "style", "template", "title", "iframe", "noembed", "noframes"}
_VOID = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr"}
_PARAGRAPHS = {"p", "h1", "h2", "h3", "h4", "h5", "h6", "blockquote", "pre", "hr", "table", "figure"}
_LINES = {"div", "ul", "ol", "li", "dl", "dt", "dd", "tr", "caption", "center", "address", "figcaption", "summary"}
_BLOCKS = _PARAGRAPHS | _LINES | {"article", "aside", "footer", "form", "header", "main", "nav", "section"}
# A start tag ends these open elements, whose end tags are optional.
_ENDS = {
    **dict.fromkeys(_BLOCKS, ("p",)),
    **dict.fromkeys(("td", "th"), ("p", "td", "th")),
    **dict.fromkeys(("dt", "dd"), ("p", "dt", "dd")),
    "li": ("p", "li"),
    "tr": ("p", "td", "th", "tr"),
}
_ZERO = r"(?:0+|0*\.0+)(?:[a-z]+|%)?(?:!important)?;"
_HIDDEN = re.compile(rf";(?:display:none|visibility:hidden|opacity:{_ZERO})")
_FLAT = re.compile(rf";(?:max-)?(?:height|width):{_ZERO}")
_NO_FONT = re.compile(rf";font-size:{_ZERO}")
# Newsletters pad their preview line with these.
_FILLER = re.compile("[\u00ad\u034f\u200b\ufeff]|(?<!\\S)\u200c")


def html_to_text(markup: str) -> str:
    """Takes any markup, however broken, in linear time. A link becomes `label (target)`.

    Text that an attribute or an inline style hides is dropped. Style sheets and colours are not evaluated.
    """
    reader = _Reader()
    # Embedded images make up most of a large page, and must not use up the limit.
    markup = re.sub(r";base64,[\w+/=]+", "", markup)
    mark = "\n[… cut: the rest of a very long page]" if len(markup) > MAX_CHARACTERS else ""
    markup = markup[:MAX_CHARACTERS].replace("\r\n", "\n")
    # html.parser raises on an unknown `<![section` and on a character number of thousands of digits.
    reader.feed(re.sub(r"&#\d{20,};?", "\ufffd", markup.replace("<![", "<! [")) + "\n")
    # What is left is one construct that never ends, on which `close` takes quadratic time.
    if not reader.rawdata.startswith("<!"):
        reader.handle_data(reader.rawdata)
    while len(reader.open) > 1:
        reader.leave()
    lines = (line.rstrip() for line in "".join(reader.parts).split("\n"))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip("\n") + mark


@dataclass(frozen=True)
class _Element:
    tag: str = ""
    hidden: bool = False
    # Unlike `hidden`, a child can undo this: mail layouts set size 0 on a cell and a real size inside it.
    no_font: bool = False
    target: str = ""
    first_part: int = 0


class _Reader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self.open = [_Element()]
        self._depth: Counter[str] = Counter()
        # What is owed before the next text, so that empty elements leave no trace.
        self._breaks = 0
        self._joint = ""
        self._bullet = ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "a":
            self.handle_endtag("a")
        while self.open[-1].tag in _ENDS.get(tag, ()):
            self.leave()
        element = self._element(tag, {name: value or "" for name, value in reversed(attrs)})
        if tag not in _VOID:
            self.open.append(element)
            self._depth[tag] += 1
        if element.hidden:
            return
        self._separate(tag)
        if tag == "br":
            self._breaks += 1
        elif tag == "li":
            self._bullet = "- "
        elif tag in ("td", "th"):
            self._joint = " | "
        elif tag == "img":
            self.handle_data(f" {dict(attrs).get('alt') or ''} ")

    def handle_endtag(self, tag: str) -> None:
        if self._depth[tag]:
            while self.leave() != tag:
                pass

    def handle_data(self, data: str) -> None:
        if self.open[-1].hidden or self.open[-1].no_font:
            return
        data = _FILLER.sub("", data)
        if self._depth["pre"]:
            self._write(data)
            return
        if data[:1].isspace():
            self._joint = self._joint or " "
        if words := one_line(data):
            self._write(words)
            self._joint = " " if data[-1].isspace() else ""

    def leave(self) -> str:
        element = self.open.pop()
        self._depth[element.tag] -= 1
        if element.target:
            label = "".join(self.parts[element.first_part :]).strip()
            if label and _bare(label) != _bare(element.target):
                self.parts.append(f" ({shorten(element.target, _LONGEST_LINK)})")
        if not element.hidden:
            self._separate(element.tag)
        return element.tag

    def _element(self, tag: str, attributes: dict[str, str]) -> _Element:
        parent = self.open[-1]
        style = f";{''.join(attributes.get('style', '').lower().split())};"
        hidden = _HIDDEN.search(style) or (";overflow:hidden" in style and _FLAT.search(style))
        target = attributes.get("href", "").strip() if tag == "a" else ""
        return _Element(
            tag,
            hidden=parent.hidden or tag in _UNSEEN or "hidden" in attributes or bool(hidden),
            no_font=bool(_NO_FONT.search(style)) if ";font-size:" in style else parent.no_font,
            target=target if target.lower().startswith(("http://", "https://", "mailto:")) else "",
            first_part=len(self.parts),
        )

    def _separate(self, tag: str) -> None:
        if tag in _BLOCKS:
            self._breaks = max(self._breaks, 2 if tag in _PARAGRAPHS else 1)
        if tag == "li":
            self._bullet = ""

    def _write(self, text: str) -> None:
        before = "\n" * self._breaks or self._joint
        self.parts.append((before if self.parts else "") + self._bullet + text)
        self._breaks, self._joint, self._bullet = 0, "", ""


def _bare(link: str) -> str:
    return re.sub(r"^(?:https?://|mailto:)", "", link).rstrip("/")
