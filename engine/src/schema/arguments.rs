//! Turns the text of a call's arguments into the handler's type, or says which field is wrong.

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    Schema,
    tidy::{Nulls, tidy},
};
use crate::wire::excerpt;

impl Schema {
    pub(crate) fn decode<T: DeserializeOwned>(&self, json: &str) -> Result<T, String> {
        // Clean input needs no tree. A written schema's handler may take any JSON, so its
        // success would not show that the input was clean.
        if self.generated
            && self.validator()?.accepts(json)
            && let Ok(arguments) = serde_json::from_str(json)
        {
            return Ok(arguments);
        }
        let tidied = |nulls| {
            let mut value: Value = serde_json::from_str(json).map_err(|it| it.to_string())?;
            tidy(self.checked(), &mut value, nulls);
            Ok::<_, String>(value)
        };
        let nulls = if self.generated { Nulls::Drop } else { Nulls::Keep };
        let value = tidied(nulls)?;
        self.check(&value.to_string())?;
        if nulls == Nulls::Keep || !json.contains("null") {
            return deserialize(value);
        }
        drop(value);
        // A type that tells null from absence gets to see the null.
        deserialize(tidied(Nulls::Keep)?).or_else(|_| deserialize(tidied(Nulls::Drop)?))
    }
}

fn deserialize<T: DeserializeOwned>(value: Value) -> Result<T, String> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let fault = excerpt(&error.inner().to_string());
        match error.path().iter().next() {
            Some(_) => format!("`{}`: {fault}", excerpt(&error.path().to_string())),
            None => fault,
        }
    })
}
