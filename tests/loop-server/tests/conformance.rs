//! The official server scenarios. `tests/interop/README.md` says what these tests need.

#[path = "../../tests/conformance/suite.rs"]
mod suite;
mod support;

use crate::{
    suite::Results,
    support::{LEGACY, MODERN, http_server, process},
};

#[test]
#[ignore = "needs the conformance suite: .ci/run conformance"]
fn passes_every_legacy_scenario() {
    results(LEGACY).assert_all_pass(33);
}

#[test]
#[ignore = "needs the conformance suite: .ci/run conformance"]
fn passes_every_modern_scenario_but_those_of_tasks() {
    results(MODERN).without("server-tasks-").assert_all_pass(40);
}

fn results(revision: &str) -> Results {
    let server = http_server();
    let arguments = ["server", "--url", server.url(), "--requirements", revision];
    Results::of(&format!("server-{revision}-loop"), &arguments)
}
