"""What the benchmark times. In spiders and arguments, ORIGIN is the site, STORE the database and SIZE the size."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import sites


@dataclass(frozen=True)
class Scenario:
    name: str
    site: Callable[[Path, int], None]
    size: int
    unit: str
    spider: str
    # The work of the same name in scrapy_peer.py, if Scrapy can do this.
    peer: str | None
    arguments: str = "-O items.jsonl"
    peer_arguments: str = "-O items.jsonl"
    # How it is served: plain, tls, http2, hosts or distant.
    server: str = "plain"
    store: str = ""
    # Whether the timed run follows another in the same folder, which fills a cache or a feed.
    is_second_run: bool = False
    # Whether the size is that many copies of the spider, which run together as a project.
    is_project: bool = False
    # The arguments of an untimed run before it, in the same folder, which writes an archive.
    first_run: str = ""


START = 'start_urls = "ORIGIN/index.html"\n'
TO_PRODUCTS = 'parse.follow = [{ css = "a.list" }, { css = "a.card-link", callback = "parse_item" }]\n'
PRODUCT = """[parse_item.fields]
url = "{{ response.url }}"
title = "h1"
sku = ".sku"
price = { css = "#product .price", type = "number" }
description = ".description"
finish = ".facts tr:nth-child(2) td"
"""
SHOP = START + TO_PRODUCTS + PRODUCT
XPATH = f"""{START}
parse.follow = [{{ xpath = "//a[@class='list']" }}, {{ xpath = "//a[@class='card-link']", callback = "parse_item" }}]
[parse_item.fields]
url = "{{{{ response.url }}}}"
title = "//h1"
sku = "//span[@class='sku']/text()"
price = {{ xpath = "//article//span[contains(@class, 'price')]", type = "number" }}
description = "//div[@class='description']"
finish = "//th[.='steel']/following-sibling::td[1]"
"""
RULES = (
    START + "rules = [{ allow = '/list/' }, { allow = '/item/', callback = 'parse_item', follow = true }]\n" + PRODUCT
)
SITEMAP = 'sitemap_urls = "ORIGIN/sitemap.xml"\nsitemap_rules.callback = "parse_item"\n' + PRODUCT
MARKDOWN = START + TO_PRODUCTS + 'parse_item.fields = { url = "{{ response.url }}", content = "{{ article() }}" }\n'
HOSTS = (
    """[[start]]
each = "{{ range(SIZE) }}"
url = "http://127.1.{{ this // 4 // 250 }}.{{ this // 4 % 250 + 1 }}:{{ 'ORIGIN'.split(':')[2] }}/item/{{ this }}.html"
callback = "parse_item"
"""
    + PRODUCT
)
SMALL = 'start = [{ url = "ORIGIN/item/0.html", callback = "parse_item" }]\n' + PRODUCT
CARDS = START + '[parse]\nfollow = "a.list"\neach = "li.card"\n[parse.fields]\n'
RECORDS = (
    CARDS
    + """url = { css = "a::attr(href)", type = "url" }
title = "h3"
text = ".card-text"
price = { css = ".price", type = "number" }
"""
)
TEMPLATES = (
    CARDS
    + """title = "{{ css('h3') | upper }}"
