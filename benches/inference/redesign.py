"""Changes a page as a redesign would: other class names, ids and tags, and other nesting."""

import hashlib
import random

import lxml.html
from labels import Element

RENAMED = ("class", "id", "data-testid", "data-test", "itemprop")
OTHER_TAGS = {"h2": "h3", "h3": "h4", "h4": "h3", "article": "section", "time": "span"}
CANNOT_BE_WRAPPED = ("tr", "td", "th", "li", "dt", "dd")


def scrambled(name: str) -> str:
    """Letters, so that the new name looks as good as the old."""
    digest = hashlib.sha256(name.encode()).digest()
    return "".join("bdfgklmnprst"[byte % 12] + "aeiou"[byte % 5] for byte in digest[:4])


def wrap(element: Element, tag: str, name: str) -> None:
    wrapper = lxml.html.Element(tag, {"class": name})
    wrapper.tail, element.tail = element.tail, None
    element.addprevious(wrapper)
    wrapper.append(element)


def redesign(root: Element, records: list[Element], columns: list[list[Element]], seed: str) -> None:
    """`columns` has the elements of each field. They stay in the tree, so their values can be read afterwards."""
    chance = random.Random(seed)
    for number, column in enumerate([records, *columns]):
        wraps, changes_tag = chance.random() < 0.7, chance.random() < 0.5
        for element in column:
            if changes_tag:
                element.tag = OTHER_TAGS.get(element.tag, element.tag)
            if wraps and element.tag not in CANNOT_BE_WRAPPED:
                is_inline = element.tag in ("a", "span", "b", "strong", "time", "bdi")
                wrap(element, "span" if is_inline else "div", f"wrapper{number}")
    for element in root.iter("*"):
        for attribute in RENAMED:
            if value := element.get(attribute):
                element.set(attribute, " ".join(map(scrambled, value.split())))
