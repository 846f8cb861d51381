//! Generated schemas have the plain form that strict hosts require.

use std::collections::{BTreeMap, BTreeSet};

use mcp_engine::Patch;

use super::*;

macro_rules! types {
    ($($item:item)*) => {$(#[derive(Deserialize, Serialize, JsonSchema)] $item)*};
}

types! {
    pub struct Field<T> { value: T }
    pub struct Id(u32);
    pub struct Wrapper(Count);
    pub enum Colour { Red, Green }
    /// How fast.
    pub enum Speed {
        /// Takes its time.
        Slow,
        /// Hurries.
        Fast,
    }
    pub enum Partly {
        /// Has a comment.
        Documented,
        Bare,
    }
    #[serde(tag = "kind", rename_all = "lowercase")]
    pub enum Shape { Circle { radius: u8, label: Option<String> }, Square(Count), Dot }
    #[serde(tag = "t", content = "c")]
    pub enum Adjacent { Number(i32), Text(String), Nothing }
    pub enum External { Add(Count), Remove { id: Id } }
    pub enum Mixed { Off, Level(u8) }
    #[serde(untagged)]
    pub enum Lookup { ById { id: u64 }, ByName { name: String, limit: Option<u8> } }
    #[serde(untagged)]
    pub enum Scalar { Number(i64), Text(String) }
    #[serde(untagged)]
    pub enum Loose { Counted(Count), Named(BTreeMap<String, String>) }
    pub struct Flat {
        top: bool,
        #[serde(flatten)] count: Count,
        #[serde(flatten)] rest: BTreeMap<String, u8>,
    }
    pub struct FlatEnums { #[serde(flatten)] shape: Shape, #[serde(flatten)] lookup: Lookup }
    pub struct FlatOption { #[serde(flatten)] shape: Option<Shape> }
    pub struct FlatMap { #[serde(flatten)] shape: Shape, #[serde(flatten)] rest: BTreeMap<String, Value> }
    pub struct Tree { size: u8, children: Vec<Tree>, next: Option<Box<Tree>> }
    #[serde(tag = "op")]
    pub enum Expr { Literal { n: i32 }, Not { of: Box<Expr> }, Twice { of: Box<Expr> } }
    #[serde(deny_unknown_fields, rename_all = "camelCase")]
    pub struct Settings {
        /// What to look for.
        search_text: String,
        #[serde(default)] page: u16,
        #[serde(default, skip_serializing_if = "Vec::is_empty")] tags: Vec<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")] speed: Option<Speed>,
        #[serde(default)] note: Option<String>,
    }
    /// Named like keywords.
    pub struct Keywords { nullable: bool, format: u8, properties: Option<bool>, title: String }
}

pub fn echo<T: DeserializeOwned + Serialize + JsonSchema + 'static>() -> Server {
    serve(Tool::new(|input: T| Json(input)))
}

fn input<T: DeserializeOwned + Serialize + JsonSchema + 'static>() -> Value {
    only(echo::<T>().tools()).input_schema
}

fn property<T: DeserializeOwned + Serialize + JsonSchema + 'static>() -> Value {
    input::<Field<T>>()["properties"]["value"].take()
}

/// Holds `schema`, and every schema inside it, to the rules.
fn assert_portable(schema: &Value, recursive: bool) {
    assert!(schema.is_object() || *schema == false, "{schema}");
    let has = |keyword: &str| schema.get(keyword).is_some();
    assert!(!has("nullable") && !schema["type"].is_array(), "{schema}");
    assert!(recursive || !(has("$ref") || has("$defs")), "{schema}");
    match schema["type"].as_str() {
        Some("object") => assert!(has("properties"), "{schema}"),
        Some("array") => assert!(has("items"), "{schema}"),
        Some("integer" | "number") => assert!(!has("format"), "{schema}"),
        _ => {}
    }
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        let inner: Vec<_> = match &**keyword {
            "properties" | "patternProperties" | "$defs" => {
                value.as_object().unwrap().values().collect()
            }
            "allOf" | "anyOf" | "oneOf" | "prefixItems" => {
                value.as_array().unwrap().iter().collect()
            }
            "items" | "additionalProperties" | "unevaluatedProperties" => vec![value],
            _ => continue,
        };
        inner.into_iter().for_each(|inner| assert_portable(inner, recursive));
    }
}

/// Both schemas follow the rules and admit each sample, which reaches the handler and comes back.
fn check<T: DeserializeOwned + Serialize + JsonSchema + 'static>(samples: &Value, recursive: bool) {
    let (server, name) = (echo::<T>(), std::any::type_name::<T>());
    let tool = only(server.tools());
    for schema in tool.output_schema.iter().chain([&tool.input_schema]) {
        assert_portable(schema, recursive);
        assert_eq!(schema["type"], "object", "{name}");
        assert!(
            ["allOf", "anyOf", "oneOf", "$ref"].iter().all(|it| schema.get(it).is_none()),
            "{schema}"
        );
    }
    for sample in samples.as_array().unwrap() {
        let response = run_under(MODERN, &server, sample.clone());
        let expected = json!(T::deserialize(sample).unwrap());
        assert_eq!(response["result"]["structuredContent"], expected, "{name}: {response}");
        #[cfg(feature = "validation")]
        for (schema, json) in
            [(Some(&tool.input_schema), sample), (tool.output_schema.as_ref(), &expected)]
        {
            assert!(schema.is_none_or(|it| jsonschema::is_valid(it, json)), "{name}: {json}");
        }
    }
}

