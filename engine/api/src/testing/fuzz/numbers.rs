//! The numbers that break programs: zero, the small ones, those at a bound, and those where a type overflows.

use serde_json::{Number, Value};

use super::choices::Choices;

/// Sizes and counts that programs choose for themselves.
const ROUND: [i128; 16] =
    [10, 12, 24, 31, 60, 64, 100, 128, 256, 360, 365, 1000, 1024, 4096, 65_536, 1_000_000];

pub(super) struct Integers {
    low: i128,
    high: i128,
    step: i128,
}

pub(super) struct Reals {
    low: f64,
    high: f64,
}

impl Integers {
    pub(super) fn of(schema: &Value) -> Self {
        let bound = |key: &str| {
            let number = schema[key].as_number()?;
            number.as_i128().or_else(|| Some(number.as_f64()?.clamp(-1e19, 2e19) as i128))
        };
        let (least, most): (i128, i128) = match schema["format"].as_str() {
            Some("int32") => (i32::MIN.into(), i32::MAX.into()),
            Some("uint32") => (0, u32::MAX.into()),
            Some("uint" | "uint64" | "uint128") => (0, u64::MAX.into()),
            _ => (i64::MIN.into(), i64::MAX.into()),
        };
        let low = bound("minimum").or(bound("exclusiveMinimum").map(|it| it + 1)).unwrap_or(least);
        let high = bound("maximum").or(bound("exclusiveMaximum").map(|it| it - 1)).unwrap_or(most);
        Self {
            low,
            high: high.max(low),
            step: bound("multipleOf").filter(|it| *it > 0).unwrap_or(1),
        }
    }

    pub(super) fn allows(&self, value: &Value) -> bool {
        value
            .as_number()
            .and_then(Number::as_i128)
            .is_some_and(|it| (self.low..=self.high).contains(&it))
    }

    pub(super) fn inside(&self, choices: &mut Choices<'_>) -> Value {
        let Self { low, high, step } = *self;
        let near = |choices: &mut Choices<'_>| choices.among([0, 1, -1]);
        let wanted = match choices.below(16) {
            0 | 1 => 0,
            2..=5 => choices.among([1, 2, 3, -1]),
            6 | 7 => i128::from(choices.byte().cast_signed()),
            8 => low + choices.among([0, 0, 1]),
            9 | 10 => high - choices.among([0, 0, 1]),
            11 => choices.among(ROUND) + near(choices),
            12 => (1 << choices.among([7, 8, 15, 16, 31, 32, 53, 63])) + near(choices),
            13 => choices.up_to(u16::MAX.into()) as i128,
            _ => low + choices.up_to(low.abs_diff(high)) as i128,
        };
        // To clamp would give little but the two bounds of a narrow range.
        let number = low + (wanted - low).rem_euclid(high - low + 1);
        let multiple = number - number.rem_euclid(step);
        integer(if multiple < low { multiple + step } else { multiple })
    }

    pub(super) fn outside(&self, choices: &mut Choices<'_>) -> Value {
        integer(choices.among([self.low - 1, self.high + 1]))
    }
}

fn integer(number: i128) -> Value {
    Number::from_i128(number).map_or_else(|| (number as f64).into(), Value::Number)
}

impl Reals {
    pub(super) fn of(schema: &Value) -> Self {
        let bound = |key: &str| schema[key].as_f64();
        let low =
            bound("minimum").or(bound("exclusiveMinimum").map(f64::next_up)).unwrap_or(f64::MIN);
        let high =
            bound("maximum").or(bound("exclusiveMaximum").map(f64::next_down)).unwrap_or(f64::MAX);
        Self { low, high: high.max(low) }
    }

    pub(super) fn allows(&self, value: &Value) -> bool {
        value.as_f64().is_some_and(|it| (self.low..=self.high).contains(&it))
    }

    pub(super) fn inside(&self, choices: &mut Choices<'_>) -> Value {
        // A schema does not tell an `f32` from an `f64`, so most values fit both.
        let largest = if choices.once_in(16) { f64::MAX } else { f64::from(f32::MAX) };
        let (low, high) =
            (self.low.max(-largest).min(self.high), self.high.min(largest).max(self.low));
        let wanted = match choices.below(8) {
            0 => 0.0,
            1 => choices.among([1.0, -1.0, 0.5, 0.1, -0.0, 100.0, 1e-300, 1e19]),
            2 => low,
            3 => high,
            4 | 5 => f64::from(choices.byte().cast_signed()) / 4.0,
            6 => {
                let share = f64::from(choices.byte()) / 256.0;
                low * (1.0 - share) + high * share
            }
            _ => f64::from_bits(choices.up_to(u64::MAX.into()) as u64),
        };
        // Unlike `clamp`, this also replaces what is not a number.
        wanted.max(low).min(high).into()
    }

    /// Null, where that would be infinite.
    pub(super) fn outside(&self, choices: &mut Choices<'_>) -> Value {
        choices.among([self.low.next_down(), self.high.next_up()]).into()
    }
}
