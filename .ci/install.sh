# shellcheck shell=bash
# Each `need_*` function installs a tool unless it is already there, and puts it on the PATH.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/mcp-engine-ci

# once DIR RECIPE COMMAND...
# Fills DIR by running the command, unless it last succeeded there with the same recipe.
once() {
  local dir=$1 recipe=$2
  shift 2
  if [[ -f $dir/.recipe && $(<"$dir/.recipe") == "$recipe" ]]; then return; fi
  rm -rf "$dir"
  mkdir -p "$cache"
  "$@"
  echo "$recipe" >"$dir/.recipe"
}

# from_conda NAME PACKAGE...
from_conda() {
  local dir=$cache/$1
  shift
  once "$dir" "$*" micromamba create --quiet --yes --prefix "$dir" --channel conda-forge "$@"
  PATH=$dir/bin:$PATH
}

need_shellcheck() {
  from_conda shellcheck shellcheck=0.11.0
}

# Only the LLVM that rustc was built with can read its profiles.
need_llvm() {
  from_conda llvm "llvm-tools=$(rustc -vV | sed -En 's/^LLVM version: ([0-9]+).*/\1/p')"
}

# oldest COMMAND...
# Runs it with the Rust of `rust-version`, which can also build for WebAssembly and Windows.
oldest() (
  version=$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' Cargo.toml)
  from_conda oldest "rust=$version" "rust-std-"{wasm32-unknown-unknown,x86_64-pc-windows-msvc}"=$version"
  [[ $(rustc --version) == "rustc $version."* ]] || fail "Rust $version is not the one on the PATH"
  # Another compiler's files would displace those of the other steps.
  CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-target}/oldest RUSTFLAGS='-D warnings' "$@"
)

# with_macos COMMAND...
# conda-forge has no standard library for macOS in the Rust of `rust-version`, so this is a later one.
with_macos() (
  from_conda macos rust=1.93.1 rust-std-aarch64-apple-darwin=1.93.1
  CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-target}/macos RUSTFLAGS='-D warnings' "$@"
)

need_node() {
  from_conda node nodejs=22
  # Node looks for packages beside the script, so these cannot live in the cache.
  once tests/interop/node_modules "$(cksum <tests/interop/package-lock.json)" \
    npm ci --prefix tests/interop --ignore-scripts --no-audit --no-fund
}

# The tests start their own. Outside a container, Debian also starts each as a system service.
need_services() {
  PATH=$PATH:/usr/sbin
  if hash redis-server redis-cli nginx tinyproxy 2>/dev/null; then return; fi
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get --quiet --yes)
  if ((EUID != 0)); then apt=(sudo "${apt[@]}"); fi
  "${apt[@]}" update
  "${apt[@]}" install --no-install-recommends redis-server nginx-light tinyproxy-bin
}

make_venv() {
  python3 -m venv "$1"
  "$1/bin/pip" install --quiet --disable-pip-version-check --requirement "$2"
}

need_python() {
  local dir=$cache/python requirements=tests/interop/requirements.txt
  once "$dir" "$(python3 --version) $(cksum <$requirements)" make_venv "$dir" $requirements
  PATH=$dir/bin:$PATH
}

# from_crates NAME VERSION
# These mostly start other programs, so optimizing them would be wasted time.
from_crates() {
  local dir=$cache/$1
  once "$dir" "$2" cargo install --quiet --debug --locked --root "$dir" "$1@$2"
  PATH=$dir/bin:$PATH
}

need_cargo_fuzz() {
  from_crates cargo-fuzz 0.13.2
}