/// Checks `T` as a field, an optional field and an optional item.
fn check_nested<T: DeserializeOwned + Serialize + JsonSchema + 'static>(
    samples: &Value,
    recursive: bool,
) {
    let mut fields: Vec<_> =
        samples.as_array().unwrap().iter().map(|it| json!({"value": it})).collect();
    check::<Field<T>>(&json!(fields), recursive);
    fields.push(json!({}));
    check::<Field<Option<T>>>(&json!(fields), recursive);
    check::<Field<Vec<Option<T>>>>(&json!([{"value": samples}, {"value": [null]}]), recursive);
}

macro_rules! check {
    ($check:ident, $recursive:literal; $($type:ty => $samples:tt)*) => {
        $($check::<$type>(&json!($samples), $recursive);)*
    };
}

fn check_anywhere<T: DeserializeOwned + Serialize + JsonSchema + 'static>(
    samples: &Value,
    recursive: bool,
) {
    check::<T>(samples, recursive);
    check_nested::<T>(samples, recursive);
}

#[test]
fn scalars_and_collections_follow_the_rules() {
    check! { check_nested, false;
        u64 => [0, u64::MAX]
        f32 => [1.5]
        char => ["é"]
        Id => [u32::MAX]
        (u8, String) => [[1, "a"]]
        [i8; 2] => [[-128, 127]]
        BTreeSet<usize> => [[1, 2]]
        BTreeMap<u32, Count> => [{"1": {"n": 1}}]
        Vec<Value> => [[1, {"a": null}]]
        Value => [true, [1], {}]
    }
}

#[test]
fn structs_follow_the_rules() {
    check! { check_anywhere, false;
        Wrapper => [{"n": 1}]
        Settings => [{"searchText": "a"}, {"searchText": "a", "tags": ["b"], "speed": "Fast"}]
        Keywords => [{"nullable": true, "format": 1, "title": "t"}]
        Flat => [{"top": true, "n": -1, "other": 2}]
        BTreeMap<String, Value> => [{}, {"a": [null]}]
    }
    check::<Value>(&json!([{"a": null}]), false);
}

#[test]
fn enums_follow_the_rules() {
    check! { check_nested, false;
        Colour => ["Red"]
        Partly => ["Documented", "Bare"]
        Mixed => ["Off", {"Level": 1}]
        Scalar => [1, "1"]
    }
    check! { check_anywhere, false;
        Shape => [{"kind": "circle", "radius": 1}, {"kind": "square", "n": 1}, {"kind": "dot"}]
        Adjacent => [{"t": "Number", "c": 1}, {"t": "Text", "c": "a"}, {"t": "Nothing"}]
        External => [{"Add": {"n": 1}}, {"Remove": {"id": 1}}]
        Lookup => [{"id": 1}, {"name": "a", "limit": 2}]
    }
}

#[test]
fn flattened_enums_follow_the_rules() {
    check! { check_anywhere, false;
        FlatEnums => [{"kind": "dot", "id": 1}, {"kind": "square", "n": 1, "name": "a"}]
        FlatOption => [{}, {"kind": "dot"}]
    }
    check::<FlatMap>(&json!([{"kind": "dot", "other": 1}]), false);
}

#[test]
fn a_map_variant_may_use_a_key_that_another_variant_has_as_a_field() {
    check::<Loose>(&json!([{"n": 1}, {"n": "one"}]), false);
}

