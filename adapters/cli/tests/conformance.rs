//! The official server scenarios, through the gateway. `tests/interop/README.md` says what these tests need.

#[path = "../../../tests/tests/conformance/suite.rs"]
mod suite;
mod support;

use mcp_engine_tests::process;

use crate::{
    suite::Results,
    support::{LEGACY, MODERN, gateway},
};

#[test]
#[ignore = "needs the conformance suite: .ci/run conformance"]
fn passes_every_legacy_scenario() {
    results(LEGACY).assert_all_pass(33);
}

#[test]
#[ignore = "needs the conformance suite: .ci/run conformance"]
fn passes_every_modern_scenario() {
    // That one always skips itself.
    results(MODERN).without("server-tasks-status-notifications").assert_all_pass(49);
}

fn results(revision: &str) -> Results {
    let gateway = gateway(&[]);
    let arguments = ["server", "--url", gateway.url(), "--requirements", revision];
    Results::of(&format!("server-{revision}-gateway"), &arguments)
}
