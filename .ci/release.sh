# shellcheck shell=bash
# What a release needs: every feature builds, and the packages work.

published=(mcp-engine{-core,,-stdio,-hyper,-tokio,-smol,-blocking,-sqlite,-redis,-jwt,-sign-in,-skills,-config,-cli})

features_of() {
  cargo metadata --no-deps --format-version 1 | python3 -c '
import json, sys
[package] = (it for it in json.load(sys.stdin)["packages"] if it["name"] == sys.argv[1])
print(*(name for name in package["features"] if name != "default"))' "$1"
}

# All but `oauth` and `validation`, which would need a C compiler or a source of entropy there.
check_core_for() {
  cargo check --quiet -p mcp-engine-core --target "$1" --features audit,http-client,tasks
}

check_features() {
  local crate features feature
  for crate in "${published[@]}"; do
    features=$(features_of "$crate")
    for feature in '' $features; do
      echo "$crate with ${feature:-no feature}"
      cargo check --quiet -p "$crate" --no-default-features --features "$feature"
    done
  done
  cargo check --quiet --all-features "${published[@]/#/-p}"

  cargo check --quiet -p mcp-engine --target wasm32-unknown-unknown --no-default-features
  check_core_for wasm32-unknown-unknown
  check_core_for x86_64-pc-windows-msvc
  # Without TLS, which would need a C compiler for Windows.
  cargo check --quiet -pmcp-engine-{tokio,smol,blocking} --target x86_64-pc-windows-msvc \
    --no-default-features --features client,resources,tasks
}

step_features() {
  oldest check_features
  with_macos check_core_for aarch64-apple-darwin
}

# unpack FOLDER: puts each package's files there, and prints the patches that lead a build to them.
unpack() {
  local crate
  cargo package --quiet --allow-dirty --no-verify --target-dir "$1" "${published[@]/#/-p}"
  echo '[patch.crates-io]'
  for crate in "${published[@]}"; do
    mkdir "$1/$crate"
    # With a package's own old dates, Cargo would take an earlier build of it for fresh.
    tar --touch -xf "$1/package/$crate"-[0-9]*.crate -C "$1/$crate" --strip-components 1
    echo "$crate = { path = \"$1/$crate\" }"
  done
}

# Installs the command as users do, from the last commit and from the packages, and has one call the other.
# Then builds `hello` from the last commit.
step_install() {
  local scratch answer
  scratch=$(mktemp -d)
  # shellcheck disable=SC2064 # The variable is gone by then.
  trap "rm -rf '$scratch'" EXIT
  local install=(cargo install --quiet --debug --target-dir "$scratch/target")
  "${install[@]}" --root "$scratch/git" --locked --git "file://$PWD" mcp-engine-cli
  unpack "$scratch" >"$scratch/patches.toml"
  "${install[@]}" --root "$scratch/crates" --config "$scratch/patches.toml" --path "$scratch/mcp-engine-cli"
  cargo build --quiet -p mcp-engine-blocking --example hello
  answer=$("$scratch/git/bin/mcp-engine" call greet '{"name": "Ada"}' -- \
    "$scratch/crates/bin/mcp-engine" gateway -- "${CARGO_TARGET_DIR:-target}/debug/examples/hello")
  [[ $answer == 'Hello, Ada!' ]] || fail "the command answered: $answer"
  write_hello "$scratch/hello" "{ git = \"file://$PWD\" }"
  call_hello "$scratch/hello"
}

# write_hello FOLDER SOURCE: `hello` as a user's crate, which takes ours from that source.
write_hello() {
  mkdir -p "$1/src"
  cp adapters/blocking/examples/hello.rs "$1/src/main.rs"
  cp Cargo.lock "$1"
  cat >"$1/Cargo.toml" <<EOF
[package]
name = "hello"
edition = "2024"

[dependencies]
mcp-engine = $2
mcp-engine-blocking = $2
schemars = "1"
serde = { version = "1", features = ["derive"] }

[profile.dev]
debug = false

EOF
}

# call_hello FOLDER
call_hello() {
  local answer
  answer=$(
    cargo run --quiet --manifest-path "$1/Cargo.toml" --target-dir "${CARGO_TARGET_DIR:-target}" <<'EOF'
{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"ci","version":"0"}}}
{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"greet","arguments":{"name":"Ada"}}}
EOF
  )
  [[ $answer == *'Hello, Ada!'* ]] || fail "hello answered: $answer"
}

# check_not_linked PROGRAM FUNCTION...
check_not_linked() {
  local symbols name
  symbols=$(nm "$1")
  [[ $symbols == *ServerMachine* ]] || fail "$1 has no symbols"
  for name in "${@:2}"; do
    git grep --quiet "fn $name\b" engine || fail "there is no function $name"
    [[ $symbols != *"$name"* ]] || fail "$1 links $name, which it cannot use"
  done
}

# Builds `hello` on nothing but the packages, and calls it. It must not pay for tasks or resources.
step_package() {
  local scratch
  scratch=$(mktemp -d)
  # shellcheck disable=SC2064 # The variable is gone by then.
  trap "rm -rf '$scratch'" EXIT
  write_hello "$scratch" '"*"'
  unpack "$scratch" >>"$scratch/Cargo.toml"
  call_hello "$scratch"
  check_not_linked "${CARGO_TARGET_DIR:-target}/debug/hello" sweep_for_ever report_task_to fold_text \
    read_variables
}
