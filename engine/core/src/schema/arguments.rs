//! Turns the text of a call's arguments into the handler's type, or says which field is wrong.

use serde::de::DeserializeOwned;

use super::{
    Schema,
    probes::{Prober, Reader},
    tidy::{Mode, tidy},
    walk,
};
use crate::wire::excerpt;

impl Schema {
    /// Checks the text `json`, and reads it as the `T` that this is the schema of.
    ///
    /// `2.0` is taken for an integer, and null for an optional field that is left out. A value
    /// under a `#[serde(alias)]` is held to the checks of its field.
    ///
    /// # Errors
    ///
    /// Which field is wrong, and what would fit.
    pub fn decode<T: DeserializeOwned>(&self, json: &str) -> Result<T, String> {
        // A written schema's handler may take any JSON, so its success would not show that the
        // input was clean.
        if self.generated
            && walk::plainly_fits(self.table()?, json)
            && let Ok(arguments) = serde_json::from_str(json)
        {
            return Ok(arguments);
        }
        deserialize(&self.mend_and_check(json, &|text| serde_json::from_str::<T>(text).map(drop))?)
    }

    /// The text to deserialize. It is not generic, so each type adds little code.
    fn mend_and_check(&self, json: &str, read: Reader<'_>) -> Result<String, String> {
        let tidied = |mode| tidy(self.checked(), json, mode).map_err(|it| it.to_string());
        if !self.generated {
            let clean = tidied(Mode::Written)?;
            return self.check(&clean).map(|()| clean);
        }
        let mut clean = tidied(Mode::DropNulls)?;
        if let Err(faults) = self.check_with_aliases(&clean, read) {
            // serde reads the null of a key that the schema denies only if the key is an alias.
            if !read(&clean).is_err_and(|it| is_about_null(&it)) {
                return Err(faults);
            }
            clean = tidied(Mode::DropDeniedNulls)?;
            self.check_with_aliases(&clean, read)?;
        }
        // A type that tells null from absence gets to see the null.
        if json.contains("null") {
            let with_nulls = tidied(Mode::KeepNulls)?;
            if read(&with_nulls).is_ok() {
                return Ok(with_nulls);
            }
        }
        Ok(clean)
    }

    fn check_with_aliases(&self, json: &str, read: Reader<'_>) -> Result<(), String> {
        let table = self.table()?;
        if walk::plainly_fits(table, json) {
            return Ok(());
        }
        let Err(error) = read(json) else {
            return walk::check(table, json, Some(Prober::new(json, read)));
        };
        // Probes tell nothing about a text that serde refuses. A field that seems to be missing
        // may then be there under an alias, with a value that serde can say more about.
        walk::check(table, json, None).map_err(|faults| match without_position(&error) {
            cause if faults.ends_with("required property") && cause.starts_with("invalid") => {
                format!("{faults}; {cause}")
            }
            _ => faults,
        })
    }
}

fn deserialize<T: DeserializeOwned>(json: &str) -> Result<T, String> {
    let mut text = serde_json::Deserializer::from_str(json);
    serde_path_to_error::deserialize(&mut text).map_err(|error| {
        let fault = without_position(error.inner());
        match error.path().iter().next() {
            Some(_) => format!("`{}`: {fault}", excerpt(&error.path().to_string())),
            None => fault,
        }
    })
}

/// Where an enum is wanted, serde_json says only that it expected a value.
fn is_about_null(error: &serde_json::Error) -> bool {
    let fault = error.to_string();
    fault.starts_with("invalid type: null") || fault.starts_with("expected value")
}

/// A position in the mended text would mislead.
fn without_position(error: &serde_json::Error) -> String {
    let fault = error.to_string();
    excerpt(fault.rsplit_once(" at line ").map_or(&fault, |(fault, _)| fault))
}
