//! Reads the YAML at the top of a `SKILL.md`, and holds it to the Agent Skills specification. It
//! touches no file, and its input may be a peer's.

use mcp_engine::{BoxError, wire::Object};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Bounds the YAML, and again the text that its aliases expand to.
const MAX_BYTES: usize = 64 << 10;
const MAX_NODES: usize = 10_000;
const MAX_DEPTH: usize = 32;

/// Every field that the author of a `SKILL.md` wrote at its top.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Frontmatter {
    /// The skill's name, which is also that of its directory.
    pub name: String,
    /// What it does, and when to use it.
    pub description: String,
    /// The other fields, such as `license` and `metadata`.
    #[serde(flatten)]
    pub extra: Object,
}

/// Why a `SKILL.md` has no usable frontmatter.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FrontmatterError {
    /// The file is in another encoding, or is no text.
    #[error("it is not UTF-8: {0}")]
    NotUtf8(#[from] std::str::Utf8Error),
    /// The file starts with something else.
    #[error("it must start with a line `---`, followed by YAML frontmatter")]
    Missing,
    /// The frontmatter does not end.
    #[error("its frontmatter has no closing line `---`")]
    Unclosed,
    /// The frontmatter is too long.
    #[error("its frontmatter is longer than {MAX_BYTES} bytes")]
    TooLong,
    /// The frontmatter is no YAML mapping, or one that JSON cannot hold.
    #[error("its frontmatter is not a valid YAML mapping: {0}")]
    Yaml(#[source] BoxError),
    /// A field is missing or breaks its rule.
    #[error("`{field}` in its frontmatter must be {rule}")]
    Field {
        /// The field's name.
        field: &'static str,
        /// What would be right.
        rule: &'static str,
    },
}

impl Frontmatter {
    /// Reads the frontmatter of a whole `SKILL.md`, which may have CRLF and a byte-order mark.
    ///
    /// ```
    /// use mcp_engine_skills::Frontmatter;
    ///
    /// let read = Frontmatter::parse(b"---\r\nname: refunds\r\ndescription: Refund\r\n---\r\nBody")?;
    /// assert_eq!(read.name, "refunds");
    /// # Ok::<(), mcp_engine::BoxError>(())
    /// ```
    ///
    /// # Errors
    /// If there is none, or it breaks a rule of the Agent Skills specification.
    pub fn parse(skill_file: &[u8]) -> Result<Self, FrontmatterError> {
        let mut fields = parse_yaml(yaml_of(str::from_utf8(skill_file)?)?)?;
        let broken = |field, rule| FrontmatterError::Field { field, rule };
        let name = match fields.remove("name") {
            Some(Value::String(name)) if is_name(&name) => name,
            Some(Value::Number(_) | Value::Bool(_)) => {
                return Err(broken("name", "text, so put it in quotes"));
            }
            _ => {
                return Err(broken(
                    "name",
                    "1 to 64 of a-z, 0-9 and `-`, with each `-` between two others",
                ));
            }
        };
        let description = match fields.remove("description") {
            Some(Value::String(text)) if is_text(&text, 1024) => text,
            _ => return Err(broken("description", "a text of 1 to 1,024 characters")),
        };
        match fields.get("compatibility") {
            None => {}
            Some(Value::String(text)) if is_text(text, 500) => {}
            _ => return Err(broken("compatibility", "a text of 1 to 500 characters")),
        }
        if fields.get("metadata").is_some_and(|it| !it.is_object() && !it.is_null()) {
            return Err(broken("metadata", "a mapping"));
        }
        Ok(Self { name, description, extra: fields })
    }
}

/// It includes the opening `---`, so that the line numbers in an error are those of the file.
fn yaml_of(text: &str) -> Result<&str, FrontmatterError> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let is_fence = |line: &str| line.trim_ascii_end() == "---";
    let mut lines = text.split_inclusive('\n');
    let mut end =
        lines.next().filter(|line| is_fence(line)).ok_or(FrontmatterError::Missing)?.len();
    for line in lines {
        if is_fence(line) {
            return if end > MAX_BYTES { Err(FrontmatterError::TooLong) } else { Ok(&text[..end]) };
        }
        end += line.len();
    }
    Err(FrontmatterError::Unclosed)
}

/// Hosts compare our reading with their own, so this is plain YAML 1.2: `no` and `1_000` are text.
fn parse_yaml(yaml: &str) -> Result<Object, FrontmatterError> {
    let options = serde_saphyr::options! {
        strict_booleans: true,
        allow_numeric_underscores: false,
        lowercase_radix_prefixes_only: true,
        merge_keys: serde_saphyr::MergeKeyPolicy::AsOrdinary,
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_nodes: MAX_NODES,
            max_total_scalar_bytes: MAX_BYTES,
        },
    };
    serde_saphyr::from_str_with_options(yaml, options)
        .map_err(|it| FrontmatterError::Yaml(it.into()))
}

pub(crate) fn is_name(name: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
    name.len() <= 64 && name.split('-').all(|word| !word.is_empty() && word.bytes().all(allowed))
}

fn is_text(text: &str, max_characters: usize) -> bool {
    !text.trim().is_empty() && text.chars().count() <= max_characters
}
