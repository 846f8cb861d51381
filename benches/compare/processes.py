"""What a running server or client costs. Each measurement starts a process of its own."""

import contextlib
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from http.client import HTTPConnection
from pathlib import Path
from typing import Literal

from programs import HERE, LOAD, Command, output

CORES = [str(core) for core in sorted(os.sched_getaffinity(0))]
if len(CORES) < 2:
    sys.exit("the comparison needs two cores")
SERVER_CORE, LOAD_CORE = CORES[:2]
BOTH_CORES = f"{SERVER_CORE},{LOAD_CORE}"

Measure = Callable[[Command], float]


def stdio(scenario: str, figure: str, *, era: str = "modern", cores: str = SERVER_CORE) -> Measure:
    def measure(server: Command) -> float:
        load = (*LOAD, "--era", era, "--only", scenario)
        report = json.loads(output("taskset", "-c", cores, *load, "--", *server))
        if not report[scenario].get("all_concurrent", True):
            sys.exit(f"{server}: the calls were not all in flight together")
        return float(report[scenario][figure])

    return measure


def instructions(scenario: str) -> Measure:
    """Two runs of different lengths, so that their difference leaves out the start."""

    def count(server: Command, calls: int) -> int:
        with tempfile.NamedTemporaryFile("r") as report:
            callgrind = (
                "valgrind",
                "-q",
                "--tool=callgrind",
                f"--callgrind-out-file={report.name}",
            )
            output(*LOAD, "--only", scenario, "--calls", str(calls), "--", *callgrind, *server)
            return int(re.findall(r"^summary: (\d+)", report.read(), re.MULTILINE)[0])

    return lambda server: (count(server, 3000) - count(server, 1000)) / 2000


@contextlib.contextmanager
def listening(server: Command, cores: str = SERVER_CORE) -> Iterator[tuple[int, int]]:
    """Serves HTTP on a free loopback port. Yields the process id and the port."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    process = subprocess.Popen(["taskset", "-c", cores, *server, "--http", f"127.0.0.1:{port}"])
    try:
        for _ in range(100):
            with (
                contextlib.suppress(ConnectionError),
                socket.create_connection(("127.0.0.1", port)),
            ):
                break
            time.sleep(0.05)
        yield process.pid, port
    finally:
        process.kill()
        process.wait()


def http(tool: str, figure: Literal["cpu", "wall"], *, cores: str = SERVER_CORE) -> Measure:
    """Microseconds for each call."""
    seconds = 3

    def measure(server: Command) -> float:
        with listening(server, cores) as (pid, port):
            wrk = ("wrk", "-t1", "-c32", f"-d{seconds}s", "-s", str(HERE / "call.lua"))
            report = output("taskset", "-c", LOAD_CORE, *wrk, f"http://127.0.0.1:{port}/mcp", tool)
            user, system = Path(f"/proc/{pid}/stat").read_text().rsplit(")")[-1].split()[11:13]
        if "Socket errors" in report:
            sys.exit(report)
        if figure == "wall":
            return 1e6 / float(re.findall(r"Requests/sec:\s*([\d.]+)", report)[0])
        requests = int(re.findall(r"(\d+) requests in", report)[0])
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK") / requests * 1e6

    return measure


def rss_kib(pid: int) -> int:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0])


def open_session(connection: HTTPConnection) -> None:
    headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    client = {"name": "compare", "version": "0"}
    params = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}
    for message in (
        {"id": 0, "method": "initialize", "params": params},
        {"method": "notifications/initialized"},
    ):
        connection.request("POST", "/mcp", json.dumps({"jsonrpc": "2.0", **message}), headers)
        response = connection.getresponse()
        response.read()
        if response.status not in (200, 202):
            sys.exit(f"{message['method']}: HTTP {response.status}")
        if "id" in message:
            headers["Mcp-Session-Id"] = response.headers["Mcp-Session-Id"]
            headers["MCP-Protocol-Version"] = "2025-11-25"


def idle_session_kib(server: Command) -> float:
    count = 2000
    with listening(server) as (pid, port):
        connection = HTTPConnection("127.0.0.1", port, timeout=10)
        open_session(connection)
        before = rss_kib(pid)
        for _ in range(count):
            open_session(connection)
        return (rss_kib(pid) - before) / count


def client_cpu_us(client_and_server: Command) -> float:
    report = json.loads(output("taskset", "-c", SERVER_CORE, *client_and_server))
    return int(report["cpu_ticks"]) / os.sysconf("SC_CLK_TCK") / int(report["calls"]) * 1e6
