//! The arguments that a tool has mirrored in HTTP headers (basic/transports/streamable-http,
//! "Custom Headers from Tool Parameters").

use serde_json::Value;

const KEYWORD: &str = "x-mcp-header";

#[derive(Clone, Debug)]
#[cfg_attr(not(feature = "http"), allow(dead_code, reason = "only HTTP has headers"))]
pub(crate) struct Mirror {
    /// The whole name, in lower case.
    pub(crate) header: String,
    /// The properties that lead to the argument.
    pub(crate) path: Vec<String>,
}

/// Every annotation in an input schema, or the rule that one of them breaks.
pub(crate) fn mirrors(schema: &Value) -> Result<Vec<Mirror>, String> {
    let mut found = Vec::new();
    collect(schema, Some(Vec::new()), &mut found)?;
    Ok(found)
}

/// `path` is `None` once the way has led through anything but `properties`.
fn collect(schema: &Value, path: Option<Vec<&str>>, found: &mut Vec<Mirror>) -> Result<(), String> {
    if let Value::Array(schemas) = schema {
        return schemas.iter().try_for_each(|inner| collect(inner, None, found));
    }
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        match keyword.as_str() {
            KEYWORD => found.push(mirror(schema, path.as_deref(), found)?),
            "const" | "default" | "enum" | "examples" => {}
            "properties" | "patternProperties" | "$defs" | "definitions" | "dependentSchemas" => {
                for (name, inner) in value.as_object().into_iter().flatten() {
                    let path = path.as_deref().filter(|_| keyword == "properties");
                    collect(inner, path.map(|path| [path, &[name]].concat()), found)?;
                }
            }
            _ => collect(value, None, found)?,
        }
    }
    Ok(())
}

fn mirror(schema: &Value, path: Option<&[&str]>, earlier: &[Mirror]) -> Result<Mirror, String> {
    let is_token = |c: char| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c);
    let name = schema[KEYWORD].as_str().unwrap_or_default();
    let header = format!("mcp-param-{}", name.to_ascii_lowercase());
    let types = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), |it| it);
    let primitive = |it: &Value| matches!(it.as_str(), Some("string" | "integer" | "boolean"));
    let fault = match path {
        _ if name.is_empty() || !name.chars().all(is_token) => "is not a header name",
        _ if earlier.iter().any(|it| it.header == header) => "is used twice",
        _ if !types.iter().any(primitive)
            || !types.iter().filter(|it| *it != "null").all(primitive) =>
        {
            "is not on a string, an integer or a boolean"
        }
        None | Some([]) => "is not on a property that only `properties` lead to",
        Some(path) => {
            return Ok(Mirror { header, path: path.iter().map(|&it| it.into()).collect() });
        }
    };
    Err(format!("`{KEYWORD}` {} {fault}", schema[KEYWORD]))
}
