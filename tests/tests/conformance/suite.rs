//! Runs the suite, and judges each scenario by its `checks.json`. The suite's exit status will not
//! do: it ignores warnings and unscored scenarios.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use serde::Deserialize;

use crate::process;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Check {
    id: String,
    status: Status,
    error_message: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum Status {
    Success,
    Failure,
    Warning,
    Skipped,
    Info,
}

/// What one run of the suite found.
pub struct Results {
    folder: PathBuf,
    /// By the scenario's folder, whose name is the scenario's and then a time.
    scenarios: BTreeMap<PathBuf, Vec<Check>>,
}

impl Results {
    /// Runs the suite. Its files are kept in a folder with this `name`, until the next such run.
    pub fn of(name: &str, arguments: &[&str]) -> Self {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("conformance").join(name);
        if folder.exists() {
            fs::remove_dir_all(&folder).unwrap();
        }
        fs::create_dir_all(&folder).unwrap();

        let mut suite = process::node("node_modules/.bin/conformance");
        let output = process::run(suite.args(arguments).arg("--output-dir").arg(&folder));
        fs::write(folder.join("stdout.log"), &output.stdout).unwrap();
        eprint!("{}", String::from_utf8_lossy(&output.stderr));

        let mut results = Self { folder: folder.clone(), scenarios: BTreeMap::new() };
        results.read(&folder);
        results
    }

    /// A scenario with a slash in its name is a folder deeper.
    fn read(&mut self, folder: &Path) {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                self.read(&path);
            } else if path.ends_with("checks.json") {
                let checks = serde_json::from_slice(&fs::read(&path).unwrap());
                let checks = checks.unwrap_or_else(|error| panic!("{}: {error}", path.display()));
                self.scenarios.insert(folder.strip_prefix(&self.folder).unwrap().into(), checks);
            }
        }
    }

    /// Leaves out the scenarios whose folders start with `prefix`.
    pub fn without(mut self, prefix: &str) -> Self {
        self.scenarios.retain(|folder, _| !folder.to_string_lossy().starts_with(prefix));
        self
    }

    /// The ids of the checks that the suite left out.
    #[allow(dead_code, reason = "loop-server's tests share this file, and have no use for it")]
    pub fn skipped_checks(&self) -> Vec<&str> {
        let skipped = self.scenarios.values().flatten().filter(|it| it.status == Status::Skipped);
        skipped.map(|check| check.id.as_str()).collect()
    }

    /// The count shows that no scenario was left out, or broke off before it wrote its checks.
    #[track_caller]
    pub fn assert_all_pass(&self, expected: usize) {
        let failed = self.scenarios.iter().filter_map(|(scenario, checks)| {
            Some(format!("{}:\n{}", scenario.display(), faults(checks)?))
        });
        let failed = Vec::from_iter(failed);
        let (ran, folder) = (self.scenarios.len(), self.folder.display());
        println!("{} of {ran} scenarios passed; see {folder}", ran - failed.len());
        assert!(failed.is_empty(), "{}", failed.join("\n"));
        assert_eq!(ran, expected, "the number of scenarios");
    }
}

/// Why a scenario did not pass. It needs a success, or a program that does nothing would.
fn faults(checks: &[Check]) -> Option<String> {
    let mut faults = Vec::new();
    for Check { id, status, error_message } in checks {
        if matches!(status, Status::Failure | Status::Warning) {
            faults.push(format!("  {status:?} {id}: {}", error_message.as_deref().unwrap_or("")));
        }
    }
    // A scenario that skips all its own checks still reports this one.
    if checks.iter().all(|it| it.status != Status::Success || it.id == "wire-schema-valid") {
        faults.push("  no check succeeded".into());
    }
    (!faults.is_empty()).then(|| faults.join("\n"))
}

#[test]
fn a_scenario_passes_only_with_a_success_and_no_failure_or_warning() {
    use Status::*;
    let passes = |statuses: &[Status]| {
        let check = |&status| Check { id: "check".into(), status, error_message: None };
        faults(&Vec::from_iter(statuses.iter().map(check))).is_none()
    };
    assert!(passes(&[Info, Success, Skipped]));
    assert!(!passes(&[]));
    let general = Check { id: "wire-schema-valid".into(), status: Success, error_message: None };
    assert!(faults(&[general]).is_some());
    assert!(!passes(&[Info, Skipped]));
    assert!(!passes(&[Success, Warning]));
    assert!(!passes(&[Success, Failure]));
}
