//! The checks that judge one value as a whole, and what each says when it is broken.

use std::{
    cmp::Ordering::{self, Equal, Greater, Less},
    collections::BTreeSet,
};

use regex_lite::Regex;
use serde_json::{Value, json};

use super::{
    formats,
    values::{ARRAY, Number, OBJECT, STRING, Types, canonical, items, type_of},
};
use crate::{
    codec::{Members, as_text},
    gather::gather,
};

#[derive(Debug)]
pub(super) struct Rule {
    pub(super) test: Test,
    pub(super) fault: String,
}

/// A limit comes with the orderings against it that break it.
#[derive(Debug)]
pub(super) enum Test {
    Bound(Number, &'static [Ordering]),
    Size(Types, u64, Ordering),
    Pattern(Regex),
    Format {
        fits: fn(&str) -> bool,
        /// Whether types such as `Url` and chrono's read more than the format allows.
        has_lenient_types: bool,
    },
    Unique,
    NonZero,
    /// The canonical texts of the values allowed.
    Among(BTreeSet<String>),
}

impl Rule {
    /// The rule for a keyword and its value, if the table has one.
    pub(super) fn new(keyword: &str, value: &Value) -> Option<Self> {
        let rule = |test, fault: String| Some(Self { test, fault: format!("the value {fault}") });
        let bound = |breaks, words| {
            rule(
                Test::Bound(Number::of(&value.to_string())?, breaks),
                format!("is {words} of {value}"),
            )
        };
        let size = |types, breaks, words, [one, many]: [&str; 2]| {
            let unit = if *value == 1 { one } else { many };
            rule(Test::Size(types, value.as_u64()?, breaks), format!("{words} {value} {unit}"))
        };
        let among = |values: &[Value]| {
            let texts = values.iter().map(|it| canonical(&it.to_string(), 0));
            texts.collect::<Option<Vec<_>>>().map(gather).map(Test::Among)
        };
        match keyword {
            "maximum" => bound(&[Greater], "greater than the maximum"),
            "minimum" => bound(&[Less], "less than the minimum"),
            "exclusiveMaximum" => bound(&[Greater, Equal], "greater than or equal to the maximum"),
            "exclusiveMinimum" => bound(&[Less, Equal], "less than or equal to the minimum"),
            "maxLength" => size(STRING, Greater, "is longer than", ["character", "characters"]),
            "minLength" => size(STRING, Less, "is shorter than", ["character", "characters"]),
            "maxItems" => size(ARRAY, Greater, "has more than", ["item", "items"]),
            "minItems" => size(ARRAY, Less, "has less than", ["item", "items"]),
            "maxProperties" => size(OBJECT, Greater, "has more than", ["property", "properties"]),
            "minProperties" => size(OBJECT, Less, "has less than", ["property", "properties"]),
            "pattern" => {
                let source = value.as_str()?;
                rule(
                    Test::Pattern(formats::pattern(source)?),
                    format!("does not match \"{source}\""),
                )
            }
            "format" => {
                let name = value.as_str()?;
                let has_lenient_types = matches!(name, "date" | "date-time" | "uri");
                let test = Test::Format { fits: formats::format(name)?, has_lenient_types };
                rule(test, format!("does not have the format {value}"))
            }
            "uniqueItems" if *value == true => rule(Test::Unique, "has non-unique elements".into()),
            // This is how a signed `NonZero` is published.
            "not" if *value == json!({"const": 0}) => rule(Test::NonZero, "may not be 0".into()),
            "enum" => {
                let values = value.as_array()?;
                rule(among(values)?, format!("is not one of {}", listed(values)))
            }
            "const" => {
                let test = among(std::slice::from_ref(value))?;
                Some(Self { test, fault: format!("{value} was expected") })
            }
            _ => None,
        }
    }

    /// A rule about one type of value holds for every other type. A string that is not Unicode
    /// breaks every rule about strings.
    pub(super) fn holds(&self, json: &str) -> bool {
        match (&self.test, type_of(json)) {
            (Test::Bound(limit, breaks), _) => {
                let ordering = Number::of(json).and_then(|it| it.partial_cmp(limit));
                ordering.is_none_or(|it| !breaks.contains(&it))
            }
            (Test::Size(types, limit, breaks), given) if *types == given => {
                size(json).is_some_and(|it| (it as u64).cmp(limit) != *breaks)
            }
            (Test::Pattern(regex), STRING) => as_text(json).is_some_and(|it| regex.is_match(&it)),
            (Test::Format { fits, .. }, STRING) => as_text(json).is_some_and(|it| fits(&it)),
            (Test::Unique, ARRAY) => {
                let mut seen = BTreeSet::new();
                let is_new = |item: &str| canonical(item, 0).is_some_and(|it| seen.insert(it));
                items(json).is_some_and(|items| items.iter().map(|it| it.get()).all(is_new))
            }
            (Test::NonZero, _) => Number::of(json) != Some(Number::default()),
            (Test::Among(texts), _) => {
                texts.contains(json) || canonical(json, 0).is_some_and(|it| texts.contains(&it))
            }
            _ => true,
        }
    }
}

fn size(json: &str) -> Option<usize> {
    Some(match type_of(json) {
        STRING => as_text(json)?.chars().count(),
        ARRAY => items(json)?.len(),
        _ => gather::<BTreeSet<_>, _>(Members::of(json).ok()?.keys()).len(),
    })
}

/// Such as `"a", "b" or "c"`.
pub(super) fn listed(values: &[impl ToString]) -> String {
    match Vec::from_iter(values.iter().map(ToString::to_string)).as_slice() {
        [most @ .., last] if !most.is_empty() => format!("{} or {last}", most.join(", ")),
        one => one.concat(),
    }
}
