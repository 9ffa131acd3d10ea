#!/usr/bin/env python3
"""Scores `crawl genspider` and `crawl repair` on saved pages. It needs lxml and cssselect, and requests nothing.

LABELS has a JSON object a line, with the keys of `Label` in labels.py. The trials are described in
docs/genspider.md and docs/repair.md.
"""

import argparse
import itertools
import json
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import lxml.html
from labels import Item, Label, Row, agrees, first, has_fields, is_same, parse, read_labels, rows_of
from redesign import redesign

# What a trial was on, and what went wrong, if anything: the kind of fault, and after a semicolon its particulars.
Result = tuple[str, str | None]
NAMES = ["title", "other"]


@dataclass(frozen=True)
class Project:
    """An empty folder in which to run the binary."""

    crawl: Path
    pages: Path
    folder: Path

    def run(self, *args: str | Path) -> subprocess.CompletedProcess[str]:
        return subprocess.run([self.crawl, *args], cwd=self.folder, capture_output=True, text=True, check=False)

    def generate(self, label: Label, example: Row = ()) -> bool:
        examples = [f"--example={name}={value.text}" for name, value in zip(NAMES, example, strict=False) if value]
        return self.run("genspider", "s", self.pages / label.page, "--url", label.url, *examples).returncode == 0

    def items(self, page: Path) -> list[Item]:
        out = self.run("parse", "s", page, "--json").stdout
        return list(json.loads(out)["items"]) if out else []

    @property
    def spider(self) -> Path:
        return self.folder / "spiders/s.toml"


def right_answers(project: Project, label: Label) -> list[list[Row]]:
    root = parse(project.pages / label.page)
    return [rows_of(root.cssselect(each), label) for each in label.each]


def with_examples(project: Project, labels: list[Label]) -> Iterator[Result]:
    label = labels[0]
    answers = right_answers(project, label)
    whole = [row for row in answers[0][1:] if all(row)]
    example = next((row for row in whole if all(value and len(value.text) < 600 for value in row)), whole[0])
    items = project.items(project.pages / label.page) if project.generate(label, example) else []
    is_right = any(agrees(rows, items, NAMES) for rows in answers)
    yield label.page, None if is_right else f"records; {len(items)} items for {len(answers[0])} records"


def without_examples(project: Project, labels: list[Label]) -> Iterator[Result]:
    label = labels[0]
    items = project.items(project.pages / label.page) if project.generate(label) else []
    answers = right_answers(project, label)
    faults = [has_fields(rows, items) for rows in answers]
    yield label.page, f"{faults[0]}; {len(items)} items for {len(answers[0])} records" if all(faults) else None


def no_list(project: Project, labels: list[Label]) -> Iterator[Result]:
    is_right = project.generate(labels[0]) and "\neach = " not in project.spider.read_text()
    yield labels[0].page, None if is_right else "taken for a list"


def from_one_page(project: Project, labels: list[Label]) -> Iterator[Result]:
    rows = [rows_of([parse(project.pages / label.page)], label)[0] for label in labels]
    is_written = project.generate(labels[0], rows[0])
    for label, row in zip(labels[1:], rows[1:], strict=True):
        items = project.items(project.pages / label.page) if is_written else []
        for name, example, value in zip(NAMES, rows[0], row, strict=False):
            if example and value:
                found = items[0].get(name) if len(items) == 1 else None
                fault = f"{name}; {found!r:.60} for {value.text!r:.60}"
                yield f"{label.page} {name}", None if is_same(value, found) else fault


