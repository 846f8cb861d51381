//! Derived types of every kind, each with a valid sample. The fuzz target `checks` shares them.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
    marker::PhantomData,
    num::NonZeroI8,
};

use mcp_engine::{Json, Patch, Server, Tool, server::TestContext};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

macro_rules! types {
    ($($item:item)*) => {$(#[derive(Deserialize, Serialize, JsonSchema)] $item)*};
}
pub(crate) use types;

types! {
    pub struct Field<T> { value: T }
    #[derive(PartialEq, Eq, PartialOrd, Ord)]
    struct Digit(#[schemars(range(min = 1, max = 5))] u8);
    pub struct Limited {
        count: Option<Digit>,
        #[schemars(range(min = -0.5, max = 2.5))] ratio: Option<f64>,
        #[schemars(length(min = 1, max = 3))] name: Option<String>,
        #[schemars(length(max = 2), inner(regex(pattern = r"^\S+$")))] list: Option<Vec<String>>,
        #[schemars(contains(pattern = "a-."))] part: Option<String>,
        #[schemars(regex(pattern = r"^[^\s\d]\s?[\S]*$"))] word: Option<String>,
        #[schemars(range(max = 9_007_199_254_740_992_u64))] wide: Option<u64>,
    }
    #[derive(PartialEq, Eq, PartialOrd, Ord)]
    enum Colour { Red, Green }
    #[serde(tag = "kind")]
    enum Shape { Circle { n: Digit, name: Option<char> }, Square(Pair), Dot }
    #[derive(PartialEq, Eq, PartialOrd, Ord)]
    struct Pair { a: Digit, b: bool }
    #[serde(tag = "t", content = "c", deny_unknown_fields)]
    enum Adjacent { Number(Digit), Pair(Digit, char), Dot }
    enum External { /** Off. */ Red, /** On. */ Green, Circle(Digit), Square { a: Digit } }
    #[serde(untagged)]
    enum Untagged { Number(Digit), Text(Colour), Pair(Pair), Named { name: char }, List(Vec<Digit>) }
    #[serde(deny_unknown_fields)]
    struct Closed { a: Digit, #[serde(default)] b: bool }
    struct Flat { top: bool, #[serde(flatten)] pair: Pair, #[serde(flatten)] rest: BTreeMap<String, Digit> }
    enum Keyed { Circle(Digit), Square(bool) }
    struct FlatEnums { #[serde(flatten)] shape: Shape, #[serde(flatten)] keyed: Keyed }
    struct FlatOption { top: bool, #[serde(flatten)] shape: Option<Shape> }
    struct Short(#[schemars(length(max = 6))] String);
    struct FlatRest { #[serde(flatten)] shape: Shape, #[serde(flatten)] rest: BTreeMap<String, Short> }
    struct Tree { n: Digit, list: Vec<Tree>, next: Option<Box<Tree>> }
    #[serde(tag = "kind")]
    enum Expr { Number { n: Digit }, Not { next: Box<Expr> } }
    struct Update { #[serde(default, skip_serializing_if = "Patch::is_keep")] n: Patch<Digit> }
}

/// Any JSON under the schema of `T`, so that the checks alone judge it.
#[derive(Deserialize, Serialize)]
#[serde(transparent, bound = "")]
pub struct Unread<T>(Value, #[serde(skip)] PhantomData<fn() -> T>);

impl<T: JsonSchema> JsonSchema for Unread<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("Unread_{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }
}

pub struct Case {
    pub name: &'static str,
    pub sample: Value,
    /// Takes the type as its arguments.
    pub reader: Tool,
    /// Returns any arguments as if they were of the type.
    pub writer: Tool,
    /// The published schemas of what the reader takes and the writer returns, and serde's verdict.
    #[allow(dead_code, reason = "only a build with `jsonschema` compares with it")]
    pub oracle: ([Value; 2], fn(&Value) -> bool),
}

fn case<T: DeserializeOwned + JsonSchema + 'static>(sample: Value) -> Case {
    let reader = Tool::new(|_: Field<T>| Json(true));
    let writer = Tool::new(|value: Value| Json(Unread::<Field<T>>(value, PhantomData)));
    let published = |tool: &Tool| {
        Server::builder("checks", "1").tool("t", tool.clone()).build().unwrap().tools().remove(0)
    };
    let schemas = [published(&reader).input_schema, published(&writer).output_schema.unwrap()];
    let serde_reads = |value: &Value| serde_json::from_str::<Field<T>>(&value.to_string()).is_ok();
    let name = std::any::type_name::<T>();
    Case { name, sample: json!({"value": sample}), reader, writer, oracle: (schemas, serde_reads) }
}

pub fn all() -> Vec<Case> {
    let circle = json!({"kind": "Circle", "n": 1, "name": "a"});
    let pair = json!({"a": 1, "b": true});
    let leaf = json!({"n": 1, "list": [], "next": null});
    vec![
        case::<Limited>(json!({
            "count": 1, "ratio": 1, "name": "a", "list": ["a"], "part": "a-.", "word": "a b", "wide": 1,
        })),
        case::<Vec<Shape>>(json!([circle, {"kind": "Square", "a": 1, "b": true}, {"kind": "Dot"}])),
        case::<Vec<Adjacent>>(
            json!([{"t": "Number", "c": 1}, {"t": "Pair", "c": [1, "a"]}, {"t": "Dot"}]),
        ),
        case::<Vec<Option<External>>>(json!(["Green", {"Circle": 1}, {"Square": {"a": 1}}, null])),
        case::<Vec<Untagged>>(json!([1, "Red", pair, {"name": "a"}, [1]])),
        case::<Closed>(pair.clone()),
        case::<Flat>(json!({"top": true, "a": 1, "b": true, "n": 1})),
        case::<FlatEnums>(json!({"kind": "Dot", "Circle": 1})),
        case::<FlatOption>(json!({"top": true, "kind": "Dot"})),
        case::<FlatRest>(json!({"kind": "Dot", "c": "a"})),
        case::<Tree>(json!({"n": 1, "list": [leaf], "next": leaf})),
        case::<Expr>(json!({"kind": "Not", "next": {"kind": "Number", "n": 1}})),
        case::<Update>(json!({"n": null})),
        case::<(NonZeroI8, [Digit; 2], ())>(json!([1, [1, 2], null])),
        case::<BTreeSet<Digit>>(json!([1, 2])),
        case::<BTreeSet<Pair>>(json!([pair, {"b": true, "a": 2}])),
        case::<BTreeMap<i8, Digit>>(json!({"1": 1})),
        case::<BTreeMap<Colour, Digit>>(json!({"Red": 1})),
    ]
}

/// The structured result of `tool`, or why there is none.
pub fn run(tool: &Tool, arguments: &Value) -> Result<Value, String> {
    let arguments = serde_json::from_value(arguments.clone()).unwrap();
    let outcome = tool.call(arguments, &TestContext::new().build()).wait();
    let result = outcome.map_err(|it| it.to_string())?;
    if result.failed() { Err(result.text()) } else { Ok(result.structured_content.unwrap()) }
}