#[test]
fn recursive_types_follow_the_rules_with_references() {
    check! { check_anywhere, true;
        Tree => [{"size": 1, "children": [{"size": 2, "children": []}], "next": {"size": 3, "children": []}}]
        Expr => [{"op": "Not", "of": {"op": "Literal", "n": 1}}]
    }
}

#[test]
fn a_width_gives_way_to_its_bounds() {
    let integer = |min: i64, max: i64| json!({"type": "integer", "minimum": min, "maximum": max});
    assert_eq!(property::<u8>(), integer(0, 255));
    assert_eq!(property::<Id>(), integer(0, u32::MAX.into()));
    assert_eq!(property::<i32>(), integer(i32::MIN.into(), i32::MAX.into()));
    assert_eq!(property::<u64>(), json!({"type": "integer", "minimum": 0}));
    assert_eq!(property::<f32>(), json!({"type": "number"}));
}

#[test]
fn anything_is_written_as_an_empty_object() {
    assert_eq!(property::<Value>(), json!({}));
    assert_eq!(property::<Vec<Value>>(), json!({"type": "array", "items": {}}));
    assert_eq!(input::<Value>(), json!({"type": "object", "properties": {}}));
}

#[test]
fn an_optional_input_has_its_plain_type_and_is_not_required() {
    macro_rules! same {
        ($($type:ty),*) => {$(
            assert_eq!(property::<Option<$type>>(), property::<$type>());
            assert_eq!(input::<Field<Option<$type>>>().get("required"), None);
        )*};
    }
    same!(u64, Id, Colour, Partly, Settings, Shape, Scalar, Mixed, Tree, Value, (u8, String));
}

#[test]
fn a_plain_enum_is_an_enum_and_keeps_its_comments() {
    assert_eq!(property::<Colour>(), json!({"type": "string", "enum": ["Red", "Green"]}));
    let description = "How fast.\n- Slow: Takes its time.\n- Fast: Hurries.";
    let speed = json!({"type": "string", "enum": ["Slow", "Fast"], "description": description});
    assert_eq!(property::<Speed>(), speed);
    assert_eq!(keys(&property::<Partly>()), ["description", "enum", "type"]);
}

#[test]
fn comments_defaults_and_strictness_are_published() {
    let expected = json!({
        "type": "object",
        "properties": {
            "searchText": {"type": "string", "description": "What to look for."},
            "page": {"type": "integer", "minimum": 0, "maximum": 65535, "default": 0},
            "tags": {"type": "array", "items": {"type": "string"}},
            "speed": property::<Speed>(),
            "note": {"type": "string"},
        },
        "required": ["searchText"],
        "additionalProperties": false,
    });
    assert_eq!(input::<Settings>(), expected);
}

#[test]
fn an_output_schema_requires_only_what_is_always_written() {
    let schema = only(echo::<Settings>().tools()).output_schema.unwrap();
    assert_eq!(schema["required"], json!(["searchText", "page", "note"]));
    assert_eq!(
        schema["properties"]["note"]["anyOf"],
        json!([{"type": "string"}, {"type": "null"}])
    );
}

#[test]
fn an_enum_at_the_root_is_one_object_with_the_fields_of_every_variant() {
    let schema = input::<Shape>();
    assert_eq!(keys(&schema["properties"]), ["kind", "label", "n", "radius"]);
    assert_eq!(schema["properties"]["kind"]["enum"], json!(["circle", "square", "dot"]));
    assert_eq!(schema["required"], json!(["kind"]));
}

#[test]
fn fields_named_like_keywords_are_left_alone() {
    assert_eq!(
        keys(&input::<Keywords>()["properties"]),
        ["format", "nullable", "properties", "title"]
    );
}

