//! What the compiler says of a handler with a faulty signature.

#![expect(clippy::disallowed_types, reason = "the test runs the compiler")]

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use super::*;

const CASES: &str = include_str!("mistakes.rs");

/// The builds of the engine that lie beside this test, newest first.
fn engines(folder: &Path) -> Vec<PathBuf> {
    let mut found = Vec::from_iter(fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()));
    found.retain(|path| {
        let name = path.file_name().unwrap().to_string_lossy();
        name.starts_with("libmcp_engine-") && name.ends_with(".rlib")
    });
    found
        .sort_by_cached_key(|path| std::cmp::Reverse(path.metadata().unwrap().modified().unwrap()));
    found
}

/// The line and the full text of each error in `source`. One run of rustc, and nothing is built.
fn errors(source: &str, engine: &Path) -> Vec<(usize, String)> {
    let folder =
        Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("cases-{}", std::process::id()));
    fs::create_dir_all(&folder).unwrap();
    // An error may quote its surroundings, which must not supply the phrases.
    let code = source.lines().map(|line| if line.starts_with("//~") { "" } else { line });
    fs::write(folder.join("cases.rs"), Vec::from_iter(code).join("\n")).unwrap();
    let output = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()))
        .args(["--edition=2024", "--crate-type=lib", "--emit=metadata", "--error-format=json"])
        .arg(format!("-Ldependency={}", engine.parent().unwrap().display()))
        .arg(format!("--extern=mcp_engine={}", engine.display()))
        .arg("--out-dir")
        .args([&folder, &folder.join("cases.rs")])
        .output()
        .unwrap();
    fs::remove_dir_all(folder).unwrap();
    let lines = String::from_utf8(output.stderr).unwrap();
    let diagnostics = lines.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let errors = diagnostics.filter(|it| it["level"] == "error").filter_map(|error| {
        let span = error["spans"].as_array()?.iter().find(|span| span["is_primary"] == true)?;
        Some((span["line_start"].as_u64()? as usize, error["rendered"].as_str()?.to_owned()))
    });
    errors.collect()
}

#[test]
fn each_mistake_gives_an_error_that_names_its_rule() {
    let engines = engines(env::current_exe().unwrap().parent().unwrap());
    // A newer build than this test's own may lack the authoring API, or be another compiler's.
    let usable = |engine: &&PathBuf| errors("pub use mcp_engine::Tool;", engine).is_empty();
    let errors = errors(CASES, engines.iter().find(usable).expect("the engine is beside its test"));

    let mut first_line = 1;
    for case in CASES.split("\n\n") {
        let lines = first_line..first_line + case.lines().count();
        first_line = lines.end + 1;
        let own = errors.iter().filter(|(line, _)| lines.contains(line));
        let said = String::from_iter(own.map(|(_, text)| text.as_str()));
        let phrases = Vec::from_iter(case.lines().filter_map(|line| line.strip_prefix("//~ ")));
        assert_eq!(said.is_empty(), phrases.is_empty(), "{case}\n{said}");
        for phrase in phrases {
            assert!(said.contains(phrase), "no error says {phrase:?}:\n{case}\n{said}");
        }
    }
}
