#!/usr/bin/env python3
"""Times every feature of crawl through its command line, at a usual size and ten times that, beside Scrapy.

It builds crawl, and installs Scrapy under target/. It needs Debian's nginx-light, time, openssl, mariadb-server,
postgresql and redis-server. The table that it prints is the one in docs/performance.md.
"""

import argparse
import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from pathlib import Path

import chart
import servers
from scenarios import START_UP, Scenario, scenarios

HERE = Path(__file__).resolve().parent
SETTINGS = "-s concurrent_requests_per_domain=64 -s metarefresh_enabled=false --stats stats.json"


@dataclass(frozen=True)
class Cost:
    cpu: float
    wall: float
    mib: float
    items: int


def median(costs: list[Cost]) -> Cost:
    cpu, wall, mib = (statistics.median(getattr(cost, part) for cost in costs) for part in ("cpu", "wall", "mib"))
    return Cost(cpu, wall, mib, costs[0].items)


def measure(command: list[str], folder: Path) -> Cost:
    def cpu() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1"}
    cpu_before, started = cpu(), time.perf_counter()
    timed = ["/usr/bin/time", "-o", "peak", "-f", "%M", *command]
    run = subprocess.run(timed, cwd=folder, env=environment, capture_output=True, text=True, check=False)
    wall, used = time.perf_counter() - started, cpu() - cpu_before
    if run.returncode:
        sys.exit(f"{run.stderr[-3000:]}\n{command[0]} exited with {run.returncode}")
    stats = json.loads((folder / "stats.json").read_text())
    items = sum(one.get("item_scraped_count", 0) for one in (stats.values() if "--all" in command else [stats]))
    return Cost(used, wall, int((folder / "peak").read_text()) / 1024, items)


class Bench:
    def __init__(self, crawl: Path, scrapy: Path, scratch: Path, runs: int) -> None:
        self.crawl, self.scrapy, self.scratch, self.runs = crawl, scrapy, scratch, runs
        self.sites: dict[object, Path] = {}

    def serve(self, scenario: Scenario, size: int) -> AbstractContextManager[str]:
        if (scenario.site, size) not in self.sites:
            self.sites[scenario.site, size] = self.scratch / f"site-{len(self.sites)}"
            scenario.site(self.sites[scenario.site, size], size)
        root, kind = self.sites[scenario.site, size], scenario.server
        if kind == "distant":
            return servers.distant(root, 0.1)
        hosts = size // 4 if kind == "hosts" else 0
        return servers.nginx(root, self.scratch, tls=kind in ("tls", "http2"), http2=kind == "http2", hosts=hosts)

    def once(self, scenario: Scenario, size: int, origin: str, is_peer: bool) -> Cost:
        with ExitStack() as stack:
            store = stack.enter_context(servers.store(scenario.store))
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=self.scratch)))

            def fill(text: str) -> str:
                return text.replace("ORIGIN", origin).replace("STORE", store).replace("SIZE", str(size))

            (folder / "spiders").mkdir()
            for name in [f"spiders/{n}.toml" for n in range(size)] if scenario.is_project else ["spider.toml"]:
                (folder / name).write_text(fill(scenario.spider))
            which = ["run", "--all"] if scenario.is_project else ["spider.toml"]
            command = [str(self.crawl), *which, *fill(f"{scenario.arguments} {SETTINGS}").split()]
            if is_peer:
                given = f"-a work={scenario.peer} -a origin={origin} -a size={size} {scenario.peer_arguments}"
                given += " -L ERROR -s ASYNCIO_EVENT_LOOP=uvloop.Loop"
                command = [str(self.scrapy), "runspider", str(HERE / "scrapy_peer.py"), *given.split()]
            if scenario.first_run:
                measure([str(self.crawl), "spider.toml", *f"{scenario.first_run} {SETTINGS}".split()], folder)
            if scenario.is_second_run:
                measure(command, folder)
            return measure(command, folder)

    def time(self, scenario: Scenario, size: int, with_peer: bool) -> list[Cost]:
        """The median cost of crawl, and then of Scrapy, over runs that take turns."""
        tools = [False, True] if with_peer and scenario.peer else [False]
        with self.serve(scenario, size) as origin:
            runs = [[self.once(scenario, size, origin, is_peer) for is_peer in tools] for _ in range(self.runs)]
        if {cost.items for run in runs for cost in run} != {size}:
            sys.exit(f"{scenario.name}: expected {size} items from every run, and got {runs}")
        return [median(list(costs)) for costs in zip(*runs, strict=True)]


def install_scrapy(venv: Path) -> Path:
    if not (venv / "bin/scrapy").exists():
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        subprocess.run([venv / "bin/pip", "-q", "install", "scrapy", "uvloop", "Twisted[http2]"], check=True)
    return venv / "bin/scrapy"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", default="", help="only the scenarios whose names hold one of these, with commas between"
    )
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--pages", type=Path, help="a folder of saved HTML pages, to crawl as well")
    parser.add_argument("--chart", type=Path, help="write the leads over Scrapy to this SVG file")
    parser.add_argument("--crawl", type=Path, help="time this binary instead of building one")
    args = parser.parse_args()
    if not args.crawl:
        subprocess.run([shutil.which("cargo") or "cargo", "build", "--release"], cwd=HERE.parent, check=True)
    crawl = (args.crawl or HERE.parent / "target/release/crawl").resolve()
    wanted = [s for s in scenarios(args.pages) if any(word in s.name.lower() for word in args.only.lower().split(","))]

    leads = []
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(crawl, install_scrapy(HERE.parent / "target/scrapy"), Path(scratch), args.runs)
        start, peer_start = bench.time(START_UP, 1, with_peer=True)
        print(f"A crawl of one page takes {start.wall * 1000:.0f} ms, and Scrapy's {peer_start.wall * 1000:.0f} ms.\n")
        print("| Scenario | Size | CPU s | MiB | Scrapy CPU s | MiB | Lead | At 10x: CPU s | Wall s | MiB | Growth |")
        print("|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|")
        for scenario in wanted:
            usual, *peers = bench.time(scenario, scenario.size, with_peer=True)
            [large] = bench.time(scenario, 10 * scenario.size, with_peer=False)
            beside = ["", "", ""]
            for peer in peers:
                # Scrapy's start-up would flatter us at these sizes; ours stays in.
                leads.append((scenario.name, (peer.cpu - peer_start.cpu) / usual.cpu))
                beside = [f"{peer.cpu:.2f}", f"{peer.mib:.0f}", f"{leads[-1][1]:.0f}x"]
            cells = [
                scenario.name,
                f"{scenario.size:,} {scenario.unit}",
                f"{usual.cpu:.3f}",
                f"{usual.mib:.0f}",
                *beside,
            ]
            cells += [f"{large.cpu:.2f}", f"{large.wall:.2f}", f"{large.mib:.0f}", f"{large.cpu / usual.cpu:.1f}x"]
            print(f"| {' | '.join(cells)} |", flush=True)
    if args.chart:
        args.chart.write_text(chart.draw("Work per CPU-second, as a multiple of Scrapy's", leads))


if __name__ == "__main__":
    main()
