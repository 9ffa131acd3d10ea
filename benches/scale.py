#!/usr/bin/env python3
"""Crawls many hosts in a job, and reports its memory and disk. It needs Debian's nginx-light and time.

One nginx on loopback stands for every host, as their proxy. Each host sets a cookie, and has a front page that links to 99 more.
"""

import argparse
import tempfile
from pathlib import Path

import servers
from run import measure

PAGES_PER_HOST = 100
SPIDER = """start = [{ each = "{{ range(HOSTS) }}", url = "http://www.site{{ this }}.test/" }]
settings = { proxies = ["PROXY"], concurrent_requests = 64 }
parse = { follow = "a", fields = { url = "{{ response.url }}", title = "title" } }
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("crawl", type=Path, help="the binary")
    parser.add_argument("--hosts", type=int, default=100_000)
    args = parser.parse_args()
    links = "".join(f"<a href=/products/{number}>.</a>" for number in range(1, PAGES_PER_HOST))
    port = servers.free_port()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        (scratch / "nginx.conf").write_text(f"""
            daemon off; master_process off; pid {scratch}/nginx.pid; events {{ worker_connections 16000; }}
            http {{
                access_log off; default_type text/html; keepalive_requests 100000000;
                server {{
                    listen 127.0.0.1:{port};
                    location = /robots.txt {{ return 404; }}
                    location = / {{ add_header Set-Cookie visit=$request_id; return 200 '<title>Home</title>{links}'; }}
                    location / {{ return 200 '<title>Product</title>'; }}
                }}
            }}""")
        spider = SPIDER.replace("HOSTS", str(args.hosts)).replace("PROXY", f"http://127.0.0.1:{port}")
        (scratch / "spider.toml").write_text(spider)
        with servers.running(port, f"prlimit --nofile=16384 nginx -e stderr -c {scratch}/nginx.conf"):
            options = "spider.toml --job job -O items.jsonl --stats stats.json"
            cost = measure([str(args.crawl.resolve()), *options.split()], scratch)
        job_bytes = sum(file.stat().st_size for file in (scratch / "job").rglob("*"))
        feed_bytes = (scratch / "items.jsonl").stat().st_size
    if cost.items != args.hosts * PAGES_PER_HOST:
        raise SystemExit(f"crawl made {cost.items} items of {args.hosts * PAGES_PER_HOST} pages")
    print("| Pages | Hosts | CPU s | Memory, MiB | Job folder, MiB | Feed, MiB |\n" + "|--:" * 6 + "|")
    figures = [cost.items, args.hosts, cost.cpu, cost.mib, job_bytes / 2**20, feed_bytes / 2**20]
    print(f"| {' | '.join(f'{figure:,.0f}' for figure in figures)} |")


if __name__ == "__main__":
    main()
