"""From a page's labelled text to a label and a weight for each of its blocks."""

import re
from collections import Counter, defaultdict
from typing import Any

import numpy as np
from pages import Floats

RUN = 4  # Words in a row by which a block is recognised in the labelled text.
SNIPPET_WEIGHT = 0.12


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def label(labels: dict[str, Any], blocks: list[str]) -> tuple[Floats, Floats]:
    """How much of each block is content, and what a mistake in it costs the page's score."""
    return by_text(labels["text"], blocks) if "text" in labels else by_snippets(labels, blocks)


def by_snippets(labels: dict[str, Any], blocks: list[str]) -> tuple[Floats, Floats]:
    targets, weights = np.zeros(len(blocks)), np.zeros(len(blocks))
    texts = [" ".join(block.split()) for block in blocks]
    for key, target in (("without", 0), ("with", 1)):
        for snippet in labels[key]:
            wanted = " ".join(snippet.split())
            found = [at for at, text in enumerate(texts) if wanted in text]
            targets[found] = target
            weights[found] = SNIPPET_WEIGHT / max(len(found), 1) ** (1 + target)
    return targets, weights


def by_text(text: str, blocks: list[str]) -> tuple[Floats, Floats]:
    block_words = [words(block) for block in blocks]
    lengths = np.array([len(own) for own in block_words], dtype=int)
    starts = np.cumsum(lengths) - lengths
    page, wanted = [word for own in block_words for word in own], words(text)

    # Each run of words, and each short line, is looked for as often as the labelled text has it.
    quotas = Counter(zip(*(wanted[n:] for n in range(RUN))))
    quotas.update(line for line in map(tuple, map(words, text.splitlines())) if 0 < len(line) < RUN)
    places: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for at, run in enumerate(zip(*(page[n:] for n in range(RUN)))):
        if run in quotas:
            places[run].append(at)
    for start, own in zip(starts, block_words):
        if len(own) < RUN and tuple(own) in quotas:
            places[tuple(own)].append(start)

    covered = np.zeros(len(page))
    for run, found in places.items():
        for at in found if len(found) <= quotas[run] else []:
            covered[at : at + len(run)] = 1
    # Of a text that the page repeats, as in a table of contents, the copy amid other content is the one.
    sums = np.concatenate([[0], np.cumsum(covered)])
    for run, found in places.items():
        if len(found) > quotas[run]:
            found.sort(key=lambda at: sums[max(at - 40, 0)] - sums[min(at + 60, len(page))])
            for at in found[: quotas[run]]:
                covered[at : at + len(run)] = 1

    sums = np.concatenate([[0], np.cumsum(covered)])
    shares = (sums[starts + lengths] - sums[starts]) / np.maximum(lengths, 1)
    targets = np.clip((shares - 0.2) / 0.6, 0, 1)
    weights = (lengths + 3.0) ** 0.85 * (lengths > 0)
    content, rest = float(weights @ targets), float(weights @ (1 - targets))
    is_found = sums[-1] > 0.3 * len(wanted)
    return targets, weights / max(content, rest / 6, 50) * is_found