slug = "{{ title.lower().split() | join('-') }}"
price = "{{ css('.price') | to('number') * 1.2 | round(2) }}"
band = "{{ 'dear' if price > 1000 else 'cheap' }}"
"""
)
CHANGES = RECORDS + '[[pipelines]]\ntype = "changes"\nkey = "url"\nemit = ["new", "changed", "removed", "same"]\n'
DATES = CARDS + 'day = { css = "time", type = "date" }\n'
FILES = (
    CARDS
    + 'file = { css = "img::attr(src)", type = "url" }\n[[pipelines]]\ntype = "files"\nfield = "file"\nstore = "files"\n'
)
FILES_TO_S3 = FILES.replace('store = "files"', 'store = "STORE"')
SQL = RECORDS + '[[pipelines]]\ntype = "sql"\nurl = "STORE"\ntable = "cards"\nkey = "url"\n'
API = """start_urls = "ORIGIN/api.json"
parse.each = { json = "rows" }
parse.fields = { id = { json = "id" }, name = { json = "name" }, price = { json = "offer.price" } }
"""
ROWS = """parse.each.json = "@"
parse.fields = { id.json = "id", name.json = "name", price = { json = "price", type = "decimal" } }
"""
ZIP = 'start_urls = "ORIGIN/rows.zip"\nparse.unpack = "*.csv"\n' + ROWS
WORKBOOK = 'start_urls = "ORIGIN/rows.xlsx"\n' + ROWS
SAVED = f"""{START}parse.follow = {{ css = "a.list", callback = "parse_page" }}
[parse_page.fields]
title = "title"
headings = {{ css = "h1, h2", all = true }}
links = {{ css = "a::attr(href)", all = true }}
"""
START_UP = Scenario("Start-up", sites.one_page, 1, "page", RECORDS, "records")


def scenarios(saved_pages: Path | None) -> list[Scenario]:
    shop = partial(Scenario, site=sites.shop, size=2000, unit="pages", spider=SHOP, peer="shop")
    records = partial(Scenario, site=sites.lists, size=20_000, unit="items", spider=RECORDS, peer="records")
    trust = "-O items.jsonl -s download_ca_file=../ca.pem"
    h2 = '-O items.jsonl -s DOWNLOAD_HANDLERS={"https":"scrapy.core.downloader.handlers.http2.H2DownloadHandler"}'
    apart = "-O %(name)s.jsonl"
    cached = "-O items.jsonl -s HTTPCACHE_ENABLED=true"
    gzipped = (
        '-s FEEDS={"items.gz":{"format":"jsonl","postprocessing":["scrapy.extensions.postprocessing.GzipPlugin"]}}'
    )
    files = '-O items.jsonl -s FILES_STORE=files -s ITEM_PIPELINES={"scrapy.pipelines.files.FilesPipeline":1}'
    found = [
        shop("CSS"),
        shop("XPath", spider=XPATH, peer="xpath"),
        shop("Rules", spider=RULES, peer="rules"),
        shop("Sitemap", spider=SITEMAP, peer="sitemap"),
        shop("Main content as Markdown", spider=MARKDOWN, peer=None),
        shop("TLS with gzip", server="tls", arguments=trust),
        shop("HTTP/2", server="http2", arguments=trust, peer_arguments=h2),
        shop("Many hosts", spider=HOSTS, peer="hosts", server="hosts"),
        shop("100 ms of latency", server="distant"),
        shop("HTTP cache, replayed", arguments=cached, peer_arguments=cached, is_second_run=True),
        shop("WARC, written", arguments="-O items.jsonl --warc a.warc.gz", peer=None),
        shop(
            "WARC, replayed", arguments="-O items.jsonl --from-warc a.warc.gz", first_run="--warc a.warc.gz", peer=None
        ),
        shop("Job in a folder", arguments="-O items.jsonl --job job", peer_arguments="-O items.jsonl -s JOBDIR=job"),
        shop("Job in Redis", arguments="-O items.jsonl --job STORE", store="redis", peer=None),
        shop("Files", unit="files", spider=FILES, peer="files", peer_arguments=files),
        shop(
            "Spiders of a project", size=200, unit="spiders", spider=SMALL, peer=None, arguments=apart, is_project=True
        ),
        records("Templates", spider=TEMPLATES, peer="templates"),
        records("Dates", spider=DATES, peer="dates"),
        records("Feed: JSON Lines"),
        *(
            records(f"Feed: {f.upper()}", arguments=f"-O f.{f}", peer_arguments=f"-O f.{f}")
            for f in ("json", "csv", "xml")
        ),
        records("Feed: gzip", arguments="-O items.jsonl.gz", peer_arguments=gzipped),
        records("Feed: Parquet", arguments="-O items.parquet", peer=None),
        records("Feed: xlsx", arguments="-O items.xlsx", peer=None),
        shop("Feed: a file for each page", arguments="-O pages/%(url_path)s.md", peer=None),
        records("Feed: to S3", arguments="-O STORE/items.jsonl", store="s3", peer=None),
        shop("Files to S3", unit="files", spider=FILES_TO_S3, store="s3", peer=None),
        records("Feed: -o onto as many", arguments="-o items.json", peer=None, is_second_run=True),
        records("Changes: first run", spider=CHANGES, peer=None),
        records("Changes: a later run", spider=CHANGES, peer=None, is_second_run=True),
        records("SQLite", spider=SQL, arguments="", store="sqlite", peer=None),
        records("MariaDB", spider=SQL, arguments="", store="mysql", peer=None),
        records("PostgreSQL", spider=SQL, arguments="", store="postgres", peer=None),
        records("Response: zip", site=sites.zipped_csv, spider=ZIP, peer=None),
        records("Response: xlsx", site=sites.workbook, spider=WORKBOOK, peer=None),
        records("One large page", site=sites.one_page, size=10_000),
        records("One large JSON response", site=sites.api, size=40_000, spider=API, peer="api"),
    ]
    if saved_pages:
        found.append(
            Scenario("Saved real pages", partial(sites.saved_pages, saved_pages), 1000, "pages", SAVED, "saved")
        )
    return found
