#!/usr/bin/env python3
"""Writes the labelled pages of a corpus into a folder, for score.py.

CORPUS has a JSON object a line, with a page's `url` and `html`, and may be compressed with xz. The labels beside this
script are model-labelled, and are for pages in the development half of WCXB, by Murrough Foley (CC-BY-4.0).
"""

import argparse
import json
import lzma
import sys
from pathlib import Path

from labels import read_labels


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("pages", type=Path, help="the folder to write")
    parser.add_argument("labels", type=Path, nargs="+")
    args = parser.parse_args()
    missing = {label.url: label.page for path in args.labels for label in read_labels(path)}
    args.pages.mkdir(parents=True, exist_ok=True)
    with lzma.open(args.corpus) if args.corpus.suffix == ".xz" else args.corpus.open("rb") as lines:
        for page in map(json.loads, lines):
            if name := missing.pop(page.get("url"), None):
                (args.pages / name).write_bytes(page["html"].encode(errors="replace"))
    if missing:
        sys.exit(f"the corpus lacks {len(missing)} of the labelled pages, such as {next(iter(missing))}")


if __name__ == "__main__":
    main()
