#!/usr/bin/env python3
"""Fits the model of `article()` to labelled pages. README.md, beside this file, describes them and the method."""

import argparse
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import block_labels
import lightgbm
import numpy as np
import pages as corpus
import scores
from numpy.typing import NDArray
from pages import Describer, Floats, Page
from scipy import optimize, sparse, special

ROOT = Path(__file__).resolve().parents[2]
FOLDS = 4
SET_WEIGHTS = {"articles": 4.0, "shortened": 0.5}  # The smallest set would otherwise go unheard.
FEWEST_SITES = {"markup_words": 10, "text_words": 20}  # So that no word stands for one site.
WORD_PENALTY = 0.15
SMALLEST_WORD_WEIGHT = 0.04
SURE_SAMPLE_WEIGHT = 0.006  # Lighter blocks are sampled, which makes fitting several times faster.
FORESTS = {"first_forest": (100, 0.14), "second_forest": (200, 0.045)}  # Trees, and the learning rate.
TREES = {
    "objective": "cross_entropy",
    "num_leaves": 32,
    "min_data_in_leaf": 100,
    "min_sum_hessian_in_leaf": 30,
    "lambda_l2": 100,
    "feature_fraction": 0.25,
    "boost_from_average": False,
    "use_missing": False,
    "force_col_wise": True,
    "num_threads": 1,
    "verbose": -1,
}

Mask: TypeAlias = NDArray[np.bool_]


class Blocks:
    """The blocks of all pages, end to end, and the sample of them that is fitted."""

    def __init__(self, pages: Sequence[Page], outlines: list[dict[str, Any]]) -> None:
        labelled = [
            block_labels.label(page.labels, [row[0] for row in own["blocks"]]) for page, own in zip(pages, outlines)
        ]
        weights = np.concatenate(
            [own * SET_WEIGHTS.get(page.labels["set"], 1) for page, (_, own) in zip(pages, labelled)]
        )
        self.sample = np.random.default_rng(0).random(len(weights)) * SURE_SAMPLE_WEIGHT < weights
        self.weights = np.maximum(weights, SURE_SAMPLE_WEIGHT)[self.sample]
        self.targets = np.concatenate([targets for targets, _ in labelled])[self.sample]
        counts = [len(outline["blocks"]) for outline in outlines]
        self.folds = np.repeat([page.fold(FOLDS) for page in pages], counts)[self.sample]


def shortened(page: Page, outline: dict[str, Any]) -> Page | None:
    """An article with only its first few paragraphs. Few labelled ones are so short that the rest outweighs them."""
    if "text" not in page.labels or page.labels.get("type", "article") != "article" or len(page.html) % 2:
        return None
    texts = [row[0] for row in outline["blocks"]]
    content = np.flatnonzero(block_labels.label(page.labels, texts)[0] > 0.5)
    lengths = np.cumsum([len(texts[at]) for at in content])
    kept = int(np.searchsorted(lengths, 150 + len(page.html) % 900)) + 1
    if kept * 2 > len(content):
        return None
    text = "\n".join(texts[at] for at in content[:kept])
    return Page(page.html, page.site, {"set": "shortened", "text": text}, (content[kept], content[-1] + 1))


def word_table(texts: list[str], sites: list[str], fewest_sites: int) -> tuple[list[str], Any]:
    """The words that enough sites use, and a row for each text that is scaled as lexicon.rs scales it."""
    users: dict[str, set[str]] = {}
    for text, site in set(zip(texts, sites)):
        for word in text.split(" "):
            users.setdefault(word, set()).add(site)
    vocabulary = sorted(word for word, own in users.items() if len(own) >= fewest_sites and word.isprintable() and word)
    numbers = {word: number for number, word in enumerate(vocabulary)}
    rows = [text.split(" ") for text in texts]
    cells = [(len(row) ** -0.5, at, numbers[word]) for at, row in enumerate(rows) for word in row if word in numbers]
    values, row_numbers, columns = zip(*cells)
    return vocabulary, sparse.csr_array((values, (row_numbers, columns)), shape=(len(texts), len(vocabulary)))


