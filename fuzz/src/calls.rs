//! What a script has a client do.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use mcp_engine::{
    Client, HandlerError,
    client::{Call, ClientBuilder, Started},
    machine::{Change, List},
    runtime::Cancellation,
    wire::{
        self, CreateMessageParams, ElicitParams, ListRootsParams, LoggingLevel, Notification,
        method,
    },
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{
    shop::{TOOLS, URIS},
    stage::Step,
    text,
};

/// What the calls of a script share.
#[derive(Clone, Default)]
pub struct Shared {
    pub cancellation: Cancellation,
    /// Either client may use it, whoever made the task.
    last_task: Arc<Mutex<String>>,
    /// How questions are answered from now on.
    pub manner: Arc<Mutex<usize>>,
}

impl Shared {
    pub fn answering(&self, builder: ClientBuilder) -> ClientBuilder {
        fn read<T: DeserializeOwned>(answer: Value) -> Result<T, HandlerError> {
            Ok(serde_json::from_value(answer)?)
        }
        let manner = self.manner.clone();
        let elicit = async move |_: ElicitParams| {
            let manner = *manner.lock().unwrap();
            match manner % 6 {
                0 => read(json!({"action": "accept", "content": {"name": "Ada", "size": "Small"}})),
                1 => read(json!({"action": "accept", "content": {"name": "", "size": 1}})),
                2 => read(json!({"action": "decline"})),
                3 => read(json!({"action": "cancel"})),
                4 => Err(HandlerError::message("Nobody is there")),
                _ => std::future::pending().await,
            }
        };
        let sampled =
            json!({"role": "assistant", "model": "m", "content": wire::content::text("t")});
        builder
            .on_elicit(elicit.clone())
            .on_elicit_url(elicit)
            .on_sample(async move |_: CreateMessageParams| read(sampled))
            .on_roots(async |_: ListRootsParams| Ok(vec![wire::Root::new("file:///a")]))
    }

    async fn run<T: Send + 'static>(&self, call: Call<T>, option: usize) -> Option<T> {
        let call = call.cancellation(self.cancellation.clone()).timeout(Duration::from_secs(3600));
        let call = match option / 16 % 6 {
            0 => call,
            1 => call.on_progress(drop),
            2 => call.on_log(LoggingLevel::DEBUG, drop),
            3 => call.idempotent().meta("traceparent", "00-1"),
            4 => call.fresh(),
            _ => call.timeout(Duration::from_secs(10)),
        };
        call.await.ok()
    }
}

/// Gives all that the client has been told, as text.
pub async fn perform(client: Client, shared: Shared, step: Step, prefix: &'static str) -> String {
    let Step { letter, first, second, text: bytes } = step;
    let given = Some(text(&bytes)).filter(|it| !it.is_empty());
    let tool = format!("{prefix}{}", TOOLS[first % TOOLS.len()]);
    let arguments = json!({"text": given.as_deref().unwrap_or("é"), "count": second % 16});
    let uri = given.as_deref().unwrap_or(URIS[first % URIS.len()]);
    let task = shared.last_task.lock().unwrap().clone();
    let told = match (letter, first % 8) {
        (b'a', _) => json!(shared.run(client.call_tool(&tool, arguments), second).await),
        (b'b', _) => {
            let tools = shared.run(client.list_tools(), 0).await.unwrap_or_default();
            let Some(tool) = tools.iter().find(|it| it.name == tool) else { return String::new() };
            json!(shared.run(client.call_tool_as::<Value>(tool, arguments), second).await)
        }
        (b'c', _) => match shared.run(client.start_tool(&tool, arguments), second).await {
            Some(Started::Task(task)) => {
                task.task_id.clone_into(&mut shared.last_task.lock().unwrap());
                json!(task)
            }
            Some(Started::Done(result)) => json!(result),
            _ => Value::Null,
        },
        (b'd', 0) => json!(shared.run(client.await_task(&task), second).await),
        (b'd', 1) => json!(shared.run(client.get_task(&task), second).await),
        (b'd', 2) => json!(shared.run(client.cancel_task(&task), second).await),
        (b'd', 3) => json!(shared.run(client.list_resources(), second).await),
        (b'd', 4) => json!(shared.run(client.list_resource_templates(), second).await),
        (b'd', 5) => json!(shared.run(client.list_prompts(), second).await),
        (b'd', 6) => {
            let name = given.unwrap_or(format!("{prefix}greet"));
            json!(
                shared
                    .run(client.get_prompt(&name, json!({"name": "Ada", "age": "7"})), second)
                    .await
            )
        }
        (b'd', _) => {
            client.notify(Notification::new(given.unwrap_or("x.example/poke".into())));
            Value::Null
        }
        (b'e', _) => json!(shared.run(client.read_resource(uri), second).await),
        (b'f', choice) => {
            let complete = |of| json!({"ref": of, "argument": {"name": "name", "value": "A"}});
            let (method, params) = match choice % 5 {
                0 => (
                    method::COMPLETION_COMPLETE,
                    complete(json!({"type": "ref/prompt", "name": format!("{prefix}greet")})),
                ),
                1 => (
                    method::COMPLETION_COMPLETE,
                    complete(json!({"type": "ref/resource", "uri": "shop://guests/{name}{?age}"})),
                ),
                2 => (method::PING, json!({})),
                3 => (
                    method::TASKS_UPDATE,
                    json!({"taskId": task, "inputResponses": {"form": {"action": "decline"}}}),
                ),
                _ => ("x.example/own", json!({"a": 1})),
            };
            let params = serde_json::from_slice(&bytes).unwrap_or(params);
            json!(shared.run(client.request::<Value>(method, params), second).await)
        }
        _ => {
            let changes = [
                Change::Resource(uri.into()),
                Change::List(List::Tools),
                Change::List(List::Prompts),
                Change::List(List::Resources),
                Change::Task(task.into()),
            ];
            let chosen = changes
                .into_iter()
                .enumerate()
                .filter(|(bit, _)| second == 0 || second >> bit & 1 == 1);
            let subscribing = client.subscribe(chosen.map(|(_, change)| change));
            let Some(mut subscription) = shared.run(subscribing, 0).await else {
                return String::new();
            };
            let mut changes = String::new();
            while let Some(change) = subscription.next_change().await {
                changes += &format!("{change:?}");
            }
            return changes;
        }
    };
    told.to_string()
}
