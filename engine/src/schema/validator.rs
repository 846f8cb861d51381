//! The schema validator, kept private, or its absence in the lean build.

#[cfg(feature = "validation")]
pub(super) use checking::Validator;
#[cfg(not(feature = "validation"))]
pub(super) use lean::Validator;

#[cfg(feature = "validation")]
mod checking {
    use jsonschema::{ValidationError, json::JsonText};
    use serde_json::Value;

    use crate::wire::excerpt;

    /// Finding every fault costs memory for each, so larger input gets only its first.
    const SMALL_INPUT: usize = 4096;
    const MAX_FAULTS: usize = 8;

    /// Checks JSON text in place, without a tree.
    #[derive(Debug)]
    pub(in crate::schema) struct Validator(jsonschema::Validator<JsonText>);

    impl Validator {
        pub(in crate::schema) const CHECKS: bool = true;

        pub(in crate::schema) fn new(schema: &Value) -> Result<Self, String> {
            let built = jsonschema::options_for::<JsonText>().offline().build(schema);
            built.map(Self).map_err(|error| located(&error, &error.to_string()))
        }

        pub(in crate::schema) fn accepts(&self, json: &str) -> bool {
            JsonText::parse(json.as_bytes()).is_ok_and(|document| self.0.is_valid(document.root()))
        }

        pub(in crate::schema) fn check(&self, json: &str) -> Result<(), String> {
            let document = JsonText::parse(json.as_bytes()).map_err(|it| it.to_string())?;
            if self.0.is_valid(document.root()) {
                return Ok(());
            }
            let describe = |error: ValidationError<'_>| {
                located(&error, &error.masked_with("the value").to_string())
            };
            if json.len() > SMALL_INPUT {
                return self.0.validate(document.root()).map_err(describe);
            }
            let faults: Vec<_> =
                self.0.iter_errors(document.root()).take(MAX_FAULTS).map(describe).collect();
            Err(faults.join("; "))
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

        pub(in crate::schema) fn check(&self, _: &str) -> Result<(), String> {
            Ok(())
        }
    }
}
