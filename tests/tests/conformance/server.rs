//! The server scenarios, against `fixture-server`.

use mcp_engine_tests::{adapter::Adapter, process::HttpServer};

use crate::suite::Results;

on_every_adapter! {
    fn passes_every_legacy_scenario(adapter) {
        results(adapter, "2025-11-25").assert_all_pass(33);
    }

    fn passes_every_modern_scenario(adapter) {
        // That one always skips itself.
        results(adapter, "2026-07-28").without("server-tasks-status-notifications").assert_all_pass(49);
    }

    fn passes_every_skills_scenario_with_no_check_skipped(adapter) {
        let server = HttpServer::start(env!("CARGO_BIN_EXE_fixture-server"), adapter, &[]);
        // They are in no requirement set.
        for topic in ["directory", "enumeration", "manifest"] {
            let scenario = format!("sep-2640-skills-{topic}");
            let arguments = ["server", "--url", server.url(), "--scenario", &scenario];
            let results = Results::of(&format!("{scenario}-{adapter}"), &arguments);
            results.assert_all_pass(1);
            assert_eq!(results.skipped_checks(), [""; 0], "{scenario}");
        }
    }
}

fn results(adapter: Adapter, revision: &str) -> Results {
    let server = HttpServer::start(env!("CARGO_BIN_EXE_fixture-server"), adapter, &[]);
    let arguments = ["server", "--url", server.url(), "--requirements", revision];
    Results::of(&format!("server-{revision}-{adapter}"), &arguments)
}
