#!/usr/bin/env python3
"""Measures this library beside its peers and prints each ratio against its target.

Lower is better in every row. Rounds interleave the programs, and a row's ratio is the median of its
rounds. Every answer is checked. The peers are built under CARGO_TARGET_DIR, or else target/compare.
Needs Linux, two cores, `taskset` and `wrk`. Exits 1 if a target is missed.
"""

import argparse
import functools
import shutil
import statistics
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import footprint
import programs
from processes import Measure, client_cpu_us, http_cpu_us, idle_session_kib, stdio
from programs import FLOOR, LOAD, MCPORT, RMCP, RMCP_CLIENT, Command

PEERS = {"rmcp": RMCP, "mcport": MCPORT, "floor": FLOOR}

# Gives a figure for a round. Rows that share a measurement take it once in each round.
Figure = Callable[[int], float]


@dataclass(frozen=True)
class Row:
    label: str
    ours: Figure
    theirs: Figure
    target: float | None  # None: reported only
    needs: tuple[str, ...] = ()  # the programs to build


@functools.cache
def run(measure: Measure, command: Command, _round: int) -> float:
    return measure(command)


@functools.cache
def clean_build(variant: str, _round: int) -> footprint.Footprint:
    return footprint.measure(variant)


def pair(label: str, measure: Measure, ours: Command, theirs: Command, target: float | None) -> Row:
    a, b = (functools.partial(run, measure, command) for command in (ours, theirs))
    return Row(label, a, b, target, needs=(LOAD[0], ours[0], theirs[0]))


def process_rows(server: Path) -> Iterator[Row]:
    def serving(runtime: str, handlers: str) -> Command:
        return (str(server), "--runtime", runtime, "--handlers", handlers)

    def row(
        name: str,
        measure: Measure,
        target: float | None,
        runtime: str = "tokio",
        handlers: str = "inline",
        *,
        peer: str = "rmcp",
        flags: Command = (),
    ) -> Row:
        ours, theirs = serving(runtime, handlers) + flags, PEERS[peer] + flags
        return pair(f"{name} [{runtime} {handlers} / {peer}]", measure, ours, theirs, target)

    add = stdio("pipelined", "cpu_us_per_call")
    for runtime in "tokio", "smol", "blocking":
        yield row("stdio add, CPU us", add, 0.2, runtime, "inline")
        yield row("stdio add, CPU us", add, 0.6, runtime, "sync")
        yield row("HTTP add, CPU us", http_cpu_us, 1.0 if runtime == "blocking" else 0.4, runtime)
    in_flight = stdio("in_flight", "bytes_per_call")
    for runtime in "tokio", "smol":
        yield row("stdio add, CPU us", add, 0.33, runtime, "async")
        yield row("call in flight, bytes", in_flight, 0.33, runtime, "async")
    yield row("stdio add, CPU us", add, 1.0, "blocking", peer="mcport")
    yield row("stdio add, CPU us", add, None, "blocking", peer="floor")
    yield row("stdio legacy add, CPU us", stdio("pipelined", "cpu_us_per_call", era="legacy"), 0.2)
    yield row("stdio round trip, median us", stdio("sequential", "p50_us"), 0.67)
    yield row("8 MiB echo, CPU us", stdio("echo_8mib", "cpu_us_per_call"), 0.6)
    yield row("8 MiB echo, peak KiB", stdio("echo_8mib", "peak_rss_kib"), 0.6)
    listing = stdio("list", "cpu_us_per_call")
    yield row("500 tools listed, CPU us", listing, 0.4, flags=("--tools", "500"))
    yield row("idle HTTP session, KiB", idle_session_kib, 0.1)
    yield row("cold start, us", stdio("cold_start", "median_us"), None)
    yield row("idle process, KiB", stdio("idle", "rss_kib"), None)

    inline = serving("tokio", "inline")
    many, few = (*inline, "--tools", "5000"), (*inline, "--tools", "5")
    # The aim is the same cost. The tenth is for the noise between two runs.
    yield pair("add among 5,000 tools, CPU us [tokio inline / 5 tools]", add, many, few, 1.1)
    ours, theirs = (str(server.with_name("bench-client")), *inline), (*RMCP_CLIENT, *inline)
    yield pair("client add, CPU us [tokio / rmcp]", client_cpu_us, ours, theirs, 0.5)


def footprint_rows() -> Iterator[Row]:
    def figure(variant: str, field: str) -> Figure:
        return lambda turn: float(getattr(clean_build(variant, turn), field))

    rows = (
        ("crates", "crates", 0.95),
        ("seconds", "clean build, CPU s", 1.0),
        ("kib", "stripped, KiB", 0.95),
    )
    for field, name, default_target in rows:
        for variant, target in ("default", default_target), ("lean", 0.5):
            label = f"hello, {name} [{variant} / rmcp]"
            yield Row(label, figure(variant, field), figure("rmcp", field), target)


def report(samples: dict[Row, list[tuple[float, float]]]) -> bool:
    """Prints the table, and says whether every target is met."""
    print(f"{'':56}{'ours':>10}{'peer':>10}{'ratio':>7}{'target':>8}")
    met = []
    for row, pairs in samples.items():
        ours, theirs = (statistics.median(side) for side in zip(*pairs, strict=True))
        ratio = statistics.median(a / b for a, b in pairs)
        verdict = ""
        if row.target is not None:
            met.append(ratio <= row.target)
            verdict = f"{row.target:8.2f}{'' if met[-1] else '  missed'}"
        print(f"{row.label:56}{ours:10.1f}{theirs:10.1f}{ratio:7.2f}{verdict}")
    print(f"{sum(met)} of {len(met)} targets met")
    return all(met)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "server",
        nargs="?",
        type=Path,
        help="a bench-server with its bench-client beside it; by default both are built",
    )
    parser.add_argument("--only", default="", help="rows whose label contains this text")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--footprint", action="store_true", help="add the slow rows for `hello`")
    args = parser.parse_args()
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")

    server = (args.server or programs.OUR_BUILD / "release" / "bench-server").resolve()
    rows = [*process_rows(server), *(footprint_rows() if args.footprint else ())]
    chosen = [row for row in rows if args.only in row.label]
    chosen.sort(key=lambda row: row.label.partition("[")[0])
    if not chosen:
        parser.error("no row matches")
    for tool in "cargo", "taskset", "wrk", "strip":
        if not shutil.which(tool):
            sys.exit(f"{tool} is not installed")

    needed = {program for row in chosen for program in row.needs}
    if needed and not args.server:
        print("building bench-server and bench-client", file=sys.stderr)
        programs.build(programs.ROOT, "mcp-engine-benches", programs.OUR_BUILD)
    for program in sorted(needed):
        if package := programs.PACKAGES.get(program):
            print(f"building {package}", file=sys.stderr)
            programs.build(programs.HERE, package, programs.BUILD)
        elif not Path(program).is_file():
            sys.exit(f"{program} has not been built")

    samples: dict[Row, list[tuple[float, float]]] = {row: [] for row in chosen}
    for turn in range(args.rounds):
        print(f"round {turn + 1} of {args.rounds}", file=sys.stderr)
        for row in chosen:
            samples[row].append((row.ours(turn), row.theirs(turn)))
    return 0 if report(samples) else 1


if __name__ == "__main__":
    sys.exit(main())