class Words:
    """A logistic regression on the words of each block's text and of the elements around it."""

    def __init__(self, pages: Sequence[Page], outlines: list[dict[str, Any]], blocks: Blocks) -> None:
        rows: list[tuple[str, str, list[float]]] = []
        holders: list[tuple[str, str]] = []
        paths = []
        is_sampled = iter(blocks.sample)
        for page, outline in zip(pages, outlines):
            numbers: dict[int, int] = {}
            for text, words, holder, linked in (row for row in outline["blocks"] if next(is_sampled)):
                while holder:
                    markup, parent, distinction = outline["holders"][holder]
                    if holder not in numbers:
                        numbers[holder] = len(holders)
                        holders.append((markup, page.site))
                    paths.append((distinction, len(rows), numbers[holder]))
                    holder = parent
                length = len(text.encode())
                rows.append((words, page.site, [3, np.log(length), 3 * min(linked / length, 1), 3 * (length > 100)]))
        markup_words, in_holders = word_table(
            [h[0] for h in holders], [h[1] for h in holders], FEWEST_SITES["markup_words"]
        )
        text_words, in_text = word_table([r[0] for r in rows], [r[1] for r in rows], FEWEST_SITES["text_words"])
        values, row_numbers, columns = zip(*paths)
        around = sparse.csr_array((values, (row_numbers, columns)), shape=(len(rows), len(holders)))
        # Length and links are fitted too, so that the words do not have to stand for them.
        self.table = sparse.hstack([around @ in_holders, in_text, sparse.csr_array([row[2] for row in rows])]).tocsr()
        self.vocabularies = {"markup_words": markup_words, "text_words": text_words}

    def fit(self, blocks: Blocks, rows: Mask, folder: Path) -> None:
        table, targets, weights = self.table[rows], blocks.targets[rows], blocks.weights[rows]
        # Scaling each word by its frequency makes the search converge in few steps.
        scale = (table.power(2).T @ weights * 0.15 + WORD_PENALTY) ** -0.5

        def loss(scaled: Floats) -> tuple[float, Floats]:
            own = scaled * scale
            odds = table @ own
            value = weights @ (np.logaddexp(0, odds) - targets * odds) + WORD_PENALTY / 2 * own @ own
            return value, (table.T @ (weights * (special.expit(odds) - targets)) + WORD_PENALTY * own) * scale

        best = optimize.minimize(loss, np.zeros(table.shape[1]), jac=True, method="L-BFGS-B", options={"maxiter": 50})
        fitted = iter(best.x * scale)
        for name, vocabulary in self.vocabularies.items():
            lines = (
                f"{word} {weight:.2f}\n"
                for word, weight in zip(vocabulary, fitted)
                if abs(weight) >= SMALLEST_WORD_WEIGHT
            )
            (folder / f"{name}.txt").write_text("".join(lines))


def tree_line(tree: dict[str, Any]) -> str:
    """A tree in the form that forest.rs reads. LightGBM too gives the right side of split n the leaf n + 1."""
    splits, values = {}, {}

    def read(node: dict[str, Any]) -> int:
        if "split_index" not in node:
            values[node.get("leaf_index", 0)] = round(node["leaf_value"] * 1000)
            return int(node.get("leaf_index", 0))
        leaf, _ = read(node["left_child"]), read(node["right_child"])
        splits[node["split_index"]] = f"{leaf},{node['split_feature']},{int(node['threshold'])}"
        return leaf

    read(tree["tree_structure"])
    return " ".join([*(splits[n] for n in sorted(splits)), "=", *(str(values[n]) for n in sorted(values))]) + "\n"


def fit_forest(name: str, features: NDArray[np.uint8], blocks: Blocks, rows: Mask, folder: Path) -> None:
    count, rate = FORESTS[name]
    data = lightgbm.Dataset(features[rows].astype(np.float32), blocks.targets[rows], weight=blocks.weights[rows] * 100)
    booster = lightgbm.train({**TREES, "learning_rate": rate}, data, count)
    (folder / f"{name}.txt").write_text("".join(map(tree_line, booster.dump_model()["tree_info"])))


def fit(describer: Describer, pages: Sequence[Page], work: Path) -> tuple[Path, list[Path]]:
    """The folder of the model, and for each page that of a model which has not seen its site."""
    outlines = describer.outlines(pages)
    short = [page for page in map(shortened, pages, outlines) if page]
    given, pages, outlines = len(pages), [*pages, *short], outlines + describer.outlines(short)
    blocks = Blocks(pages, outlines)
    folders = [work / str(fold) for fold in range(FOLDS + 1)]
    unseen = [folders[page.fold(FOLDS)] for page in pages]

    def parts() -> Iterator[tuple[Mask, Path]]:
        """Each fold's model is fitted to the other folds, and the last model to all."""
        return ((blocks.folds != fold, folder) for fold, folder in enumerate(folders))

    words = Words(pages, outlines, blocks)
    for rows, folder in parts():
        folder.mkdir(parents=True)
        words.fit(blocks, rows, folder)
    # Each stage learns from what the stages before it say of sites that they have not seen, as they will in use.
    for name in FORESTS:
        features = describer.features(pages, unseen)[blocks.sample]
        for rows, folder in parts():
            fit_forest(name, features, blocks, rows, folder)
    return folders[-1], unseen[:given]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", type=Path, help="labelled pages, as JSON Lines, perhaps in xz")
    parser.add_argument("--manual", type=Path, action="append", default=[], help="a folder of generated documentation")
    parser.add_argument("--hold-back", action="store_true", help="leave out a third of the sites, and score them")
    parser.add_argument("--describer", type=Path, default=ROOT / "target/release/examples/describe_pages")
    parser.add_argument("--output", type=Path, default=ROOT / "src/article/model")
    args = parser.parse_args()

    describer, everything = Describer(args.describer), corpus.read(args.pages)
    pages = [page for page in everything if not (args.hold_back and page.is_held_back)]
    pages += [page for folder in args.manual for page in corpus.read_manual(folder, describer)]
    with tempfile.TemporaryDirectory() as work:
        model, unseen = fit(describer, pages, Path(work))
        print("cross-validated:", scores.report(pages, describer.articles(pages, unseen)))
        shutil.copytree(model, args.output, dirs_exist_ok=True)
    if args.hold_back:
        held = [page for page in everything if page.is_held_back]
        print("held back:", scores.report(held, describer.articles(held, [args.output] * len(held))))


if __name__ == "__main__":
    main()
