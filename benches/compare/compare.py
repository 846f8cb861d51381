#!/usr/bin/env python3
"""Measures this library beside its peers and prints each ratio against its target.

Lower is better in every row. Rounds interleave the programs, and a row's ratio is the median of its
rounds. Every answer is checked. The peers are built under CARGO_TARGET_DIR, or else target/compare.
Needs Linux, two cores, `taskset`, `wrk` and `valgrind`. Exits 1 if a target is missed.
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
from processes import (
    BOTH_CORES,
    Measure,
    client_cpu_us,
    http,
    idle_session_kib,
    instructions,
    stdio,
)
from programs import FLOOR, LOAD, MCPORT, RMCP, RMCP_CLIENT, Command

PEERS = {"rmcp": RMCP, "mcport": MCPORT, "floor": FLOOR}
ROUND_TRIP = stdio("sequential", "p50_us")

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

    add, http_add = stdio("pipelined", "cpu_us_per_call"), http("add", "cpu")
    for runtime in "tokio", "smol", "blocking":
        for handlers, target in ("inline", 0.15), ("async", 0.18), ("sync", 0.3):
            yield row("stdio add, CPU us", add, target, runtime, handlers)
        yield row("HTTP add, CPU us", http_add, 0.28 if runtime == "tokio" else 0.42, runtime)
    in_flight = stdio("in_flight", "bytes_per_call")
    for runtime in "tokio", "smol":
        yield row("call in flight, bytes", in_flight, 0.3, runtime, "async")
    echo = stdio("echo_4kib", "cpu_us_per_call")
    yield row("instructions, add", instructions("pipelined"), 0.9, "blocking", peer="mcport")
    yield row(
        "instructions, 4 KiB echo", instructions("echo_4kib"), 0.65, "blocking", peer="mcport"
    )
    yield row("stdio add, CPU us", add, 1.0, "blocking", peer="mcport")
    yield row("stdio add, CPU us", add, None, "blocking", peer="floor")
    yield row("4 KiB echo, CPU us", echo, None)
    yield row("4 KiB echo, CPU us", echo, None, "blocking", peer="mcport")
    yield row("stdio legacy add, CPU us", stdio("pipelined", "cpu_us_per_call", era="legacy"), 0.17)
    yield row("stdio round trip, us", ROUND_TRIP, 0.55)
    yield row("8 MiB echo, CPU us", stdio("echo_8mib", "cpu_us_per_call"), 0.45)
    yield row("8 MiB echo, peak KiB", stdio("echo_8mib", "peak_rss_kib"), 0.5)
    listing = stdio("list", "cpu_us_per_call")
    yield row("500 tools listed, CPU us", listing, 0.35, flags=("--tools", "500"))
    yield row("idle HTTP session, KiB", idle_session_kib, 0.05)
    yield row("cold start, us", stdio("cold_start", "median_us"), 1.0)
    yield row("idle process, KiB", stdio("idle", "rss_kib"), 1.0)

    inline = serving("tokio", "inline")
    many, few = (*inline, "--tools", "5000"), (*inline, "--tools", "5")
    # The aim is the same cost. The tenth is for the noise between two runs.
    yield pair("add among 5,000 tools, CPU us [tokio inline / 5 tools]", add, many, few, 1.1)
    ours, theirs = (str(server.with_name("bench-client")), *inline), (*RMCP_CLIENT, *inline)
    yield pair("client add, CPU us [tokio / rmcp]", client_cpu_us, ours, theirs, 0.5)
    gateway = (str(server.with_name("mcp-engine")), "gateway", "--", *inline)
    for era in "modern", "legacy":
        label = f"round trip through a gateway, us [{era} host / none]"
        yield pair(label, stdio("sequential", "p50_us", era=era), gateway, inline, None)


def thread_rows(server: Path) -> Iterator[Row]:
    def serving(handlers: str, *flags: str) -> Command:
        return (str(server), "--runtime", "tokio", "--handlers", handlers, "--busy-tools", *flags)

    sync = serving("sync")
    beside = functools.partial(run, stdio("beside_blocked", "p50_us"), sync)
    label = "round trip beside a blocked handler, us [sync / none]"
    yield Row(
        label, beside, functools.partial(run, ROUND_TRIP, sync), 1.5, needs=(LOAD[0], sync[0])
    )

    # Two threads must serve 1.6 times the calls of one.
    two, one = serving("async", "--threads", "2"), serving("async", "--threads", "1")
    for name, measure in (
        ("stdio", stdio("busy", "us_per_call", cores=BOTH_CORES)),
        ("HTTP", http("spin", "wall", cores=BOTH_CORES)),
    ):
        yield pair(f"calls of 1 ms, {name}, us [two threads / one]", measure, two, one, 1 / 1.6)
    # The pool has no setting for that, so it gets two cores or one.
    for name, on_two, on_one in (
        ("stdio", stdio("busy", "us_per_call", cores=BOTH_CORES), stdio("busy", "us_per_call")),
        ("HTTP", http("spin", "wall", cores=BOTH_CORES), http("spin", "wall")),
    ):
        figures = (functools.partial(run, on_two, sync), functools.partial(run, on_one, sync))
        label = f"calls of 1 ms, {name}, us [sync, two cores / one]"
        yield Row(label, *figures, 1 / 1.6, needs=(LOAD[0], sync[0]))
    ours, theirs = serving("inline", "--threads", "2"), (RMCP[0],)
    measure = http("add", "cpu", cores=BOTH_CORES)
    yield pair("HTTP add on two threads, CPU us [tokio inline / rmcp]", measure, ours, theirs, None)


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
        label = f"hello, {name} [default / mcport]"
        yield Row(label, figure("default", field), figure("mcport", field), None)


def report(samples: dict[Row, list[tuple[float, float]]]) -> bool:
    """Prints the table, and says whether every target is met."""
    print(f"{'':60}{'ours':>10}{'peer':>10}{'ratio':>7}{'target':>8}")
    met = []
    for row, pairs in samples.items():
        ours, theirs = (statistics.median(side) for side in zip(*pairs, strict=True))
        ratio = statistics.median(a / b for a, b in pairs)
        verdict = ""
        if row.target is not None:
            met.append(ratio <= row.target)
            verdict = f"{row.target:8.2f}{'' if met[-1] else '  missed'}"
        print(f"{row.label:60}{ours:10.1f}{theirs:10.1f}{ratio:7.2f}{verdict}")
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
        help="a bench-server with bench-client and mcp-engine beside it; by default they are built",
    )
    parser.add_argument("--only", default="", help="rows whose label contains this text")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--footprint", action="store_true", help="add the slow rows for `hello`")
    args = parser.parse_args()
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")

    server = (args.server or programs.OUR_BUILD / "release" / "bench-server").resolve()
    rows = [
        *process_rows(server),
        *thread_rows(server),
        *(footprint_rows() if args.footprint else ()),
    ]
    chosen = [row for row in rows if args.only in row.label]
    chosen.sort(key=lambda row: row.label.partition("[")[0])
    if not chosen:
        parser.error("no row matches")
    for tool in "cargo", "taskset", "wrk", "strip", "valgrind":
        if not shutil.which(tool):
            sys.exit(f"{tool} is not installed")

    needed = {program for row in chosen for program in row.needs}
    if needed and not args.server:
        print("building our programs", file=sys.stderr)
        programs.build_ours()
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
