//! From a file's bytes to the places where each host keeps its servers and inputs.

use std::path::Path;

use jsonc_parser::{
    CollectOptions, ParseOptions,
    ast::{Object, Value},
    parse_to_ast,
};

use crate::{
    Fault, Input,
    fields::{elements, get, text_of},
};

/// What VS Code accepts. With a missing comma forgiven, one mistyped argument would become two.
const JSON_WITH_COMMENTS: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_bare_decimal_point_numbers: false,
    allow_extended_string_escapes: false,
    allow_hexadecimal_numbers: false,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_non_finite_numbers: false,
    allow_single_quoted_strings: false,
    allow_unary_plus_numbers: false,
};

/// A server's name, and its entry unless the file disables it from outside that.
type Server<'a> = (&'a str, Option<&'a Value<'a>>);

pub(crate) fn decode(bytes: &[u8]) -> Result<&str, Fault> {
    // UTF-16 with no byte-order mark can be valid UTF-8, but has NULs.
    let text = str::from_utf8(bytes).ok().filter(|it| !it.contains('\0')).ok_or(Fault::NotUtf8)?;
    Ok(text.strip_prefix('\u{feff}').unwrap_or(text))
}

/// Gives nothing for an empty file, which is how hosts create theirs.
pub(crate) fn parse(bytes: &[u8]) -> Result<Option<Object<'_>>, Fault> {
    let parsed = parse_to_ast(decode(bytes)?, &CollectOptions::default(), &JSON_WITH_COMMENTS);
    let parsed = parsed.map_err(|error| Fault::Syntax {
        line: error.line_display(),
        column: error.column_display(),
        cause: error.kind().to_string(),
    })?;
    match parsed.value {
        Some(Value::Object(root)) => Ok(Some(root)),
        Some(_) => Err(Fault::NotObject),
        None => Ok(None),
    }
}

/// Of two servers with one name, the later holds.
pub(crate) fn servers<'a>(
    root: &'a Object<'a>,
    workspace: Option<&Path>,
) -> Result<Vec<Server<'a>>, Fault> {
    refuse_misspelling(root)?;
    let project = workspace.and_then(|folder| project(root, folder));
    let sections = [
        (Some(root), "mcpServers"),
        (Some(root), "servers"),
        // VS Code's `settings.json`, in its two spellings.
        (settings(root), "servers"),
        (Some(root), "mcp.servers"),
        (project, "mcpServers"),
    ];
    let mut servers: Vec<Server<'a>> = Vec::new();
    for (parent, key) in sections {
        let Some(section) = parent.and_then(|it| get(it, key)) else { continue };
        if crate::fields::is_empty_list(section) {
            continue;
        }
        let rule = "an object with a field for each server";
        for server in &section.as_object().ok_or_else(|| Fault::field(key, rule))?.properties {
            let name = server.name.as_str();
            servers.retain(|(earlier, _)| *earlier != name);
            servers.push((name, Some(&server.value)));
        }
    }
    let disabled = elements(project.and_then(|it| get(it, "disabledMcpServers")));
    for (name, value) in &mut servers {
        if disabled.iter().any(|it| text_of(it) == Some(*name)) {
            *value = None;
        }
    }
    Ok(servers)
}

/// The inputs that the file declares, each with its default.
pub(crate) fn inputs(root: &Object<'_>) -> Vec<(Input, Option<String>)> {
    let declared = get(root, "inputs")
        .or_else(|| get(settings(root)?, "inputs"))
        .or_else(|| get(root, "mcp.inputs"));
    let read = |value: &Value<'_>| {
        let object = value.as_object()?;
        let text = |key| get(object, key).and_then(text_of).map(String::from);
        let is_password = get(object, "password").and_then(text_of) == Some("true");
        let input = Input { id: text("id")?, description: text("description"), is_password };
        Some((input, text("default")))
    };
    elements(declared).iter().filter_map(read).collect()
}

fn settings<'a>(root: &'a Object<'a>) -> Option<&'a Object<'a>> {
    get(root, "mcp")?.as_object()
}

/// What Claude Code's `~/.claude.json` holds for one folder.
fn project<'a>(root: &'a Object<'a>, folder: &Path) -> Option<&'a Object<'a>> {
    let projects = &get(root, "projects")?.as_object()?.properties;
    projects.iter().rfind(|it| Path::new(it.name.as_str()) == folder)?.value.as_object()
}

/// A file may well have no servers, so a slip such as `mcp_servers` would pass in silence.
fn refuse_misspelling(root: &Object<'_>) -> Result<(), Fault> {
    let is_slip = |key: &&str| key.replace(['_', '-'], "").eq_ignore_ascii_case("mcpServers");
    match root.properties.iter().map(|it| it.name.as_str()).find(is_slip) {
        Some(key) if root.get("mcpServers").is_none() => {
            Err(Fault::field(key, "spelled `mcpServers`"))
        }
        _ => Ok(()),
    }
}
