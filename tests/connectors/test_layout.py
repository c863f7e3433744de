import re
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from allswell.connectors.layout import PLAIN, Markup, split
from allswell.protocols.destination import Line, Link, Message, Section

lines = st.lists(st.text("až🌅 \n", max_size=30), max_size=8)
limits = st.integers(5, 40)


def test_every_string_of_a_message_is_escaped_and_in_its_place():
    section = Section("e", (Line("f", ("g", "h"), (Link("i", "https://e.test"), Link("j"))),))
    message = Message(kind="edition", title="a", lead=("b",), body="c\nd", sections=(section,), footer=("k",))
    markup = Markup(escape=str.upper, link="<{}|{}>".format, title="#{}", heading="*{}", quiet="_{}")
    assert markup.text(message) == "#A\n_B\n\nC\nD\n\n*E\n• F [G, H] (<I|https://e.test>, J)\n\n_K"


def test_only_a_web_address_becomes_a_link():
    assert PLAIN.line(Line("a", links=(Link("b", "javascript:1"), Link("c", "https://e.test/>x")))) == "• a (b, c)"


@given(lines, limits)
def test_parts_fit_and_hold_every_word_in_order(lines, limit):
    parts = split(lines, limit)
    assert all(part.strip() and len(part.encode()) <= limit for part in parts)
    assert "".join("".join(parts).split()) == "".join("".join(lines).split())


@given(st.lists(st.text("ab", min_size=1, max_size=5), min_size=1), limits)
def test_a_line_that_fits_is_never_broken_and_no_part_ends_early(lines, limit):
    parts = split(lines, limit)
    assert "\n".join(parts) == "\n".join(lines)
    assert all(len(part) + 1 + len(rest.split("\n")[0]) > limit for part, rest in pairwise(parts))


@given(st.lists(st.sampled_from(["a", "&amp;"])).map("".join), limits)
def test_an_atom_is_never_broken(line, limit):
    parts = split([line], limit, atoms=re.compile("&amp;|.").findall)
    assert "".join(parts) == line
    assert all(re.fullmatch("(a|&amp;)+", part) for part in parts)
