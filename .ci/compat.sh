# shellcheck shell=bash
# The programs that the release's manual shows, and the check that only an upgrade step changes them.

released_programs=tests/compat/programs

# extract_programs FOLDER
# Writes the Rust blocks of each page, and the examples that the pages link, at their own paths.
extract_programs() {
  local folder=$1 release page text blocks link example
  release=$(sed '/^#/d; /^\s*$/d' .ci/release)
  git cat-file -e "$release^{commit}" || fail "this clone lacks the commit that .ci/release names"
  for page in $(git ls-tree -r --name-only "$release" README.md docs); do
    text=$(git show "$release:$page")
    # shellcheck disable=SC2016 # The backticks are a fence of Markdown.
    blocks=$(sed -n '/^```rust/,/^```$/p' <<<"$text")
    # Rustdoc builds all blocks as one crate, where a macro would clash with the current manual's.
    if [[ $blocks == *'#[macro_export]'* ]]; then
      blocks=${blocks//rust,no_run/rust,no_run,standalone_crate}
    fi
    if [[ -n $blocks ]]; then
      mkdir -p "$folder/$(dirname "$page")"
      echo "$blocks" >"$folder/$page"
    fi
    while read -r link; do
      example=${link#../}
      # The root of a crate stands for its folder.
      example=${example%/main.rs}
      example=${example%/src/lib.rs}
      git archive "$release" "$example" | tar -xm -C "$folder" --exclude Cargo.toml
    done < <(grep -oE '[^()]*/examples/[^()]*\.rs\)' <<<"$text" | tr -d ')')
  done
}

# Each place that differs from the release must quote a step of the changelog, in a comment.
check_programs_changed_only_by_upgrade_steps() {
  local original differences changelog='' step
  original=$(mktemp -d)
  extract_programs "$original"
  differences=$(diff --recursive --new-file --unified "$original" $released_programs) || (($? == 1))
  rm -r "$original"

  awk '
    function end_hunk() { if (hunk != "" && !has_step) { print file "\n" hunk; failed = 1 } hunk = "" }
    /^diff / { end_hunk(); file = $NF; next }
    /^@@ / { end_hunk(); hunk = $0; has_step = 0; next }
    /^\+.*\/\/ Upgrade step: [^ ]/ { has_step = 1 }
    hunk != "" { hunk = hunk "\n" $0 }
    END { end_hunk(); exit failed }
  ' <<<"$differences" || fail "the changes above lack a comment '// Upgrade step: WORDS OF CHANGELOG.md'"

  if [[ -f CHANGELOG.md ]]; then changelog=$(tr -s '\n ' ' ' <CHANGELOG.md); fi
  while read -r step; do
    [[ $changelog == *"$step"* ]] || fail "CHANGELOG.md does not give the step: $step"
  done < <(sed -n 's|^+.*// Upgrade step: ||p' <<<"$differences")
}

# `cargo test` builds and runs all the other programs.
run_released_wasm_program() {
  local build=${CARGO_TARGET_DIR:-target}/oldest/wasm32-unknown-unknown/debug answer
  need_node
  oldest cargo build -p mcp-engine-compat-wasm --target wasm32-unknown-unknown
  answer=$(
    node $released_programs/engine/examples/wasm/host.mts "$build/mcp_engine_compat_wasm.wasm" <<'END'
{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"ci","version":"0"}}}
{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"add","arguments":{"a":40,"b":2}}}
END
  )
  [[ $answer == *'{"sum":42}'* ]] || fail "the WebAssembly program answered: $answer"
}

step_compat() {
  check_programs_changed_only_by_upgrade_steps
  run_released_wasm_program
}
