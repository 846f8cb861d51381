//! Turns the variables of a resource template into a handler's arguments.

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::{BuildError, template::UriTemplate};
use crate::{
    schema::Schema,
    wire::{Object, RpcError},
};

/// Checks that `template` has a variable for each required field of `input`, and for each of `others`.
///
/// # Errors
/// Names the first that it lacks.
pub fn check_variables<'a>(
    template: &str,
    input: &'a Schema,
    others: impl Iterator<Item = &'a String>,
) -> Result<(), BuildError> {
    let required = input.prompt_arguments().into_iter().filter(|it| it.required == Some(true));
    let mut needed = required.map(|it| it.name).chain(others.cloned());
    if let Ok(parsed) = UriTemplate::parse(template)
        && let Some(unknown) = needed.find(|name| !parsed.has_variable(name))
    {
        let fault = format!("the resource template {template:?} has no variable `{unknown}`");
        return Err(BuildError::Invalid(fault));
    }
    Ok(())
}

impl Schema {
    /// The arguments of a template's call, percent-decoded and read as the types of their fields.
    ///
    /// # Errors
    /// If a value is not UTF-8, or could lead out of a folder and that is not allowed.
    pub fn read_variables(
        &self,
        variables: &str,
        allows_any_path: bool,
    ) -> Result<String, RpcError> {
        let mut variables: Object = serde_json::from_str(variables).unwrap_or_default();
        each_text(&mut variables, |text| {
            *text =
                percent_decode_str(text).decode_utf8().map_err(|_| "is not UTF-8")?.into_owned();
            Ok(())
        })?;
        let arguments = self.read_texts(&Value::from(variables).to_string());
        // Checked as the handler will see them, since splitting a list makes new values.
        if !allows_any_path {
            let mut values: Object = serde_json::from_str(&arguments).unwrap_or_default();
            for items in values.values_mut().filter_map(Value::as_array_mut) {
                let path = Vec::from_iter(items.iter().filter_map(Value::as_str)).join("/");
                items.push(path.into());
            }
            each_text(&mut values, |text| match escapes_a_folder(text) {
                true => Err(ESCAPES),
                false => Ok(()),
            })?;
        }
        Ok(arguments)
    }
}

const ESCAPES: &str = "holds `..`, `.`, `//`, a NUL or an absolute path";

type Visit = fn(&mut String) -> Result<(), &'static str>;

/// Visits every string, also those in lists. The first fault refuses the URI.
fn each_text(variables: &mut Object, visit: Visit) -> Result<(), RpcError> {
    fn walk(value: &mut Value, visit: Visit) -> Result<(), &'static str> {
        match value {
            Value::String(text) => visit(text),
            Value::Array(items) => items.iter_mut().try_for_each(|item| walk(item, visit)),
            _ => Ok(()),
        }
    }
    variables.iter_mut().try_for_each(|(name, value)| {
        let refuse = |fault| RpcError::invalid_params(format!("Invalid URI: `{name}` {fault}"));
        walk(value, visit).map_err(refuse)
    })
}

fn escapes_a_folder(text: &str) -> bool {
    let has_drive = matches!(text.as_bytes(), [letter, b':', ..] if letter.is_ascii_alphabetic());
    has_drive
        || text.starts_with(['/', '\\'])
        || text.contains('\0')
        || text.split(['/', '\\']).any(|segment| matches!(segment, "." | ".."))
        || text.split("://").any(|part| part.contains("//"))
}

/// Holds a source's URI to the rule for variables.
///
/// # Errors
/// If a part of it could lead out of a folder.
pub fn check_source_uri(uri: &str) -> Result<(), RpcError> {
    let (scheme, rest) = uri.split_once(':').unwrap_or((uri, ""));
    let rest = rest.strip_prefix("//").unwrap_or(rest);
    let mut rest = rest.strip_prefix('/').unwrap_or(rest);
    if scheme.eq_ignore_ascii_case("file") {
        // Without its letter, a drive is none.
        rest = rest
            .get(1..)
            .filter(|it| it.starts_with(":/") || it.starts_with("%3A/"))
            .unwrap_or(rest);
    }
    let mut values = rest.split(['?', '#', '&', '=']).chain([scheme]);
    if values.any(|it| escapes_a_folder(&percent_decode_str(it).decode_utf8_lossy())) {
        return Err(RpcError::invalid_params(format!("Invalid URI: it {ESCAPES}")));
    }
    Ok(())
}
