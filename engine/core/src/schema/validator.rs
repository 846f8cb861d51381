//! `jsonschema`, for written schemas and for the keywords that the table lacks.

use jsonschema::{ValidationError, json::JsonText};
use serde_json::{Value, json};

use super::walk::NO_FIT;
use crate::wire::{Object, excerpt};

/// Checks JSON text in place, without a tree.
#[derive(Debug)]
pub(super) struct Validator {
    judge: jsonschema::Validator<JsonText>,
    /// To explain a choice, `jsonschema` gathers every fault of every alternative. For a recursive
    /// schema that takes time exponential in the depth of the input, so it is not asked to.
    has_choices: bool,
}

impl Validator {
    pub(super) fn new(schema: &Value) -> Result<Self, String> {
        let built = jsonschema::options_for::<JsonText>().offline().build(schema);
        let judge = built.map_err(|error| located(&error, &error.to_string()))?;
        let text = schema.to_string();
        Ok(Self {
            judge,
            has_choices: text.contains(r#""anyOf":"#) || text.contains(r#""oneOf":"#),
        })
    }

    /// For some `keywords` of a schema inside `root`. Their references still lead into `root`.
    pub(super) fn for_part(mut keywords: Object, root: &Value) -> Result<Self, String> {
        if json!(keywords).to_string().contains(r#""$ref":"#) {
            keywords.insert("$defs".into(), json!({"root": root}));
        }
        let text =
            json!(keywords).to_string().replace(r##""$ref":"#"##, r##""$ref":"#/$defs/root"##);
        Self::new(&serde_json::from_str(&text).map_err(|it| it.to_string())?)
    }

    pub(super) fn check(&self, json: &str) -> Result<(), String> {
        let document = JsonText::parse(json.as_bytes()).map_err(|it| it.to_string())?;
        if self.judge.is_valid(document.root()) {
            return Ok(());
        }
        if self.has_choices {
            return Err(NO_FIT.into());
        }
        let verdict = self.judge.validate(document.root());
        verdict.map_err(|error| located(&error, &error.masked_with("the value").to_string()))
    }
}

fn located(error: &ValidationError<'_>, fault: &str) -> String {
    match error.instance_path().as_str().strip_prefix('/') {
        Some(path) => format!("`{}`: {}", excerpt(&path.replace('/', ".")), excerpt(fault)),
        None => excerpt(fault),
    }
}
