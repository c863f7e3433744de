"""HTML as the text that a person would see. Beautiful Soup parses it and markdownify lays it out."""

import re
from typing import Any

from bs4 import BeautifulSoup, Tag
from bs4.builder._htmlparser import HTMLParserTreeBuilder
from bs4.element import NavigableString
from markdownify import MarkdownConverter

from allswell.text import head, one_line, shorten

MAX_CHARACTERS = 2_000_000
MAX_TAGS = 100_000
# The converter recurses, so what is nested deeper keeps its words but loses its layout.
_DEEPEST = 100
# Each level of quotation goes over all the lines in it again.
_MOST_QUOTED = 5
_LONGEST_LINK = 300

_UNSEEN = {"script", "style", "template", "title", "iframe", "noembed", "noframes"}
_LINES = {"div", "dl", "dt", "dd", "caption", "center", "address", "figcaption", "summary", "details", "option"}
_LINES |= {"article", "aside", "footer", "form", "header", "main", "nav", "section"}
_PARAGRAPHS = {"p", "h1", "h2", "h3", "h4", "h5", "h6", "hr", "figure"}
# A start tag ends these open elements. Python's parser does not know which end tags are optional.
_ENDS = {
    **dict.fromkeys(_LINES | _PARAGRAPHS | {"ul", "ol", "table", "blockquote", "pre"}, ("p",)),
    **dict.fromkeys(("td", "th"), ("p", "td", "th")),
    **dict.fromkeys(("dt", "dd"), ("p", "dt", "dd")),
    "a": ("a",),
    "li": ("p", "li"),
    "tr": ("p", "td", "th", "tr"),
}
_ZERO = r"(?:0+|0*\.0+)(?:[a-z]+|%)?(?:!important)?;"
_HIDDEN = re.compile(rf";(?:display:none|visibility:(?:hidden|collapse)|opacity:{_ZERO})")
_FLAT = re.compile(rf";(?:max-)?(?:height|width):{_ZERO}")
_NO_FONT = re.compile(rf";font-size:{_ZERO}")
# Newsletters pad their preview line with these.
_FILLER = re.compile("[\u00ad\u034f\u200b\ufeff]|(?<!\\S)\u200c")
# Stands for a space that must survive the final tidying.
_KEPT = "\0"
# Marks an element whose own text has no size. No real attribute has a space in its name.
_TINY = "no font"


def html_to_text(markup: str) -> str:
    """Takes any markup, however broken. A link becomes `label (target)`, and a quotation's lines start with `>`.

    Text that an attribute or an inline style hides is dropped. Style sheets and colours are not evaluated.
    """
    # Embedded images make up most of a large page, and must not use up the limit.
    markup = re.sub(r";base64,[\w+/=]+", "", markup)
    start = "<".join(head(markup, MAX_CHARACTERS).split("<", MAX_TAGS + 1)[: MAX_TAGS + 1])
    builder = HTMLParserTreeBuilder(multi_valued_attributes=None, on_duplicate_attribute="ignore")
    # Otherwise a stray `&#` turns the rest of the markup into text, with all that it hides.
    builder.parser_args[1]["convert_charrefs"] = True
    page = _AsInABrowser(_defused(start), builder=builder)
    _drop_unseen(page)
    mark = "\n[… cut: the rest of a very long page]" if len(start) < len(markup) else ""
    return _tidy(_Plain().convert_soup(page)) + mark


def _defused(markup: str) -> str:
    """Without what makes Python's parser raise, or take quadratic time."""
    markup = re.sub(r"&#\d{20,};?", "\ufffd", markup.replace("<![", "<! [").replace("\r\n", "\n").replace(_KEPT, ""))
    if (comment := markup.find("<!--", markup.rfind("-->") + 1)) >= 0:
        markup = markup[:comment]
    closed = markup.rfind(">") + 1
    # The first tag stops a warning that the text looks like XML. The last ends any tag or quotation that is open.
    return f"""<body>{markup[:closed]}{markup[closed:].replace("<", "&lt;")}<wbr a="'">"""


