//! The client scenarios, against `fixture-client`.

use mcp_engine_tests::adapter::Adapter;

use crate::suite::Results;

on_every_adapter! {
    fn passes_every_legacy_scenario(adapter) {
        results(adapter, "--requirements", "2025-11-25").assert_all_pass(25);
    }

    fn passes_every_modern_scenario(adapter) {
        results(adapter, "--requirements", "2026-07-28").assert_all_pass(39);
    }

    fn passes_the_scenarios_of_older_authorization(adapter) {
        results(adapter, "--suite", "backcompat").assert_all_pass(2);
    }
}

fn results(adapter: Adapter, flag: &str, scenarios: &str) -> Results {
    let command = format!("'{}' --runtime {adapter}", env!("CARGO_BIN_EXE_fixture-client"));
    let arguments = ["client", "--command", &command, flag, scenarios];
    Results::of(&format!("client-{scenarios}-{adapter}"), &arguments)
}
