"""Labelled pages, and whether a spider's items are the labelled ones. The pages are read with lxml, not with crawl."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urldefrag, urljoin

import lxml.etree
import lxml.html

Element = Any
Item = dict[str, Any]
BLOCKS = "p div li br td th tr h1 h2 h3 h4 h5 h6 blockquote pre dd dt section article aside".split()
# A page is right if this share of its records is found, and this share of the items are records.
ENOUGH = 0.9


@dataclass(frozen=True)
class Label:
    page: str
    url: str
    # Selectors of the records, any of which is right. None for a page about one thing.
    each: list[str] = field(default_factory=list)
    # Selectors, within a record, of its main value and perhaps of another.
    fields: list[str] = field(default_factory=list)
    # Pages that share a site are of one kind, and the first is the one to learn from.
    site: str | None = None


@dataclass(frozen=True)
class Value:
    text: str
    is_time: bool
    link: str | None


Row = tuple[Value | None, ...]


def read_labels(path: Path) -> list[Label]:
    return [Label(**json.loads(line)) for line in path.read_text().splitlines()]


def parse(path: Path) -> Element:
    root = lxml.html.fromstring(path.read_bytes(), parser=lxml.html.HTMLParser(encoding="utf-8"))
    lxml.etree.strip_elements(root, "script", "style", lxml.etree.Comment, with_tail=False)
    return root


def first(record: Element, selector: str) -> Element | None:
    return record if selector == ":scope" else next(iter(record.cssselect(selector)), None)


def text_of(element: Element) -> str:
    pieces = []
    for event, inner in lxml.etree.iterwalk(element, events=("start", "end")):
        pieces.append(" " * (inner.tag in BLOCKS))
        pieces.append((inner.text if event == "start" else inner.tail if inner is not element else "") or "")
    return " ".join("".join(pieces).split())


def value_of(element: Element | None, url: str) -> Value | None:
    if element is None or not (text := text_of(element)):
        return None
    links = element.xpath("ancestor-or-self::a[@href]") or [a for a in element.iter("a") if text_of(a) == text]
    href = links[0].get("href", "#").strip() if links else "#"
    is_time = element.tag == "time" or element.find(".//time") is not None
    return Value(text, is_time, None if href.startswith(("#", "javascript")) else urljoin(url, href))


def rows_of(records: list[Element], label: Label) -> list[Row]:
    rows = [tuple(value_of(first(record, selector), label.url) for selector in label.fields) for record in records]
    return [row for row in rows if any(row)]


def squeezed(text: object) -> str:
    return re.sub(r"[\s\u200b\u00ad]", "", str(text)).lower()


def is_same(wanted: Value | None, found: object, loosely: bool = False) -> bool:
    """A typed value counts if it has the text's digits. `loosely` also takes a little more or less of the text."""
    if wanted is None or found in (None, "", []):
        return (wanted is None) and (loosely or found in (None, "", []))
    if isinstance(found, list):
        return is_same(wanted, found[0], loosely)
    ours, theirs = squeezed(wanted.text), squeezed(found)
    if isinstance(found, int | float):
        return any(re.sub(r"\D", "", n).strip("0") == re.sub(r"\D", "", theirs).strip("0") for n in numbers(wanted))
    if date := re.match(r"(\d{4})-\d\d-(\d\d)", theirs):
        return ours == theirs or wanted.is_time or str(int(date[2])) in ours and date[1][2:] in ours
    shorter, longer = sorted((ours, theirs), key=len)
    return ours == theirs or loosely and shorter in longer and len(longer) <= 1.5 * len(shorter) + 20


def numbers(value: Value) -> list[str]:
    return re.findall(r"\d+(?:[., \u202f]\d+)*", value.text)[:1]


def agrees(rows: list[Row], items: list[Item], names: list[str], loosely: bool = False) -> bool:
    """Whether the items, in the fields with these names, are the rows, and not each of them several times."""
    matched = set()
    hits = 0
    at = 0
    for item in items:
        # Items come in the order of the page, so the search starts at the last match.
        for number in (*range(at, len(rows)), *range(at)):
            if all(is_same(value, item.get(name), loosely) for value, name in zip(rows[number], names, strict=False)):
                matched.add(rows[number])
                hits += 1
                at = number + 1
                break
    return len(matched) >= ENOUGH * len(set(rows)) and min(hits, len(rows)) >= ENOUGH * len(items)


def has_fields(rows: list[Row], items: list[Item]) -> str | None:
    """For a spider that chose its own fields: what is wrong with its items, if anything."""
    names = list(items[0]) if items else []
    main = next((name for name in names if agrees([row[:1] for row in rows], items, [name], loosely=True)), None)
    if main is None:
        return "records"
    if len(rows[0]) > 1 and not any(agrees(rows, items, [main, name], loosely=True) for name in names):
        return "second field"
    links = {urldefrag(row[0].link).url for row in rows if row[0] and row[0].link}
    found = {
        urldefrag(value).url for item in items for value in item.values() if isinstance(value, str) and "/" in value[:9]
    }
    is_linked = len(links) * 2 > len(rows)
    return (
        "link"
        if is_linked
        and len({link.split("?")[0] for link in links} - {link.split("?")[0] for link in found}) > 0.1 * len(links)
        else None
    )
