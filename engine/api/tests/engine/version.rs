//! The names of revisions, and how two peers settle on one.

use mcp_engine::wire::*;

#[test]
fn five_revisions_are_listed_newest_first() {
    let all = ["2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
    assert_eq!(SUPPORTED_PROTOCOL_VERSIONS, all);
    assert_eq!(Revision::all().map(Revision::as_str).collect::<Vec<_>>(), all);
    assert!(Revision::all().rev().is_sorted());
}

#[test]
fn constants_have_their_wire_values() {
    assert_eq!([FIRST_MODERN_VERSION, LATEST_MODERN_VERSION], ["2026-07-28"; 2]);
    assert_eq!([LATEST_LEGACY_VERSION, PROTOCOL_VERSION], ["2025-11-25"; 2]);
    assert_eq!(DEFAULT_NEGOTIATED_VERSION, "2025-03-26");
    assert_eq!([HEADER_MISMATCH_CODE, UNSUPPORTED_PROTOCOL_VERSION_CODE], [-32020, -32022]);
    assert_eq!(META_NS, "io.modelcontextprotocol/");
    assert_eq!(TASKS_EXTENSION, "io.modelcontextprotocol/tasks");
}

#[test]
fn is_date_version_checks_the_shape_and_not_the_calendar() {
    for version in ["2025-11-25", "9999-99-99", "0000-00-00"] {
        assert!(is_date_version(version), "{version}");
    }
    for version in ["", "2025-1-25", "2025/11/25", "2025-11-25 ", "2025-11-2x", "2025-11-é"] {
        assert!(!is_date_version(version), "{version}");
    }
}

#[test]
fn is_supported_version_knows_only_the_five() {
    assert!(SUPPORTED_PROTOCOL_VERSIONS.iter().all(|version| is_supported_version(version)));
    assert!(!["", "2024-10-07", "2027-01-01"].into_iter().any(is_supported_version));
}

#[test]
fn era_of_is_modern_for_dates_from_the_first_modern_one_on() {
    assert_eq!(["2026-07-28", "2026-07-29", "2099-01-01"].map(era_of), [Era::Modern; 3]);
    assert_eq!(["2026-07-27", "2025-11-25", "draft", "3", ""].map(era_of), [Era::Legacy; 5]);
}

#[test]
fn negotiate_version_takes_only_a_supported_legacy_answer() {
    for version in &SUPPORTED_PROTOCOL_VERSIONS[1..] {
        assert_eq!(negotiate_version(version), Some(*version));
    }
    assert_eq!(["2026-07-28", "2024-10-07", "2099-01-01", ""].map(negotiate_version), [None; 4]);
}

#[test]
fn best_mutual_version_is_our_newest_in_any_order() {
    let theirs = ["2024-11-05", "2099-01-01", "2025-06-18", "2025-03-26"];
    assert_eq!(best_mutual_version(&theirs), Some("2025-06-18"));
    assert_eq!(best_mutual_version(&["2099-01-01".to_owned()]), None);
    assert_eq!(best_mutual_version(&[""; 0]), None);
}

#[test]
fn is_modern_error_code_is_false_for_generic_codes() {
    assert!([-32020, -32022].into_iter().all(is_modern_error_code));
    assert!(![-32700, -32600, -32601, -32602, -32000, 0].into_iter().any(is_modern_error_code));
}