def repair(project: Project, label: Label, removes_field: bool) -> str | None:
    """The saved page lacks the list's first quarter, so the live one has records that it has not seen."""
    saved = parse(project.pages / label.page)
    records = saved.cssselect(label.each[0])
    for record in records[: len(records) // 4]:
        record.drop_tree()
    live = parse(project.pages / label.page)
    records = live.cssselect(label.each[0])
    columns = [[first(record, selector) for record in records] for selector in label.fields]
    rows = rows_of(records, label)
    for element in columns[-1] if removes_field else []:
        if element is not None:
            element.drop_tree()
    kept = [[element for element in column if element is not None] for column in columns]
    redesign(live, records, kept[:-1] if removes_field else kept, label.page)

    project.spider.parent.mkdir()
    for name, root in (("spiders/saved.html", saved), ("live.html", live)):
        (project.folder / name).write_bytes(b"\xef\xbb\xbf<!doctype html>" + lxml.html.tostring(root, encoding="utf-8"))
    fields = [f"{name} = {{ css = {json.dumps(css)} }}" for name, css in zip(NAMES, label.fields, strict=False)]
    start = f'start_urls = [{json.dumps(label.url)}]\ntests = [{{ file = "saved.html" }}]'
    project.spider.write_text(
        "\n".join([start, f"[parse]\neach = {json.dumps(label.each[0])}\n[parse.fields]", *fields])
    )
    run = project.run("repair", "s", "--live", "./live.html", "--write")
    items = project.items(project.folder / "live.html")
    if not removes_field:
        return (
            None
            if run.returncode == 0 and agrees(rows, items, NAMES)
            else f"exit {run.returncode}; {len(items)} items for {len(rows)} records"
        )
    if fields[-1] in project.spider.read_text():
        return None if run.returncode == 1 and "`other`" in run.stderr else "not named"
    # The page may have had the value twice, and then a selector for the other place is right.
    return None if agrees(rows, items, NAMES) else "a wrong selector"


def redesigned(project: Project, labels: list[Label]) -> Iterator[Result]:
    yield labels[0].page, repair(project, labels[0], removes_field=False)


def field_removed(project: Project, labels: list[Label]) -> Iterator[Result]:
    yield labels[0].page, repair(project, labels[0], removes_field=True)


TRIALS: dict[str, tuple[Callable[[Project, list[Label]], Iterator[Result]], Callable[[Label], bool]]] = {
    "examples": (with_examples, lambda label: bool(label.each)),
    "proposal": (without_examples, lambda label: bool(label.each)),
    "no-list": (no_list, lambda label: not label.each),
    "detail": (from_one_page, lambda label: label.site is not None),
    "redesign": (redesigned, lambda label: bool(label.each)),
    "removal": (field_removed, lambda label: bool(label.each) and len(label.fields) > 1),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("crawl", type=Path, help="the binary")
    parser.add_argument("pages", type=Path, help="the folder of saved pages")
    parser.add_argument("labels", type=Path)
    parser.add_argument("--trials", nargs="+", choices=TRIALS, default=list(TRIALS))
    parser.add_argument("--only", nargs="+", default=[""], help="take the pages whose names start with one of these")
    parser.add_argument("--keep", type=Path, help="leave each trial's project in this folder")
    parser.add_argument("--totals", action="store_true", help="do not say which pages fail, as for those held back")
    args = parser.parse_args()
    labels = [label for label in read_labels(args.labels) if label.page.startswith(tuple(args.only))]
    for name in args.trials:
        trial, suits = TRIALS[name]
        results: list[Result] = []
        for _, group in itertools.groupby(filter(suits, labels), key=lambda label: label.site or label.page):
            alike = list(group)
            with tempfile.TemporaryDirectory() as scratch:
                folder = args.keep.resolve() / f"{name}-{alike[0].page}" if args.keep else Path(scratch)
                folder.mkdir(parents=True, exist_ok=not args.keep)
                for subject, fault in trial(Project(args.crawl.resolve(), args.pages.resolve(), folder), alike):
                    results.append((subject, fault))
                    if fault and not args.totals:
                        print(f"  {name} {subject}: {fault}", flush=True)
        if results:
            right = sum(fault is None for _, fault in results)
            kinds = Counter(fault.partition(";")[0] for _, fault in results if fault)
            faults = "".join(f"; {kind}: {count}" for kind, count in kinds.most_common())
            print(f"{name}: {right} of {len(results)} right ({right / len(results):.0%}){faults}", flush=True)


if __name__ == "__main__":
    main()
