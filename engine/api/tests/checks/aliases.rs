//! `#[serde(alias)]` works, and skips no check.

use std::collections::BTreeMap;

use super::*;

types! {
    struct Order {
        #[serde(alias = "qty")] #[schemars(range(max = 5))] count: u8,
        #[serde(alias = "max")] #[schemars(range(max = 7))] limit: Option<u8>,
        #[serde(default, alias = "p")] page: u8,
    }
    struct Flat { #[serde(flatten)] order: Order, #[serde(flatten)] rest: BTreeMap<String, Value> }
    #[serde(tag = "kind")]
    enum Tagged {
        #[serde(alias = "purchase")] Buy(Order),
        #[serde(alias = "sale")] Sell { #[schemars(length(max = 2))] item: String },
        #[serde(alias = "idle")] Wait,
    }
    #[serde(untagged)]
    enum Untagged { Named { name: String }, Order(Order) }
    #[serde(deny_unknown_fields)]
    struct Closed {
        #[serde(alias = "qty")] #[schemars(range(max = 5))] count: u8,
        #[serde(alias = "max")] #[schemars(range(max = 7))] limit: Option<u8>,
        #[serde(default, alias = "p")] page: u8,
    }
}

fn assert_aliases_work<T: DeserializeOwned + Serialize + JsonSchema + 'static>(base: Value) {
    let send = |mut arguments: Value| {
        arguments.as_object_mut().unwrap().extend(base.as_object().unwrap().clone());
        echo::<T>(arguments)
    };
    let read = send(json!({"qty": 5, "max": 7})).unwrap();
    assert_eq!([&read["count"], &read["limit"]], [5, 7]);
    assert_eq!(send(json!({"qty": 5, "max": null})).unwrap()["limit"], Value::Null);
    assert_refused(send(json!({"count": 1, "max": 8})), &["`limit`", "maximum of 7"]);
    assert!(send(json!({"qty": 6})).is_err());
    assert!(send(json!({"qty": 1, "count": 1})).is_err());
    assert!(send(json!({"max": 1})).is_err());
}

#[test]
fn a_value_under_an_alias_passes_the_checks_of_its_field() {
    assert_aliases_work::<Order>(json!({}));
    assert_aliases_work::<Order>(json!({"junk": 99}));
    assert_aliases_work::<Closed>(json!({}));
    assert_aliases_work::<Flat>(json!({"other": 99}));
    assert_aliases_work::<Tagged>(json!({"kind": "Buy", "junk": 99}));
    assert_aliases_work::<Tagged>(json!({"kind": "purchase"}));
    assert_aliases_work::<Untagged>(json!({}));
    assert_refused(echo::<Order>(json!({"qty": 6})), &["`count`", "maximum of 5"]);
    assert_refused(echo::<Order>(json!({"qty": 999})), &["count", "999"]);
}

#[test]
fn a_value_under_an_alias_is_mended_like_any_other() {
    let mended = Ok(json!({"count": 2, "limit": null, "page": 0}));
    assert_eq!(echo::<Order>(json!({"qty": 2.0, "p": null})), mended);
    assert_eq!(echo::<Closed>(json!({"qty": 2.0, "p": null})), mended);
    assert_refused(echo::<Closed>(json!({"count": 2, "junk": null})), &["'junk' was unexpected"]);
    assert_refused(echo::<Order>(json!({"qty": null})), &["count"]);
}

#[test]
fn unknown_keys_stay_ignored_whatever_their_values_and_number() {
    let mut arguments = json!({"count": 1, "list": [99], "text": "a"});
    for n in 0..5000 {
        arguments[format!("junk{n}")] = 99.into();
    }
    assert_eq!(echo::<Order>(arguments.clone()).unwrap()["limit"], Value::Null);
    assert_eq!(echo::<Flat>(arguments.clone()).unwrap()["junk7"], 99);
    arguments["max"] = 99.into();
    assert_refused(echo::<Order>(arguments), &["`limit`"]);
}

#[test]
fn each_item_of_a_long_list_may_use_an_alias() {
    let mut orders = vec![json!({"kind": "purchase", "qty": 1, "junk": 99}); 3000];
    assert!(echo::<Field<Vec<Tagged>>>(json!({"value": orders})).is_ok());
    orders[2999]["qty"] = 6.into();
    assert_refused(echo::<Field<Vec<Tagged>>>(json!({"value": orders})), &["`value.2999.count`"]);
}

#[test]
fn a_value_whose_owner_cannot_be_told_must_fit_each_field_that_it_may_be() {
    types! { struct Maybe { #[serde(flatten)] order: Option<Order> } }
    assert_eq!(echo::<Maybe>(json!({"count": 1, "max": 7})).unwrap()["limit"], 7);
    assert_refused(echo::<Maybe>(json!({"count": 1, "max": 8})), &["`limit`", "`max` may be"]);
}

#[test]
fn a_later_variant_does_not_excuse_a_value_under_an_alias() {
    types! {
        #[serde(untagged)]
        enum Loose { Order(Order), Other(BTreeMap<String, u8>) }
    }
    assert_refused(echo::<Loose>(json!({"count": 1, "max": 8})), &["`limit`"]);
}

#[test]
fn an_array_does_not_stand_for_a_struct_under_an_alias() {
    types! { struct Outer { #[serde(alias = "o")] order: Option<Order> } }
    assert_refused(echo::<Outer>(json!({"o": [9, 9, 9]})), &["`order`", "object"]);
    assert_refused(echo::<Outer>(json!({"o": {"qty": 9}})), &["`order.count`"]);
    assert_eq!(echo::<Outer>(json!({"o": {"qty": 2.0}})).unwrap()["order"]["count"], 2);
}

#[test]
fn a_variant_may_be_named_by_an_alias() {
    types! {
        enum Colour { #[serde(alias = "red")] Red, #[serde(other)] Other }
        enum Speed { #[serde(alias = "slow")] Slow, Fast }
        enum External {
            /** Nothing. */ #[serde(alias = "off")] Off,
            /** Later. */ #[serde(alias = "idle")] Idle,
            #[serde(alias = "level")] Level(#[schemars(range(max = 5))] u8),
            Text(String),
        }
    }
    let field = |value: Value| json!({"value": value});
    assert_eq!(echo::<Field<Speed>>(field(json!("slow"))), Ok(field(json!("Slow"))));
    assert_refused(echo::<Field<Speed>>(field(json!("fast"))), &["Slow", "Fast"]);
    assert_refused(echo::<Field<Colour>>(field(json!("blue"))), &["Red"]);

    let external = |value| echo::<Field<External>>(field(value));
    assert_eq!(external(json!("idle")), Ok(field(json!("Idle"))));
    assert_eq!(external(json!({"level": 5})), Ok(field(json!({"Level": 5}))));
    assert_refused(external(json!({"level": 6})), &["`value.Level`", "maximum of 5"]);

    assert_eq!(echo::<Tagged>(json!({"kind": "idle"})), Ok(json!({"kind": "Wait"})));
    assert_eq!(echo::<Tagged>(json!({"kind": "sale", "item": "a"})).unwrap()["kind"], "Sell");
    assert_refused(echo::<Tagged>(json!({"kind": "sale", "item": "abc"})), &["`item`"]);
    assert_refused(echo::<Tagged>(json!({"kind": "junk"})), &["`kind`", "Buy"]);
}
