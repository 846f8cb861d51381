//! The schema validator, kept private, or its absence in the lean build.

#[cfg(feature = "validation")]
pub(super) use checking::Validator;
#[cfg(not(feature = "validation"))]
pub(super) use lean::Validator;

#[cfg(feature = "validation")]
mod checking {
    use std::sync::OnceLock;

    use jsonschema::{ValidationError, error::ValidationErrorKind, json::JsonText};
    use serde_json::Value;

    use crate::{schema::choices, wire::excerpt};

    /// Finding every fault costs memory for each, so larger input gets only its first.
    const SMALL_INPUT: usize = 4096;
    const MAX_FAULTS: usize = 8;
    const NO_FIT: &str = "the value does not fit exactly one of the forms allowed for it";

    type Compiled = jsonschema::Validator<JsonText>;

    /// Checks JSON text in place, without a tree.
    #[derive(Debug)]
    pub(in crate::schema) struct Validator {
        judge: Compiled,
        /// Says what is wrong. It is made when something first is.
        explainer: OnceLock<Option<Compiled>>,
    }

    impl Validator {
        pub(in crate::schema) const CHECKS: bool = true;

        pub(in crate::schema) fn new(schema: &Value) -> Result<Self, String> {
            Ok(Self { judge: compile(schema)?, explainer: OnceLock::new() })
        }

        pub(in crate::schema) fn accepts(&self, json: &str) -> bool {
            JsonText::parse(json.as_bytes()).is_ok_and(|it| self.judge.is_valid(it.root()))
        }

        /// `schema` is the one that it was made from.
        pub(in crate::schema) fn check(&self, schema: &Value, json: &str) -> Result<(), String> {
            let document = JsonText::parse(json.as_bytes()).map_err(|it| it.to_string())?;
            if self.judge.is_valid(document.root()) {
                return Ok(());
            }
            let make = || compile(&choices::decided(schema)).ok();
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
}

#[cfg(not(feature = "validation"))]
mod lean {
    use serde_json::Value;

    #[derive(Debug)]
    pub(in crate::schema) struct Validator;

    impl Validator {
        pub(in crate::schema) const CHECKS: bool = false;

        pub(in crate::schema) fn new(_: &Value) -> Result<Self, String> {
            Ok(Self)
        }

        pub(in crate::schema) fn accepts(&self, _: &str) -> bool {
            true
        }

        pub(in crate::schema) fn check(&self, _: &Value, _: &str) -> Result<(), String> {
            Ok(())
        }
    }
}
