//! The client scenarios of the Skills extension, which are in no requirement set.

use crate::suite::Results;

on_every_adapter! {
    fn passes_every_scenario_with_no_check_skipped(adapter) {
        let command = format!("'{}' --runtime {adapter}", env!("CARGO_BIN_EXE_fixture-client"));
        for topic in ["no-prefetch", "verify-digest", "verify-frontmatter", "verify-size"] {
            let scenario = format!("sep-2640-client-{topic}");
            let arguments = ["client", "--command", &command, "--scenario", &scenario];
            let results = Results::of(&format!("{scenario}-{adapter}"), &arguments);
            results.assert_all_pass(1);
            assert_eq!(results.skipped_checks(), [""; 0], "{scenario}");
        }
    }
}
