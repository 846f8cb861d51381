"""Builds and starts the programs that are compared."""

import os
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
BUILD = Path(os.environ.get("CARGO_TARGET_DIR") or ROOT / "target" / "compare").resolve()

Command = tuple[str, ...]

RMCP = (str(BUILD / "release" / "peer-rmcp"), "--current-thread")
RMCP_CLIENT = (str(BUILD / "release" / "peer-rmcp-client"),)
MCPORT = (str(BUILD / "release" / "peer-mcport"),)
FLOOR = (str(BUILD / "release" / "floor-stdio"),)
LOAD = (str(BUILD / "release" / "mcp-load"),)
PACKAGES = {
    RMCP[0]: "peer-rmcp",
    RMCP_CLIENT[0]: "peer-rmcp-client",
    MCPORT[0]: "peer-mcport",
    FLOOR[0]: "floor",
    LOAD[0]: "mcp-load",
}
OUR_BUILD = Path(os.environ.get("CARGO_TARGET_DIR") or ROOT / "target").resolve()


def output(*command: str) -> str:
    """What a command prints. If it fails, that goes into the message with which this exits."""
    done = subprocess.run(command, check=False, stdout=subprocess.PIPE, text=True)
    if done.returncode != 0:
        raise SystemExit(f"{' '.join(command)}: exit status {done.returncode}\n{done.stdout}")
    return done.stdout


def cargo(verb: str, project: Path, *flags: str) -> str:
    return output("cargo", verb, "--quiet", "--manifest-path", str(project / "Cargo.toml"), *flags)


def build(project: Path, package: str, into: Path) -> None:
    """One package at a time, so that none gets the features that another asks for."""
    cargo("build", project, "--release", "--locked", "--target-dir", str(into), "-p", package)


def build_ours() -> None:
    """With every feature that any package of the workspace asks for, as its tests have them."""
    programs = (f"--bin={name}" for name in ("bench-server", "bench-client", "mcp-engine"))
    cargo("build", ROOT, "--release", "--locked", "--workspace", *programs)
