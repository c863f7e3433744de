"""What a page points to is there."""

import re
import tomllib
from urllib.parse import unquote, urlsplit

import pytest

from allswell import registry
from support.programs import ROOT

from .pages import PAGES, anchors, blocks, code_spans, links


def local_links(page):
    """Each as written, with the file that it leads to and its anchor."""
    for link in links(page):
        if not (url := urlsplit(link)).scheme:
            yield link, ((ROOT / page).parent / unquote(url.path) if url.path else ROOT / page).resolve(), url.fragment


@pytest.mark.parametrize("page", PAGES)
def test_links_and_anchors_resolve(page):
    broken = [
        link
        for link, target, anchor in local_links(page)
        if not target.exists() or (anchor and unquote(anchor) not in anchors(str(target.relative_to(ROOT))))
    ]
    assert broken == []


def test_every_page_is_linked_from_another():
    linked = {target for page in PAGES for _, target, _ in local_links(page) if target != ROOT / page}
    assert [page for page in PAGES if page != "README.md" and ROOT / page not in linked] == []


def test_the_architecture_has_one_diagram_and_the_real_layers_and_files():
    page = "docs/architecture.md"
    assert len(blocks("mermaid", page=page)) == 1
    paths = [span for span in code_spans(page) if span.endswith((".py", "/")) and not span.startswith("src/")]
    assert [path for path in paths if not (ROOT / "src/allswell" / path).exists()] == []

    table = (ROOT / page).read_text().partition("## Layers")[2].partition("## Decisions")[0]
    shown = [" | ".join(re.findall(r"`(\w+)", cell)) for cell in re.findall(r"^\| (`.*?) \|", table, re.MULTILINE)]
    layers = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"][0]["layers"]
    assert shown == layers[: layers.index("protocols") + 1]


def test_every_connector_says_what_it_was_tested_against():
    rows = re.findall(
        r"^\| \[`(\w+)`\].*\| \S[^|]* \|$", (ROOT / "docs/connectors/README.md").read_text(), re.MULTILINE
    )
    assert set(rows) == {*registry.names("sources"), *registry.names("destinations")}
