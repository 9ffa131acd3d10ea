"""Times rendered pages beside scrapy-playwright on the same Chromium, counting the browser's CPU. Linux only.

python3 benches/browser.py --crawl target/release/crawl --scrapy VENV/bin/scrapy
"""

import argparse
import contextlib
import ctypes
import json
import os
import resource
import shutil
import subprocess
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

ROWS = 20
PR_SET_CHILD_SUBREAPER = 36

PAGE = "<!doctype html><title>Shop</title><h1>Shop</h1><ul id=list></ul><script src=/app.js></script>"
APP = """fetch('/api' + location.search).then(answer => answer.json())
    .then(rows => list.innerHTML = rows.map(row => `<li class=row>${row}</li>`).join(''))"""

CRAWL_SPIDER = """
start = [{ each = "{{ range(PAGES) }}", url = "ORIGIN/?page={{ this }}", render = RENDER }]
parse = { each = ".row", fields.text = "." }
"""

SCRAPY_SPIDER = """
import scrapy
from scrapy_playwright.page import PageMethod

class Spider(scrapy.Spider):
    name = "peer"
    custom_settings = {
        "DOWNLOAD_HANDLERS": {"http": "scrapy_playwright.handler.ScrapyPlaywrightDownloadHandler"},
        "PLAYWRIGHT_LAUNCH_OPTIONS": {"executable_path": "BROWSER"},
        "CONCURRENT_REQUESTS_PER_DOMAIN": 8,
        "LOG_LEVEL": "ERROR",
    }

    async def start(self):
        for page in range(PAGES):
            meta = {"playwright": True, "playwright_page_methods": [PageMethod(RENDER)]}
            yield scrapy.Request(f"ORIGIN/?page={page}", meta=meta)

    def parse(self, response):
        for text in response.css(".row::text").getall():
            yield {"text": text}
"""

# For each way of waiting: crawl's `render`, and the arguments of Playwright's method.
WAITS = {
    "quiet": ("true", '"wait_for_load_state", "networkidle"'),
    "a selector": ('{ wait_for = ".row" }', '"wait_for_selector", ".row"'),
}


class Site(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        rows = json.dumps([f"{query} row {row}" for row in range(ROWS)])
        answers = {"/": ("text/html", PAGE), "/app.js": ("text/javascript", APP), "/api": ("application/json", rows)}
        content_type, body = answers.get(path, ("text/plain", ""))
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


def children_cpu() -> float:
    """The CPU seconds of all descendants, once they have ended."""
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(command: list[str], spider_name: str, spider: str, pages: int) -> str:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, spider_name).write_text(spider)
        cpu_before, started = children_cpu(), time.monotonic()
        subprocess.run([*command, spider_name, "-O", "items.jsonl"], cwd=folder, check=True, capture_output=True)
        seconds = time.monotonic() - started
        cpu = children_cpu() - cpu_before
        items = set(Path(folder, "items.jsonl").read_text().splitlines())
    if len(items) != pages * ROWS:
        raise SystemExit(f"{command[0]} gave {len(items)} of {pages * ROWS} items")
    return f"{pages / seconds:.1f} | {pages / cpu:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--crawl", type=Path, required=True)
    parser.add_argument("--scrapy", type=Path, help="in an environment that has scrapy-playwright")
    parser.add_argument("--browser", default=shutil.which("chromium"))
    parser.add_argument("--pages", type=int, default=200)
    args = parser.parse_args()
    # Browser processes that outlive their parent then become ours, and their CPU time is counted.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    server = ThreadingHTTPServer(("127.0.0.1", 0), Site)
    threading.Thread(target=server.serve_forever, daemon=True).start()

    def filled(spider: str, render: str) -> str:
        origin = f"http://127.0.0.1:{server.server_port}"
        for word, value in {"PAGES": args.pages, "ORIGIN": origin, "BROWSER": args.browser, "RENDER": render}.items():
            spider = spider.replace(word, str(value))
        return spider

    print("| Waiting for | Crawler | Pages a second | Pages per CPU-second |\n|---|---|--:|--:|")
    for wait, (render, method) in WAITS.items():
        crawl = [str(args.crawl.absolute()), "run", "-s", f"browser_path={args.browser}"]
        print(f"| {wait} | crawl | {measure(crawl, 's.toml', filled(CRAWL_SPIDER, render), args.pages)} |", flush=True)
        if args.scrapy:
            scrapy = [str(args.scrapy.absolute()), "runspider"]
            figures = measure(scrapy, "s.py", filled(SCRAPY_SPIDER, method), args.pages)
            print(f"| {wait} | scrapy-playwright | {figures} |", flush=True)


if __name__ == "__main__":
    main()
