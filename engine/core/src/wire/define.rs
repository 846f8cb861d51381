//! The two shapes that wire types take, spelled out once.

use serde::{Deserialize, Deserializer};
use serde_json::{Number, Value};

/// What a constructor or setter takes for a field. A plain literal must do for any number.
macro_rules! argument {
    (u32) => { u32 };
    (u64) => { u64 };
    (Number) => { impl Into<f64> };
    ($($type:tt)+) => { impl Into<$($type)+> };
}

/// The field for such an argument.
macro_rules! field {
    (Number, $argument:ident) => {
        $crate::wire::define::number($argument.into())
    };
    ($type:ident, $argument:ident) => {
        $argument.into()
    };
}

/// Declares camelCase structs with required fields, optional ones and room for unknown ones.
macro_rules! objects {
    ($(
        $(#[$attribute:meta])*
        $name:ident {
            $($(#[doc = $required_doc:literal])* $(#[serde $required_serde:tt])?
              $required:ident: $required_type:ident $(<$($required_of:ty),+>)?,)*
        } optional {
            $($(#[doc = $doc:literal])* $(#[serde $serde:tt])? $field:ident: $type:ident $(<$($of:ty),+>)?,)*
        }
    )*) => {$(
        $(#[$attribute])*
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(rename_all = "camelCase", expecting = "an object")]
        #[non_exhaustive]
        pub struct $name {
            $(
                $(#[doc = $required_doc])* $(#[serde $required_serde])?
                pub $required: $required_type $(<$($required_of),+>)?,
            )*
            $(
                $(#[doc = $doc])* $(#[serde $serde])?
                #[serde(default, skip_serializing_if = "Option::is_none")]
                pub $field: Option<$type $(<$($of),+>)?>,
            )*
            /// The fields that this crate does not know.
            #[serde(flatten)]
            pub extra: $crate::wire::Object,
        }

        impl $name {
            /// Takes the required fields, and leaves the others absent.
            pub fn new($($required: argument!($required_type $(<$($required_of),+>)?)),*) -> Self {
                Self {
                    $($required: field!($required_type, $required),)*
                    $($field: None,)*
                    extra: $crate::wire::Object::new(),
                }
            }

            $(
                $(#[doc = $doc])*
                #[must_use]
                pub fn $field(mut self, $field: argument!($type $(<$($of),+>)?)) -> Self {
                    self.$field = Some(field!($type, $field));
                    self
                }
            )*
        }
    )*};
}

/// Declares strings with known values, to which a peer may add its own.
macro_rules! open_strings {
    ($(
        $(#[$doc:meta])*
        $name:ident { $($(#[$value_doc:meta])* $constant:ident = $value:literal,)* }
    )*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
        #[serde(transparent)]
        pub struct $name(std::borrow::Cow<'static, str>);

        impl $name {
            $(
                $(#[$value_doc])*
                pub const $constant: Self = Self(std::borrow::Cow::Borrowed($value));
            )*

            /// Any value, known or not.
            pub fn new(value: impl Into<String>) -> Self {
                Self(value.into().into())
            }

            /// The value as it is written on the wire.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(&self.0)
            }
        }
    )*};
}

/// A whole number is written without a fraction. JSON has nothing for what is not finite, so that
/// becomes 0.
pub(super) fn number(value: f64) -> Number {
    super::whole(value).map(Number::from).or_else(|| Number::from_f64(value)).unwrap_or(0.into())
}

/// For the few fields where `null` is a value. A plain `Option` would read it as absent.
pub(super) fn keep_null<'de, D: Deserializer<'de>>(field: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(field).map(Some)
}
