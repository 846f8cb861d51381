//! The table and `jsonschema` give the same verdict on valid samples changed at random.

use fastrand::Rng;

use super::*;

const KEYS: &str = "a b c n t kind name list next top count Circle Square Red 1 -1 junk";
const VALUES: &str = r#"[
    null, true, 0, 1, 2, 5, 6, -1, 2.0, 2.5, 2.6, -0.5, 256, 1e30, 9007199254740992, 9007199254740993,
    "", "a", "é", "ééé", "abcd", "a b", "a\u00a0b", "\ufeff", "\u0085", "1", "a-.", "a-b", "a\n",
    "Red", "Green", "Circle", "Square", "Dot", "Number", "Pair", "Not",
    [], [1], [1, 1.0], [1, "a"], [1, true], {}, {"a": 1, "b": true}, {"kind": "Dot"}
]"#;

fn mutate(value: &mut Value, pool: &[Value], rng: &mut Rng) {
    let other = rng.choice(pool).unwrap().clone();
    let key = rng.choice(Vec::from_iter(KEYS.split(' '))).unwrap();
    match (value, rng.u8(..10)) {
        (Value::Object(members), 0 | 1) => drop(members.insert(key.into(), other)),
        (Value::Object(members), 2) => members.retain(|_, _| rng.u8(..3) > 0),
        (Value::Object(members), 3..9) if !members.is_empty() => {
            mutate(rng.choice(members.values_mut()).unwrap(), pool, rng);
        }
        (Value::Array(items), 0) => items.push(other),
        (Value::Array(items), 1) => items.extend(items.first().cloned()),
        (Value::Array(items), 2) => drop(items.pop()),
        (Value::Array(items), 3..9) if !items.is_empty() => {
            mutate(rng.choice(items).unwrap(), pool, rng);
        }
        (value, _) => *value = other,
    }
}

#[test]
fn the_table_agrees_with_jsonschema() {
    const ROUNDS: usize = 2000;
    let pool: Vec<Value> = serde_json::from_str(VALUES).unwrap();
    let mut rng = Rng::with_seed(12);
    for oracle in oracle::all() {
        let mut valid = 0;
        for _ in 0..ROUNDS {
            let mut arguments = oracle.case.sample.clone();
            for _ in 0..rng.u8(1..4) {
                mutate(&mut arguments["value"], &pool, &mut rng);
            }
            valid += usize::from(oracle.assert_agrees(&arguments));
        }
        assert!((10..ROUNDS - 10).contains(&valid), "{}: {valid} valid", oracle.case.name);
    }
}
