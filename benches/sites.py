"""The sites that the benchmark crawls, written as static files."""

import gzip
import json
import random
import shutil
import zipfile
from collections.abc import Iterable
from pathlib import Path

WORDS = (
    "oak steel linen copper lamp kettle bench woven small round blue grey crème señor 木 R&amp;D set of with".split()
)
MONTHS = "January February March April May June July August September October November December".split()
PER_LIST = 50


def words(rng: random.Random, count: int) -> str:
    return " ".join(rng.choices(WORDS, k=count))


def card(rng: random.Random, number: int) -> str:
    return f"""
      <li class="card product-card" data-id="{number}">
        <a class="card-link" href="/item/{number}.html"><img src="/file/{number}.bin" alt="" loading="lazy"></a>
        <h3 class="card-title">{words(rng, 4)}</h3>
        <p class="card-text">{words(rng, 24)}</p>
        <span class="price">${rng.randint(100, 250_000) / 100:,.2f}</span>
        <time>{rng.choice(MONTHS)} {rng.randint(1, 28)}, {rng.randint(2001, 2026)}</time>
      </li>"""


def page(title: str, main: str) -> str:
    menu = "".join(f'\n      <li class="menu-item"><a href="/#{word}">{word}</a></li>' for word in WORDS[:12])
    return f"""<!doctype html>
<html lang="en">
  <head><meta charset="utf-8"><title>{title}</title><link rel="stylesheet" href="/site.css"></head>
  <body>
    <nav><ul class="menu">{menu}
    </ul></nav>
    <main>{main}
    </main>
    <script>window.settings = {{ currency: "USD", lazy: true }};</script>
  </body>
</html>
"""


def product(rng: random.Random, number: int, count: int) -> str:
    facts = "".join(f"\n        <tr><th>{name}</th><td>{words(rng, 2)}</td></tr>" for name in WORDS[:8])
    related = "".join(card(rng, rng.randrange(count)) for _ in range(12))
    title = words(rng, 5)
    return page(
        title,
        f"""
      <article id="product">
        <h1>{title}</h1><span class="sku">SKU-{number}</span>
        <span class="price">${rng.randint(100, 250_000) / 100:,.2f}</span>
        <div class="description"><p>{words(rng, 150)}</p><p>{words(rng, 150)}</p></div>
        <table class="facts">{facts}
        </table>
      </article>
      <ul class="related">{related}</ul>""",
    )


def index(paths: Iterable[str]) -> str:
    return page("Index", "".join(f'<a class="list" href="{path}">list</a>\n' for path in paths))


def write(path: Path, text: str) -> None:
    """Writes the file, and beside it the one that the server sends to clients that take gzip."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.with_name(path.name + ".gz").write_bytes(gzip.compress(text.encode(), 4))


def shop(root: Path, size: int) -> None:
    """An index, lists of 50 cards, and `size` product pages of about 9 KB, each with a 20 KB file."""
    rng = random.Random(1)
    lists(root, size)
    (root / "file").mkdir()
    for number in range(size):
        write(root / f"item/{number}.html", product(rng, number, size))
        (root / f"file/{number}.bin").write_bytes(rng.randbytes(20_000))
    entries = "".join(f"<url><loc>ORIGIN/item/{n}.html</loc><lastmod>2026-01-01</lastmod></url>\n" for n in range(size))
    write(root / "sitemap.xml", f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">\n{entries}</urlset>')


def lists(root: Path, size: int) -> None:
    """An index, and `size` cards in lists of 50."""
    rng = random.Random(2)
    numbers = range(size // PER_LIST)
    write(root / "index.html", index(f"/list/{number}.html" for number in numbers))
    for number in numbers:
        cards = "".join(card(rng, number * PER_LIST + at) for at in range(PER_LIST))
        write(root / f"list/{number}.html", page("List", f"<ul>{cards}</ul>"))


def one_page(root: Path, size: int) -> None:
    """One page with `size` cards of about 500 bytes."""
    rng = random.Random(3)
    write(root / "index.html", page("All", "<ul>" + "".join(card(rng, number) for number in range(size)) + "</ul>"))


def api(root: Path, size: int) -> None:
    """One JSON document with `size` records of about 250 bytes."""
    rng = random.Random(4)
    rows = [
        {"id": n, "name": words(rng, 4), "text": words(rng, 24), "offer": {"price": rng.random(), "tags": WORDS[:3]}}
        for n in range(size)
    ]
    write(root / "api.json", json.dumps({"rows": rows}, ensure_ascii=False))


def table(size: int) -> list[list[str]]:
    rng = random.Random(5)
    return [["id", "name", "price"], *([str(n), words(rng, 4), f"{rng.random() * 100:.2f}"] for n in range(size))]


def write_zip(path: Path, members: dict[str, str]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)


def zipped_csv(root: Path, size: int) -> None:
    """A zip that holds `size` rows of CSV."""
    write_zip(root / "rows.zip", {"rows.csv": "\n".join(",".join(row) for row in table(size))})


def workbook(root: Path, size: int) -> None:
    """The least that makes a workbook, with `size` rows."""
    cells = ("".join(f'<c t="inlineStr"><is><t>{cell}</t></is></c>' for cell in row) for row in table(size))
    rows = "".join(f"<row>{row}</row>" for row in cells)
    schemas = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"

    def link(kind: str, target: str) -> str:
        return f'<Relationships><Relationship Id="r1" Type="{schemas}/{kind}" Target="{target}"/></Relationships>'

    sheets = '<sheets><sheet name="Rows" sheetId="1" r:id="r1"/></sheets>'
    members = {
        "_rels/.rels": link("officeDocument", "xl/workbook.xml"),
        "xl/workbook.xml": f'<workbook xmlns:r="{schemas}">{sheets}</workbook>',
        "xl/_rels/workbook.xml.rels": link("worksheet", "worksheets/sheet1.xml"),
        "xl/worksheets/sheet1.xml": f"<worksheet><sheetData>{rows}</sheetData></worksheet>",
    }
    write_zip(root / "rows.xlsx", members)


def saved_pages(source: Path, root: Path, size: int) -> None:
    """An index of `size` pages, which are the HTML files under `source`, over and over."""
    files = sorted(path for path in source.rglob("*.htm*") if path.is_file())
    root.mkdir(parents=True)
    for number, file in enumerate(files):
        shutil.copyfile(file, root / f"{number}.html")
    write(root / "index.html", index(f"/{n % len(files)}.html?copy={n}" for n in range(size)))
