//! Holds the table of checks to `jsonschema`. The fuzz target `checks` shares it.

use jsonschema::Validator;
use serde_json::Value;

use crate::cases::{self, Case, run};

pub struct Oracle {
    pub case: Case,
    input: Validator,
    output: Validator,
}

pub fn all() -> Vec<Oracle> {
    let oracle = |case: Case| {
        let [input, output] =
            case.oracle.0.each_ref().map(|it| jsonschema::validator_for(it).unwrap());
        Oracle { case, input, output }
    };
    cases::all().into_iter().map(oracle).collect()
}

impl Oracle {
    /// Returns whether `arguments` are valid as a result.
    pub fn assert_agrees(&self, arguments: &Value) -> bool {
        let Case { name, reader, writer, oracle: (_, serde_reads), .. } = &self.case;
        let is_valid = self.output.is_valid(arguments);
        let written = run(writer, arguments);
        assert_eq!(written.is_ok(), is_valid, "{name} as a result: {arguments}: {written:?}");

        let fits = self.input.is_valid(arguments) && serde_reads(arguments);
        match run(reader, arguments) {
            Ok(_) => assert!(fits || is_mendable(arguments), "{name} took {arguments}"),
            Err(fault) => {
                assert!(!fits || fault.contains("other name"), "{name}: {arguments}: {fault}");
            }
        }
        is_valid
    }
}

/// Arguments may spell absence as null, and an integer as a float.
fn is_mendable(value: &Value) -> bool {
    match value {
        Value::Number(number) => {
            number.is_f64() && number.as_f64().is_some_and(|it| it.fract() == 0.0)
        }
        Value::Array(items) => items.iter().any(is_mendable),
        Value::Object(members) => members.values().any(|it| it.is_null() || is_mendable(it)),
        _ => false,
    }
}
