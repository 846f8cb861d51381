//! Elicitation with each kind of field.

use mcp_engine::{
    Context, HandlerError, Tool,
    server::{Answer, ServerBuilder},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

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

fn account(Request { message }: Request, cx: Context) -> Result<String, HandlerError> {
    let answer = cx.elicit::<Account>("account", message).wait()?;
    Ok(format!("User response: {}", describe(answer)))
}

async fn defaults(cx: Context) -> Result<String, HandlerError> {
    let answer = cx.elicit::<Profile>("profile", "Is this you?").await?;
    Ok(format!("Elicitation completed: {}", describe(answer)))
}

/// Written by hand, since a Rust enum has only one of these five forms.
async fn choices(cx: Context) -> Result<String, HandlerError> {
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
    let schema = json!({"type": "object", "properties": fields});
    let answer = cx.elicit_with::<Value>("choices", "Take your pick", schema).await?;
    Ok(format!("Elicitation completed: {}", describe(answer)))
}

fn describe(answer: Answer<impl Serialize>) -> String {
    match answer {
        Answer::Accepted(content) => format!("action=accept, content={}", json!(content)),
        Answer::Declined => "action=decline".into(),
        _ => "action=cancel".into(),
    }
}

pub(crate) fn add_to(server: ServerBuilder) -> ServerBuilder {
    let defaults = Tool::new(defaults).description("Shows a form with a default in each field");
    let choices = Tool::new(choices).description("Shows a form with each kind of choice");
    server
        .tool("test_elicitation", Tool::new(account).description("Shows a form with `message`"))
        .tool("test_elicitation_sep1034_defaults", defaults)
        .tool("test_elicitation_sep1330_enums", choices)
}
