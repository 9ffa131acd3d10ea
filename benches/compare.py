#!/usr/bin/env python3
"""Times crawl beside spider-rs on real pages, gzipped and over TLS, in runs that take turns.

It builds both, and needs Debian's nginx-light, time and openssl.
"""

import argparse
import gzip
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import servers
from run import Cost, measure, median

HERE = Path(__file__).resolve().parent
SPIDER = r"""start_urls = "ORIGIN/index.html"
rules = [{ allow = '^ORIGIN/story/\d+\.html$', callback = "parse", follow = true }]
settings = { concurrent_requests_per_domain = 64, metarefresh_enabled = false }
[parse.fields]
url = "{{ response.url }}"
title = "title::text"
description = "meta[name=description]::attr(content)"
paragraphs = { css = "article p::text", all = true }
"""
# A name, whether connections are kept, and how crawl treats certificates. The peer never verifies them.
JOBS = [
    ("From one host", True, "download_verify_certificates=false"),
    ("With a TLS handshake for each", False, "download_verify_certificates=false"),
    ("The same, and crawl verifies the chain", False, "download_ca_file=ca.pem"),
]


def build_peer(folder: Path) -> Path:
    shutil.copytree(HERE / "spider_rs", folder, dirs_exist_ok=True)
    patched = folder / "fingerprint"
    if not patched.exists():
        # This dependency downloads lists of browser versions while it builds, unless it is made to use its own.
        metadata = json.loads(subprocess.check_output(["cargo", "metadata", "--format-version=1"], cwd=folder))
        [manifest] = [one["manifest_path"] for one in metadata["packages"] if one["name"] == "spider_fingerprint"]
        script = shutil.copytree(Path(manifest).parent, patched) / "build.rs"
        script.write_text(script.read_text().replace('feature = "dynamic-versions"', "any()"))
    patch = 'patch.crates-io.spider_fingerprint.path="fingerprint"'
    subprocess.run(["cargo", "build", "--release", "--config", patch], cwd=folder, check=True)
    return folder / "target/release/spider-rs-peer"


def write_site(pages: Path, root: Path, size: int) -> None:
    """An index of `size` stories, which are the saved pages over and over."""
    files = sorted(pages.rglob("*.htm*"))[:size]
    if not files:
        sys.exit(f"{pages} holds no HTML files")
    (root / "story").mkdir(parents=True)
    for number in range(size):
        story = root / f"story/{number}.html.gz"
        if number < len(files):
            story.write_bytes(gzip.compress(files[number].read_text("utf-8", "replace").encode(), 6))
        else:
            os.link(root / f"story/{number % len(files)}.html.gz", story)
    (root / "index.html").write_text("".join(f'<a href="/story/{number}.html">story</a>' for number in range(size)))


def once(command: list[str], folder: Path, size: int) -> Cost:
    cost = measure(command, folder)
    items = (folder / "items.jsonl").read_bytes().count(b"\n")
    if items != size + 1:
        sys.exit(f"{command[0]} made {items} items of {size + 1} pages")
    return cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", type=Path, help="a folder of saved HTML pages")
    parser.add_argument("--size", type=int, default=4000, help="how many pages to crawl")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--crawl", type=Path, help="time this binary instead of building one")
    parser.add_argument("--peer-folder", type=Path, default=HERE.parent / "target/spider-rs")
    args = parser.parse_args()
    if not args.crawl:
        subprocess.run(["cargo", "build", "--release"], cwd=HERE.parent, check=True)
    crawl = (args.crawl or HERE.parent / "target/release/crawl").resolve()
    peer = build_peer(args.peer_folder.resolve())

    print("| Real pages | crawl: CPU s | MiB | spider-rs: CPU s | MiB | Lead |\n|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        write_site(args.pages, scratch / "site", args.size)
        for name, reuse, trust in JOBS:
            with servers.nginx(scratch / "site", scratch, tls=True, http2=reuse, reuse=reuse) as origin:
                (scratch / "spider.toml").write_text(SPIDER.replace("ORIGIN", origin))
                ours = [str(crawl), "spider.toml", "-O", "items.jsonl", "--stats", "stats.json", "-s", trust]
                theirs = [str(peer), origin, "items.jsonl"]
                runs = [[once(command, scratch, args.size) for command in (ours, theirs)] for _ in range(args.runs)]
            lead = statistics.median(other.cpu / own.cpu for own, other in runs)
            costs = [median(list(costs)) for costs in zip(*runs, strict=True)]
            print(f"| {name} | {' | '.join(f'{cost.cpu:.2f} | {cost.mib:.0f}' for cost in costs)} | {lead:.1f}x |")


if __name__ == "__main__":
    main()
