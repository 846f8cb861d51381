"""What it costs to build `hello`: crates, a clean release build's CPU time and stripped size."""

import json
import os
import resource
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from programs import HERE, ROOT, build, cargo, output

PEERS = {"rmcp": "hello-rmcp", "mcport": "peer-mcport"}

MANIFEST = """\
[package]
name = "hello"
edition = "2024"

[dependencies]
mcp-engine = {{ path = {engine}, default-features = false }}
mcp-engine-blocking = {{ path = {adapter}, default-features = {defaults} }}
schemars = "1"
serde = {{ version = "1", features = ["derive"] }}

[profile.release]
lto = "thin"

[workspace]
"""


@dataclass(frozen=True)
class Footprint:
    crates: int
    seconds: float
    kib: float


def write_project(folder: Path, *, lean: bool) -> None:
    """Makes `hello` a user's project. As an example it would build every dev-dependency too."""
    adapter = ROOT / "adapters" / "blocking"
    manifest = MANIFEST.format(
        engine=json.dumps(str(ROOT / "engine" / "api"), ensure_ascii=False),
        adapter=json.dumps(str(adapter), ensure_ascii=False),
        defaults=json.dumps(not lean),
    )
    (folder / "Cargo.toml").write_text(manifest)
    (folder / "src").mkdir()
    shutil.copy(adapter / "examples" / "hello.rs", folder / "src" / "main.rs")
    # Cargo keeps these versions, and drops the crates that are not needed.
    shutil.copy(ROOT / "Cargo.lock", folder)


def count_crates(project: Path, package: str) -> int:
    """The crates that are compiled for it, macros and build dependencies included."""
    tree = cargo("tree", project, "--edges", "normal,build", "--prefix", "none", "-p", package)
    return len({tuple(line.split()[:2]) for line in tree.splitlines()[1:]})


def cpu_seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(variant: str) -> Footprint:
    """`variant` is `default`, `lean`, `rmcp` or `mcport`."""
    # A compiler cache would make the build anything but clean.
    os.environ["RUSTC_WRAPPER"] = ""
    with tempfile.TemporaryDirectory() as scratch:
        if variant in PEERS:
            project, package = HERE, PEERS[variant]
        else:
            project, package = Path(scratch), "hello"
            write_project(project, lean=variant == "lean")
        cargo("fetch", project)
        target = Path(scratch) / "target"
        start = cpu_seconds_of_children()
        build(project, package, target)
        seconds = cpu_seconds_of_children() - start
        program = target / "release" / package
        output("strip", str(program))
        return Footprint(count_crates(project, package), seconds, program.stat().st_size / 1024)
