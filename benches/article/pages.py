"""Labelled pages, and how `article()` sees them."""

import json
import lzma
import subprocess
import threading
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, TypeAlias
from urllib.parse import urlsplit

import numpy as np
from numpy.typing import NDArray

MANUAL_PAGES = 16

Floats: TypeAlias = NDArray[np.float64]


@dataclass
class Page:
    html: bytes
    site: str
    labels: dict[str, Any]
    cut: tuple[int, int] = (0, 0)  # A run of blocks to leave out.

    @property
    def is_held_back(self) -> bool:
        return zlib.crc32(self.site.encode()) % 3 == 0

    def fold(self, folds: int) -> int:
        return zlib.crc32(self.site.encode()) // 3 % folds


def read(path: Path) -> list[Page]:
    with lzma.open(path) if path.suffix == ".xz" else path.open("rb") as lines:
        return [Page(row.pop("html").encode(), site_of(row["url"]), row) for row in map(json.loads, lines)]


def read_manual(folder: Path, describer: "Describer") -> list[Page]:
    """Some pages of a generated manual, labelled by a rule: the content is the `main` element, less its controls."""
    files = sorted(file for file in folder.rglob("*.html") if 4000 < file.stat().st_size < 150_000)
    indexes = [file for file in files if file.stem == "index"]
    chosen = {file for group in (files, indexes) for file in group[:: len(group) // MANUAL_PAGES + 1]}
    pages = [Page(file.read_bytes(), str(folder), {"set": "manuals"}) for file in sorted(chosen)]
    for page, outline in zip(pages, describer.outlines(pages)):
        around: list[set[str]] = []
        for words, parent, _ in outline["holders"]:
            around.append(set(words.split()) | (around[parent] if around else set()))
        is_content = [bool(own & {"<main", "main"}) and not own & {"<nav", "<button", "src"} for own in around]
        page.labels["text"] = "\n".join(text for text, _, holder, _ in outline["blocks"] if is_content[holder])
    return [page for page in pages if page.labels["text"]]


def site_of(url: str) -> str:
    """The name that a site's hosts share. An archive's address ends with the page's own."""
    host = urlsplit("http://" + url.rsplit("://", 1)[-1]).hostname or url
    names = [name for name in host.split(".")[:-1] if name not in ("co", "com", "org", "ac", "gov")]
    return names[-1] if names else host


@dataclass
class Describer:
    """Runs describe.rs. Each page is read with the model in a folder of its own, so that folds can differ."""

    program: Path

    def _run(self, view: str, pages: Sequence[Page], models: Sequence[Path]) -> Iterator[tuple[Any, IO[bytes]]]:
        with subprocess.Popen([self.program, view], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            assert process.stdin and process.stdout

            def feed(pipe: IO[bytes]) -> None:
                with pipe:
                    for page, model in zip(pages, models):
                        pipe.write(f"{len(page.html)} {page.cut[0]} {page.cut[1]} {model}\n".encode() + page.html)

            threading.Thread(target=feed, args=[process.stdin], daemon=True).start()
            for _ in pages:
                yield json.loads(process.stdout.readline()), process.stdout

    def outlines(self, pages: Sequence[Page]) -> list[dict[str, Any]]:
        return [outline for outline, _ in self._run("outline", pages, [Path("none")] * len(pages))]

    def features(self, pages: Sequence[Page], models: Sequence[Path]) -> NDArray[np.uint8]:
        """A row for each block of each page."""
        tables = self._run("features", pages, models)
        return np.vstack(
            [np.frombuffer(out.read(n * rows), np.uint8).reshape(n, rows).T for (n, rows), out in tables if rows]
        )

    def articles(self, pages: Sequence[Page], models: Sequence[Path]) -> list[dict[str, Any]]:
        return [article for article, _ in self._run("article", pages, models)]