#[test]
fn a_tagged_enum_at_the_root_describes_its_variants_and_their_fields() {
    types! {
        #[serde(tag = "action", rename_all = "lowercase")]
        enum Edit {
            /// Makes a note.
            Add { /** What it says. */ text: String, pinned: Option<bool> },
            /// Rewrites a note.
            Change { id: u64, /** What it says. */ text: String },
            Clear,
        }
        struct Outer { dry: bool, #[serde(flatten)] edit: Edit, #[serde(flatten)] shape: Shape }
    }
    let variants = "- add (fields: `text`, optional `pinned`): Makes a note.\n\
        - change (fields: `id`, `text`): Rewrites a note.\n\
        - clear (fields: none)";
    for schema in [input::<Edit>(), input::<Outer>()] {
        let description = |field: &str| &schema["properties"][field]["description"];
        assert_eq!(description("action"), variants);
        assert_eq!(description("text"), "What it says.\nFor when `action` is add or change.");
        assert_eq!(description("id"), "For when `action` is change.");
    }
}

#[test]
fn a_field_that_differs_between_variants_says_which_form_goes_with_which() {
    types! {
        #[serde(tag = "by")]
        enum Paint { Brush { /** The coat. */ with: Colour }, Hand { with: Speed } }
    }
    let content = &input::<Adjacent>()["properties"]["c"]["anyOf"];
    assert_eq!(content[0]["description"], "For when `t` is Number.");
    assert_eq!(content[1]["description"], "For when `t` is Text.");
    let with = &input::<Paint>()["properties"]["with"]["anyOf"];
    assert_eq!(with[0]["description"], "The coat.\nFor when `by` is Brush.");
    assert_mentions(&with[1]["description"], &["Hurries.", "is Hand."]);
}

#[test]
fn a_form_that_a_patch_shares_with_another_variant_names_both() {
    types! {
        #[serde(tag = "op")]
        enum Edit { Up { n: Patch<String> }, Mk { n: String } }
    }
    let forms = json!([
        {"type": "string", "description": "For when `op` is Up or Mk."},
        {"type": "null", "description": "For when `op` is Up."},
    ]);
    assert_eq!(input::<Edit>()["properties"]["n"]["anyOf"], forms);
}

#[test]
fn an_enum_with_no_tag_describes_its_variants_at_the_root() {
    types! {
        /// Whom to find.
        #[serde(untagged)]
        enum Who { /** The quickest. */ Id { id: u64 }, Name { first: String, last: Option<String> } }
        enum Order { /** Adds stock. */ Buy(Count), /** Removes stock. */ Sell { id: Id } }
    }
    let forms = "Has the fields of one of these forms:";
    assert_eq!(
        input::<Who>()["description"],
        format!("Whom to find.\n{forms}\n- `id`: The quickest.\n- `first`, optional `last`")
    );
    assert_eq!(
        input::<Order>()["description"],
        format!("{forms}\n- `Buy`: Adds stock.\n- `Sell`: Removes stock.")
    );
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Update<T> {
    #[serde(default = "Patch::<T>::default", skip_serializing_if = "Patch::is_keep")]
    value: Patch<T>,
    #[serde(default)]
    page: u8,
}

#[test]
fn a_patch_is_published_as_optional_and_taking_null() {
    let schema = input::<Update<String>>();
    assert_eq!(
        schema["properties"]["value"],
        json!({"anyOf": [{"type": "string"}, {"type": "null"}]})
    );
    assert_eq!(schema.get("required"), None);
    check! { check_anywhere, false;
        Update<u8> => [{}, {"value": null}, {"value": 1}]
        Update<Colour> => [{"value": null}, {"value": "Red"}]
        Update<Speed> => [{"value": null}, {"value": "Fast"}]
        Update<Shape> => [{"value": null}, {"value": {"kind": "dot"}}]
        Update<Value> => [{"value": null}, {"value": [1]}]
    }
}

#[test]
fn a_patch_keeps_its_null_while_other_nulls_are_dropped() {
    for server in [echo::<Update<String>>(), echo::<Update<Value>>()] {
        let response = run_under(MODERN, &server, json!({"value": null, "page": null}));
        assert_eq!(response["result"]["structuredContent"], json!({"value": null, "page": 0}));
    }
}

#[test]
fn a_patch_never_turns_absence_into_null() {
    types! {
        struct Defaulted { #[serde(default)] value: Patch<bool> }
    }
    assert_eq!(keys(&input::<Defaulted>()["properties"]["value"]), ["anyOf"]);
    assert_eq!(input::<Field<Patch<bool>>>()["required"], json!(["value"]));
    assert!(serde_json::from_str::<Field<Patch<bool>>>("{}").is_err());
    assert_mentions(serde_json::to_string(&Patch::<u8>::Keep).unwrap_err(), &["is_keep"]);
    for (patch, expected) in
        [(Patch::Keep, Some(1)), (Patch::Clear, None), (Patch::Set(2), Some(2))]
    {
        let mut target = Some(1);
        patch.apply(&mut target);
        assert_eq!(target, expected);
    }
}