class Page(BeautifulSoup):
    """The library's tree, in time that follows the size of the markup."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        self._void: list[Tag] = []
        super().__init__(*arguments, **options)
        for tag in self._void:
            tag.can_be_empty_element = True

    def handle_starttag(self, name: str, *arguments: Any, **options: Any) -> Tag | None:
        tag = super().handle_starttag(name, *arguments, **options)
        if tag and tag.can_be_empty_element:
            # Left to the library, each is put on a list that every later end tag searches.
            tag.can_be_empty_element = False
            self._void.append(tag)
            self.handle_endtag(name)
        return tag


class _AsInABrowser(Page):
    def handle_starttag(self, name: str, *arguments: Any, **options: Any) -> Tag | None:
        while self.currentTag is not None and self.currentTag.name in _ENDS.get(name, ()):
            self.handle_endtag(self.currentTag.name)
        return super().handle_starttag(name, *arguments, **options)


def _drop_unseen(page: Tag) -> None:
    too_deep = []
    waiting = [(page, 0, 0, False)]
    while waiting:
        tag, depth, quoted, tiny = waiting.pop()
        style = f";{''.join(str(tag.get('style', '')).lower().split())};"
        # Mail layouts set size 0 on a cell and a real size inside it, so a child can undo this.
        tiny = bool(_NO_FONT.search(style)) if ";font-size:" in style else tiny
        if _is_hidden(tag, style):
            tag.clear()
            tag.name = "span"
        if tag.name == "blockquote" and (quoted := quoted + 1) > _MOST_QUOTED:
            tag.name = "div"
        if tiny:
            tag.attrs |= {_TINY: "", "alt": ""}
        if depth == _DEEPEST:
            too_deep.append(tag)
        waiting += [(child, depth + 1, quoted, tiny) for child in tag.contents if isinstance(child, Tag)]
    for tag in too_deep:
        tag.string = " ".join(text for text in tag.descendants if isinstance(text, str) and _is_seen(text))
        tag.attrs.pop(_TINY, None)


def _is_hidden(tag: Tag, style: str) -> bool:
    clipped = ";overflow:hidden" in style and _FLAT.search(style)
    return tag.name in _UNSEEN or tag.has_attr("hidden") or bool(clipped or _HIDDEN.search(style))


def _is_seen(text: Any) -> bool:
    """Comments and declarations are strings too, with a prefix."""
    return not text.PREFIX and _TINY not in text.parent.attrs


class _Plain(MarkdownConverter):
    """No marks for emphasis, and no grid: most tables in mail are layout, and every character is paid for."""

    def get_conv_fn(self, name: str) -> Any:
        if name in _LINES or name in _PARAGRAPHS:
            gap = "\n" if name in _LINES else "\n\n"
            return lambda tag, text, parent_tags: _block(text, gap)
        marked = ("a", "img", "br", "td", "th", "tr", "table", "ul", "ol", "li", "blockquote", "pre", "del", "s", "sup")
        return getattr(self, f"convert_{name}") if name in marked else None

    def process_text(self, el: NavigableString, parent_tags: set[str]) -> str:
        if not _is_seen(el):
            return ""
        text = _FILLER.sub("", el)
        return text if "pre" in parent_tags else re.sub(r"\s+", " ", text)

    def convert_a(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        label, target = text.strip(), str(el.get("href", "")).strip()
        if not label or not re.match(r"https?://|mailto:", target, re.IGNORECASE) or _bare(label) == _bare(target):
            return text
        return f"{text.rstrip()} ({shorten(target, _LONGEST_LINK)}){text[len(text.rstrip()) :]}"

    def convert_sup(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        # Or $19 and 99 cents would read as $1999.
        return f"^{text}" if text[:1].isdigit() else text

    def convert_img(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return f" {one_line(str(el.get('alt', '')))} "

    def convert_br(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        # The space keeps the converter from merging two breaks into one.
        return f" \n {text}" if "pre" not in parent_tags else f"\n{text}"

    def convert_td(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        cell = text.strip()
        return f"\n{cell}\n" if "\n" in cell or "tr" not in parent_tags else cell and f"{cell} | "

    convert_th = convert_td

    def convert_tr(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return "\n" + text.replace(" | \n", "\n").removesuffix(" | ").strip() + "\n"

    def convert_li(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        # Numbering them would take the converter quadratic time.
        return f"\n- {text.strip()}\n" if text.strip() else ""

    def convert_blockquote(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return "\n\n" + "\n".join(f"> {line}" for line in _tidy(text, _KEPT).splitlines()) + "\n\n"

    def convert_pre(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return "\n\n" + text.strip("\n").replace(" ", _KEPT) + "\n\n"


def _block(text: str, gap: str) -> str:
    """One that holds only a line break is how mail programs write an empty line."""
    return f"{gap}{text.strip()}{gap}" if text.strip() else "\n\n" if " \n " in text else gap


def _tidy(text: str, kept: str = " ") -> str:
    lines = (re.sub(" +", " ", line).strip(" ").replace(_KEPT, kept).rstrip() for line in text.split("\n"))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip("\n")


def _bare(link: str) -> str:
    return re.sub(r"^(?:https?://|mailto:)", "", link).rstrip("/")
