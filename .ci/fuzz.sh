# shellcheck shell=bash
# Runs the fuzz targets, and counts the lines that their inputs reach.

step_fuzz() {
  need_cargo_fuzz
  local names name seconds=${FUZZ_SECONDS:-10} build=(--dev --sanitizer none)
  if ((seconds >= 60)); then build=(--sanitizer none --codegen-units 16); fi
  names=$(cargo fuzz list)
  [[ -n $names ]] || fail "there are no fuzz targets"
  cargo fuzz build "${build[@]}"
  for name in $names; do
    # New inputs go to the first folder, so the seeds stay as they were committed.
    # With so many edges, libFuzzer's entropic schedule would cost more than the inputs do.
    mkdir -p "fuzz/corpus/$name"
    cargo fuzz run "${build[@]}" "$name" "fuzz/corpus/$name" "fuzz/seeds/$name" -- \
      -dict="fuzz/dictionaries/$name.dict" -max_total_time="$seconds" \
      -timeout=60 -entropic=0 -verbosity=0 -print_funcs=0 -print_final_stats=1
  done
}

# Replays each target's seeds and corpus. It takes the corpus of a long run to pass.
step_coverage() {
  need_llvm
  local out=$PWD/fuzz/target/coverage host seeds name programs=()
  host=$(rustc --print host-tuple)
  # Naming the target keeps the flag away from build scripts and macros.
  RUSTFLAGS='-C instrument-coverage' cargo build --manifest-path fuzz/Cargo.toml --bins \
    --target "$host" --target-dir "$out"
  rm -f "$out"/*.profraw
  for seeds in fuzz/seeds/*; do
    name=${seeds##*/}
    mkdir -p "fuzz/corpus/$name"
    programs+=(--object "$out/$host/debug/$name")
    LLVM_PROFILE_FILE=$out/$name.profraw "$out/$host/debug/$name" -runs=0 -verbosity=0 \
      "fuzz/corpus/$name" "$seeds"
  done
  llvm-profdata merge --output "$out/all.profdata" "$out"/*.profraw
  llvm-cov export --format=lcov --instr-profile "$out/all.profdata" "${programs[@]}" >"$out/lcov.info"
  check_lines "$out/lcov.info" engine/core/src/codec/
  check_lines "$out/lcov.info" engine/core/src/machine/
}

# check_lines LCOV FOLDER
check_lines() {
  awk -F '[:,]' -v folder="$2" '
    $1 == "SF" { is_inside = index($2, folder) }
    $1 == "DA" && is_inside { lines++; reached += $3 > 0 }
    END {
      if (!lines) exit 1
      printf "%s: %d of %d lines, %.1f%%\n", folder, reached, lines, 100 * reached / lines
      exit reached < 0.9 * lines
    }' "$1" || fail "less than 90% of $2 is reached"
}
