"""Scores, each set's as its authors compute it."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import mean
from typing import Any

from block_labels import words
from pages import Page


def runs(text: str, length: int) -> Counter[tuple[str, ...]]:
    found = re.findall(r"\w+", text)
    return Counter(zip(*(found[n:] for n in range(length))))


def tally(labels: dict[str, Any], text: str) -> tuple[int, int, int]:
    """How much is right, how much was found, and how much was wanted."""
    if "text" not in labels:
        flat = " ".join(text.split())
        right, wrong = (
            sum(" ".join(snippet.split()) in flat for snippet in labels[key]) for key in ("with", "without")
        )
        return right, right + wrong, len(labels["with"])
    wanted, found = (
        runs(one, 4) if labels["set"] == "articles" else runs(one.lower(), 1) for one in (labels["text"], text)
    )
    return (wanted & found).total(), found.total(), wanted.total()


def f1(right: float, found: float, wanted: float) -> float:
    return 2 * right / (found + wanted) if found + wanted else 1


def content_score(name: str, tallies: list[tuple[int, int, int]]) -> float:
    if name == "snippets":
        return f1(*map(sum, zip(*tallies)))
    if name == "articles":
        precision, recall = (mean(row[0] / row[whole] for row in tallies if row[whole]) for whole in (1, 2))
        return f1(precision * recall, precision, recall)
    return mean(f1(*row) for row in tallies)


def is_right(fact: str, wanted: str, found: str | None) -> bool:
    """A date is right if its day is; a title or a name if it has the same words."""
    return (found or "")[:10] == wanted[:10] if fact == "published" else words(found or "") == words(wanted)


def report(pages: Sequence[Page], articles: Sequence[dict[str, Any]]) -> str:
    pairs = [(page.labels, article) for page, article in zip(pages, articles)]
    parts = []
    for name in sorted({labels["set"] for labels, _ in pairs}):
        tallies = [tally(labels, article["text"] or "") for labels, article in pairs if labels["set"] == name]
        parts.append(f"{name} {content_score(name, tallies):.3f} ({len(tallies)} pages)")
    for fact in ("title", "author", "published"):
        known = [is_right(fact, labels[fact], article[fact]) for labels, article in pairs if labels.get(fact)]
        parts += [f"{fact} {mean(known):.0%} of {len(known)}"] if known else []
    return ", ".join(parts)
