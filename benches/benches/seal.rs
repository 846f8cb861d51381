//! The cost of a round of questions: the call that seals its state, and the retry that opens it.

use std::hint::black_box;

use criterion::Criterion;
use mcp_engine::{
    Context, Server, Tool,
    wire::{meta, method::TOOLS_CALL},
};
use mcp_engine_benches::{Connection, line, modern};
use serde_json::{Value, json};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Who {
    name: String,
}

/// A server whose tool `greet` carries `bytes` of its own across one question.
fn greeter(bytes: usize) -> Server {
    let greet = Tool::new(move |cx: Context| async move {
        cx.once("draft", || Ok("x".repeat(bytes)))?;
        let answer = cx.elicit::<Who>("who", "Who is there?").await?;
        Ok(answer.accepted().map(|it| it.name).unwrap_or_default())
    });
    Server::builder("bench", "1").tool("greet", greet).build().unwrap()
}

fn result(connection: &mut Connection, request: &str) -> Value {
    serde_json::from_slice::<Value>(connection.answer(request)).unwrap()["result"].take()
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    for (name, bytes) in [("16_bytes", 16), ("64_kib", 64 * 1024)] {
        let mut connection = Connection::modern(&greeter(bytes));
        let meta = json!({meta::CLIENT_CAPABILITIES: {"elicitation": {"form": {}}}});
        let mut params = json!({"name": "greet", "_meta": meta});
        let opening = line(&modern(TOOLS_CALL, params.clone()));
        let mut asked = result(&mut connection, &opening);
        assert_eq!(asked["resultType"], "input_required");

        params["requestState"] = asked["requestState"].take();
        params["inputResponses"] = json!({"who": {"action": "accept", "content": {"name": "Ada"}}});
        let retry = line(&modern(TOOLS_CALL, params));
        for (step, request) in [("ask", &opening), ("resume", &retry)] {
            criterion.bench_function(&format!("seal/{step}/{name}"), |bencher| {
                bencher.iter(|| connection.answer(black_box(request)).len());
            });
        }
        // Checked last, which also shows that the state did not expire while it was timed.
        assert_eq!(result(&mut connection, &retry)["content"][0]["text"], "Ada");
    }
    criterion.final_summary();
}
