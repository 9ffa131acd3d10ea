#!/usr/bin/env python3
"""Times the `changes` stage beside the same crawl without it, in runs that take turns. It needs nginx and time."""

import argparse
import statistics
import tempfile
from dataclasses import replace
from pathlib import Path

import sites
from run import Bench, median
from scenarios import CHANGES, RECORDS, Scenario


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("crawl", type=Path, help="the binary")
    parser.add_argument("--size", type=int, default=1_000_000, help="how many keys")
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()
    plain = Scenario("No stage", sites.lists, args.size, "items", RECORDS, None)
    first = replace(plain, name="The first run", spider=CHANGES)
    later = replace(first, name="A later run", is_second_run=True)
    watching = replace(later, name="A later run, with `watch`", spider=CHANGES + 'watch = ["price"]\n')
    scenarios = [plain, first, later, watching]
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(args.crawl.resolve(), Path(), Path(scratch), args.runs)
        with bench.serve(plain, args.size) as origin:
            runs = [[bench.once(one, args.size, origin, False) for one in scenarios] for _ in range(args.runs)]
    print("| | CPU s | Over no stage | MiB |\n|---|--:|--:|--:|")
    for at, scenario in enumerate(scenarios):
        cost, ratio = median([run[at] for run in runs]), statistics.median(run[at].cpu / run[0].cpu for run in runs)
        print(f"| {scenario.name} | {cost.cpu:.2f} | {ratio:.2f} | {cost.mib:.0f} |")


if __name__ == "__main__":
    main()
