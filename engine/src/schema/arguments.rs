//! Turns the text of a call's arguments into the handler's type, or says which field is wrong.

use serde::de::DeserializeOwned;

use super::{
    Schema,
    tidy::{Nulls, tidy},
};
use crate::wire::excerpt;

impl Schema {
    pub(crate) fn decode<T: DeserializeOwned>(&self, json: &str) -> Result<T, String> {
        // A written schema's handler may take any JSON, so its success would not show that the
        // input was clean.
        if self.generated
            && self.validator()?.accepts(json)
            && let Ok(arguments) = serde_json::from_str(json)
        {
            return Ok(arguments);
        }
        let tidied = |nulls| tidy(self.checked(), json, nulls).map_err(|it| it.to_string());
        let clean = tidied(if self.generated { Nulls::Drop } else { Nulls::Keep })?;
        self.check(&clean)?;
        // A type that tells null from absence gets to see the null.
        if self.generated
            && json.contains("null")
            && let Ok(arguments) = serde_json::from_str(&tidied(Nulls::Keep)?)
        {
            return Ok(arguments);
        }
        deserialize(&clean)
    }
}

fn deserialize<T: DeserializeOwned>(json: &str) -> Result<T, String> {
    let mut text = serde_json::Deserializer::from_str(json);
    serde_path_to_error::deserialize(&mut text).map_err(|error| {
        // A position in the mended text would mislead.
        let fault = error.inner().to_string();
        let fault = excerpt(fault.rsplit_once(" at line ").map_or(&fault, |(fault, _)| fault));
        match error.path().iter().next() {
            Some(_) => format!("`{}`: {fault}", excerpt(&error.path().to_string())),
            None => fault,
        }
    })
}
