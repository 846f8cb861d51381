# shellcheck shell=bash
# What each crate may depend on, and what an adapter may know.

# The names of the crates that a package needs, with its own first.
crates() {
  cargo tree --locked --edges normal,build --prefix none --package "$@" | cut -d ' ' -f 1
}

# forbid PATTERN PACKAGE [FLAG...]
forbid() {
  local pattern=$1 tree
  shift
  tree=$(crates "$@")
  if grep -Ex "$pattern" <<<"$tree"; then fail "$1 depends on the crates above"; fi
}

# hyper needs tokio's channels, which are no runtime. Any other feature of tokio is refused.
forbid_tokio_runtime() {
  local tree features
  forbid 'tokio-.*' "$@"
  tree=$(cargo tree --locked --edges normal,build --prefix none --format '{p} {f}' --package "$@")
  features=$(awk '$1 == "tokio" { print $3 }' <<<"$tree" | tr , '\n')
  if grep -Evx 'default|sync|' <<<"$features"; then fail "$1 turns on tokio's features above"; fi
}

# The protocol belongs to the engine. An adapter may speak of it only in doc comments.
forbid_protocol_in_adapters() {
  local methods code
  methods=$(sed -n 's/.* = "\(.*\)";$/\1/p' engine/core/src/wire/method.rs | paste -sd '|')
  [[ $methods == *tools/call* ]] || fail "cannot read the names of the methods"
  local names="\"($methods)\"|\b(wire::method|method::[A-Z])"
  local errors='-32_?[0-9]{3}\b|\bRpcError\b'
  local revisions='20[0-9]{2}[-_][0-9]{2}[-_][0-9]{2}|\b(Revision|Era)\b'
  code=$(grep -rnEv '^\s*//[/!]' adapters/*/src)
  if grep -E "$names|$errors|$revisions" <<<"$code"; then
    fail "the lines above name a method, an error code or a revision"
  fi
}

# The core may name nothing that waits, blocks, tells the time or reaches the system.
forbid_impurity_in_core() {
  local waits='async|await|Future|Waker|Poll|Mutex|RwLock|Condvar|Barrier|mpsc|thread|thread_local'
  local system='Instant|SystemTime|RandomState|Tcp\w+|Udp\w+|Unix(Stream|Listener)|File|Command'
  local streams='stdin|stdout|stderr|e?print(ln)?|(fs|env|process)::\w+'
  local names="(\b($waits|$system|$streams|Hash(Map|Set)::new)\b|\.elapsed)"
  code_naming "$names" engine/api/src >/dev/null || fail "the search finds nothing even in the drivers"
  if code_naming "$names" engine/core/src; then fail "the core is not pure in the lines above"; fi
}

# code_naming PATTERN FOLDER: the lines that match, apart from their comments and strings.
code_naming() {
  grep -rn '' "$2" | sed -E 's/"([^"\\]|\\.)*"//g; s|//.*||' | grep -E "^[^:]*:[0-9]+:.*$1"
}

step_deps() {
  forbid_impurity_in_core
  forbid 'futures(-.*)?|mcp-engine' mcp-engine-core --all-features
  local runtimes='tokio|smol|mio|polling|async-(std|io|executor|global-executor)|futures-executor'
  forbid "$runtimes" mcp-engine --all-features
  forbid anyhow mcp-engine
  forbid 'tokio(-.*)?' mcp-engine-smol
  forbid 'tokio(-.*)?' mcp-engine-blocking
  forbid "$runtimes" mcp-engine-sqlite
  forbid "$runtimes" mcp-engine-redis
  forbid "$runtimes" mcp-engine-jwt
  forbid "$runtimes" mcp-engine-skills --all-features
  forbid 'cap-.*' mcp-engine-skills --no-default-features --features client
  forbid "$runtimes" mcp-engine-config --all-features
  forbid 'tokio(-.*)?|smol' mcp-engine-sign-in
  forbid_tokio_runtime mcp-engine-smol --all-features
  forbid_tokio_runtime mcp-engine-blocking --all-features
  forbid_protocol_in_adapters

  local direct
  direct=$(crates mcp-engine-core --no-default-features --depth 1 | tail -n +2 | sort | xargs)
  [[ $direct == 'memchr serde serde_json thiserror unicode-normalization' ]] ||
    fail "with no features the core needs: $direct"

  # A lock file that names a mirror or a local path works on one machine only.
  local locks=({.,fuzz,benches/compare}/Cargo.lock)
  if grep -H '^source = ' "${locks[@]}" | grep -v 'rust-lang/crates.io-index"$' ||
    grep -H '"resolved":' tests/interop/package-lock.json; then
    fail "the lock files must not say where packages came from"
  fi
  cargo metadata --locked --format-version 1 --manifest-path fuzz/Cargo.toml >/dev/null
}
