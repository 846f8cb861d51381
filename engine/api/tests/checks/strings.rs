//! Formats and patterns.

use super::*;

macro_rules! assert_rule {
    ($rule:meta, [$($good:literal),*], [$($bad:literal),*]) => {{
        types! { struct Text { #[schemars($rule)] text: String } }
        $(assert_eq!(echo::<Text>(json!({"text": $good})), Ok(json!({"text": $good})));)*
        $(assert_refused(echo::<Text>(json!({"text": $bad})), &["`text`"]);)*
    }};
}

#[test]
fn a_format_refuses_what_does_not_have_it() {
    assert_rule!(email, ["a.b+c@example.com"], ["", "nobody", "a@", "a b@c.d", "A <a@b.c>"]);
    assert_rule!(ip, ["127.0.0.1", "::1"], ["localhost"]);
    assert_rule!(ipv4, ["127.0.0.1"], ["::1", "256.0.0.1"]);
    assert_rule!(ipv6, ["::1"], ["127.0.0.1"]);
    assert_rule!(
        url,
        ["https://x/?a[]=1", "mailto:a@b.c", "file:///a", "data:,a b"],
        ["", "example.com", "/a:b", "https://", "https://a b/", "https:a"]
    );
    assert_rule!(extend("format" = "uuid"), ["67e55044-10b1-426f-9247-bb680e5fe0c8"], ["67e55044"]);
    assert_rule!(
        extend("format" = "date"),
        ["2024-02-29", "+12345-01-01", "-0001-12-31"],
        ["2023-02-29", "2024-1-1", "2024-01-01T00:00:00Z", "+1-01-01", "é"]
    );
    assert_rule!(
        extend("format" = "date-time"),
        ["2024-01-01T10:00:00Z", "2016-12-31T23:59:60.123456789+01:00"],
        ["2024-01-01", "2024-01-01T10:00:00", "2024-01-01T10:00Z", "2024-01-01T25:00:00Z"]
    );
    assert_rule!(extend("format" = "time"), ["10:00:00Z"], ["10:00:00", "noon"]);
    assert_rule!(extend("format" = "colour"), ["anything"], []);
}

#[test]
fn a_type_that_parses_dates_is_the_judge_of_what_it_reads() {
    #[derive(Deserialize, Serialize, JsonSchema)]
    #[serde(try_from = "String")]
    #[schemars(extend("format" = "date"))]
    struct Date(String);

    impl TryFrom<String> for Date {
        type Error = &'static str;

        fn try_from(text: String) -> Result<Self, Self::Error> {
            (text == "2024-1-1").then(|| Self("2024-01-01".into())).ok_or("no date")
        }
    }
    assert_eq!(
        echo::<Field<Date>>(json!({"value": "2024-1-1"})),
        Ok(json!({"value": "2024-01-01"}))
    );
    assert_refused(echo::<Field<Date>>(json!({"value": "soon"})), &["`value`", "date"]);
}

#[test]
fn space_in_a_pattern_is_that_of_ecma_262() {
    assert_rule!(pattern(r"^\S+$"), ["é\u{85}"], ["a b", "a\u{a0}", "\u{feff}", "a\n"]);
    assert_rule!(pattern(r"^[a\s]+$"), ["a\u{2003}"], ["b"]);
    assert_rule!(pattern(r"^[^\S\n]\\s$"), ["\u{3000}\\s"], ["\n\\s", "a\\s"]);
}
