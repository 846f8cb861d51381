//! Elicitation with each kind of field.

use mcp_engine_core::{
    machine::{Answer, AskError, BuildError, Call, Question},
    schema::Schema,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Nothing, Offers};

#[derive(Deserialize, JsonSchema)]
struct Request {
    message: String,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Account {
    /// The name to sign in with.
    username: String,
    /// Where to send mail.
    email: String,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct Profile {
    name: String,
    age: u8,
    score: f64,
    status: Status,
    verified: bool,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Status {
    Active,
    Inactive,
    Pending,
}

impl Default for Profile {
    fn default() -> Self {
        let name = "John Doe".into();
        Self { name, age: 30, score: 95.5, status: Status::Active, verified: true }
    }
}

fn account(Request { message }: Request, call: &mut Call) -> Result<String, AskError> {
    Ok(format!("User response: {}", describe(call.elicit::<Account>("account", &message)?)))
}

fn defaults(_: Nothing, call: &mut Call) -> Result<String, AskError> {
    let answer = call.elicit::<Profile>("profile", "Is this you?")?;
    Ok(format!("Elicitation completed: {}", describe(answer)))
}

/// Written by hand, since a Rust enum has only one of these five forms.
fn choices(_: Nothing, call: &mut Call) -> Result<String, AskError> {
    let untitled = json!({"type": "string", "enum": ["option1", "option2", "option3"]});
    let titled = |noun: &str| {
        let choice =
            |(n, nth)| json!({"const": format!("value{n}"), "title": format!("{nth} {noun}")});
        Value::from_iter((1..).zip(["First", "Second", "Third"]).map(choice))
    };
    let fields = json!({
        "untitledSingle": untitled,
        "titledSingle": {"type": "string", "oneOf": titled("Option")},
        "legacyEnum": {
            "type": "string",
            "enum": ["opt1", "opt2", "opt3"],
            "enumNames": ["Option One", "Option Two", "Option Three"],
        },
        "untitledMulti": {"type": "array", "items": untitled},
        "titledMulti": {"type": "array", "items": {"anyOf": titled("Choice")}},
    });
    let schema = Schema::written_input(json!({"type": "object", "properties": fields}));
    let answer: Answer<Value> =
        call.ask(Question::form_with("choices", "Take your pick", schema))?;
    Ok(format!("Elicitation completed: {}", describe(answer)))
}

fn describe(answer: Answer<impl Serialize>) -> String {
    match answer {
        Answer::Accepted(content) => format!("action=accept, content={}", json!(content)),
        Answer::Declined => "action=decline".into(),
        _ => "action=cancel".into(),
    }
}

pub fn add_to(offers: &mut Offers) -> Result<(), BuildError> {
    offers.asking_tool("test_elicitation", "Shows a form with `message`", account)?;
    let description = "Shows a form with a default in each field";
    offers.asking_tool("test_elicitation_sep1034_defaults", description, defaults)?;
    let description = "Shows a form with each kind of choice";
    offers.asking_tool("test_elicitation_sep1330_enums", description, choices)
}
