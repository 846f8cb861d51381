//! The YAML at the top of a `SKILL.md`.

use mcp_engine_skills::{Frontmatter, wire::SkillResources};

use super::*;

fn with_fields(fields: &str) -> String {
    format!("---\nname: a\ndescription: b\n{fields}\n---\n")
}

#[test]
fn every_field_is_kept_as_yaml_1_2_reads_it() {
    let fields =
        "x: [no, true, 1_000, 7, 1.5, '7', 2026-01-01, null]\nmetadata:\n  k: |\n    ---\n    v";
    let expected = json!({
        "name": "a",
        "description": "b",
        "x": ["no", true, "1_000", 7, 1.5, "7", "2026-01-01", null],
        "metadata": {"k": "---\nv\n"},
    });
    let text = with_fields(fields);
    for text in
        [text.replace('\n', "\r\n"), format!("\u{feff}{text}"), text.trim_end().into(), text]
    {
        assert_eq!(json!(Frontmatter::parse(text.as_bytes()).unwrap()), expected, "{text:?}");
    }
}

#[test]
fn a_bad_skill_file_fails_the_build_with_its_path_and_the_cause() {
    let cases: [(Vec<u8>, &str); 16] = [
        ("".into(), "must start with a line `---`"),
        ("# Title\n".into(), "must start with a line `---`"),
        (b"\xff\xfe-\0".into(), "not UTF-8"),
        ("---\nname: a\n".into(), "no closing line"),
        ("---\n- a\n---\n".into(), "YAML mapping"),
        ("---\nname: a\ndescription: b: c\n---\n".into(), "line 3"),
        ("---\ndescription: b\n---\n".into(), "`name`"),
        ("---\nname: a\n---\n".into(), "`description`"),
        (format!("---\nname: a\ndescription: {}\n---\n", "b".repeat(1025)).into(), "1,024"),
        (skill_file("A--b").into(), "a-z, 0-9"),
        (skill_file("other").into(), "its `name` is `other`"),
        (with_fields("name: a").into(), "duplicate"),
        (with_fields("x: .inf").into(), "YAML mapping"),
        (with_fields("metadata: 1").into(), "`metadata`"),
        (with_fields("compatibility: []").into(), "`compatibility`"),
        (with_fields(&"# comment\n".repeat(7000)).into(), "longer than"),
    ];
    for (text, cause) in cases {
        let folder = folder_of(&["good"]);
        write(folder.path(), "team/a/SKILL.md", text);
        assert_mentions(build_error(&folder), &["team/a/SKILL.md", cause]);
    }
}

#[test]
fn aliases_and_nesting_cannot_make_a_small_file_large() {
    let mut doubling = "k0: &k0 [x, x]\n".to_owned();
    for n in 1..25 {
        doubling += &format!("k{n}: &k{n} [*k{0}, *k{0}]\n", n - 1);
    }
    let repeated = format!("k: &k {}\nx: [{}]", "x".repeat(30_000), "*k,".repeat(90));
    let nested = format!("x: {}{}", "[".repeat(20_000), "]".repeat(20_000));
    for fields in [doubling, repeated, nested] {
        assert_mentions(
            Frontmatter::parse(with_fields(&fields).as_bytes()).unwrap_err(),
            &["YAML"],
        );
    }
}

#[test]
fn a_skills_resources_are_a_list_or_the_word_dynamic() {
    let decode = serde_json::from_value::<SkillResources>;
    assert_eq!(decode(json!("dynamic")).unwrap(), SkillResources::Dynamic);
    assert_eq!(decode(json!([])).unwrap(), SkillResources::Listed(Vec::new()));
    assert!(decode(json!("static")).is_err());
}
