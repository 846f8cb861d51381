//! `jsonschema`, for written schemas and for the keywords that the table lacks.

use std::sync::OnceLock;

use jsonschema::{ValidationError, error::ValidationErrorKind, json::JsonText};
use serde_json::{Value, json};

use super::{
    choices,
    walk::{MAX_FAULTS, NO_FIT},
};
use crate::wire::{Object, excerpt};

/// Finding every fault costs memory for each, so larger input gets only its first.
const SMALL_INPUT: usize = 4096;

type Compiled = jsonschema::Validator<JsonText>;

/// Checks JSON text in place, without a tree.
#[derive(Debug)]
pub(super) struct Validator {
    schema: Value,
    judge: Compiled,
    /// Says what is wrong. It is made when something first is.
    explainer: OnceLock<Option<Compiled>>,
}

impl Validator {
    pub(super) fn new(schema: Value) -> Result<Self, String> {
        Ok(Self { judge: compile(&schema)?, schema, explainer: OnceLock::new() })
    }

    /// For some `keywords` of a schema inside `root`. Their references still lead into `root`.
    pub(super) fn for_part(mut keywords: Object, root: &Value) -> Result<Self, String> {
        keywords.insert("$defs".into(), json!({"root": root}));
        let text =
            json!(keywords).to_string().replace(r##""$ref":"#"##, r##""$ref":"#/$defs/root"##);
        Self::new(serde_json::from_str(&text).map_err(|it| it.to_string())?)
    }

    pub(super) fn check(&self, json: &str) -> Result<(), String> {
        let document = JsonText::parse(json.as_bytes()).map_err(|it| it.to_string())?;
        if self.judge.is_valid(document.root()) {
            return Ok(());
        }
        let make = || compile(&choices::decided(&self.schema)).ok();
        let explainer = self.explainer.get_or_init(make).as_ref().ok_or(NO_FIT)?;
        let faults: Vec<_> = if json.len() > SMALL_INPUT {
            explainer.validate(document.root()).err().into_iter().map(describe).collect()
        } else {
            explainer.iter_errors(document.root()).take(MAX_FAULTS).map(describe).collect()
        };
        Err(if faults.is_empty() { NO_FIT.into() } else { faults.join("; ") })
    }
}

fn compile(schema: &Value) -> Result<Compiled, String> {
    let built = jsonschema::options_for::<JsonText>().offline().build(schema);
    built.map_err(|error| located(&error, &error.to_string()))
}

fn describe(error: ValidationError<'_>) -> String {
    match error.kind() {
        ValidationErrorKind::Not { schema } if *schema == true => located(&error, NO_FIT),
        _ => located(&error, &error.masked_with("the value").to_string()),
    }
}

fn located(error: &ValidationError<'_>, fault: &str) -> String {
    match error.instance_path().as_str().strip_prefix('/') {
        Some(path) => format!("`{}`: {}", excerpt(&path.replace('/', ".")), excerpt(fault)),
        None => excerpt(fault),
    }
}
