//! What a client can ask of a server.

use std::borrow::Cow;

use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;

use super::{Call, Client, ClientError, call::Goal};
use crate::{
    machine::{Operation, RawResult},
    wire::{
        self, CallToolResult, CompleteParams, CompleteResult, Completion, EmptyResult,
        GetPromptResult, ListPromptsResult, ListResourceTemplatesResult, ListResourcesResult,
        ListToolsResult, ReadResourceResult, ResultType, Task, method,
    },
};

/// What [`Client::start_tool`] has led to.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[expect(
    clippy::large_enum_variant,
    reason = "it is matched at once, and a box would be in the way"
)]
pub enum Started {
    /// The server gave the result at once.
    Done(CallToolResult),
    /// The server goes on with it. Keep the `task_id` for [`Client::await_task`].
    Task(Task),
}

impl Client {
    /// Every tool, from all pages. One that is malformed is left out, with a diagnostic.
    pub fn list_tools(&self) -> Call<Vec<wire::Tool>> {
        let list = Ok(Operation::request(method::TOOLS_LIST));
        self.call(list, |raw| Ok(raw.decode::<ListToolsResult>()?.tools))
    }

    /// Calls a tool. `arguments` must serialize to an object, or be `()`.
    ///
    /// The tool's own failure is a result, whose [`failed`](CallToolResult::failed) is true, for a
    /// model to read. Questions go to the builder's handlers, and a task is polled to its end.
    ///
    /// If this client has listed the tool, a result that breaks its output schema is an error, which
    /// [carries the result](ClientError::tool_result). [`Call::unchecked`] opts out.
    pub fn call_tool(&self, name: &str, arguments: impl Serialize) -> Call<CallToolResult> {
        self.call(Operation::call_tool(name, arguments), |raw| raw.decode())
    }

    /// Calls a listed tool, and decodes its structured content. That is first held to the output
    /// schema in `tool`. The tool's own failure is an error.
    pub fn call_tool_as<T: DeserializeOwned + 'static>(
        &self,
        tool: &wire::Tool,
        arguments: impl Serialize,
    ) -> Call<T> {
        let operation =
            Operation::call_tool(&tool.name, arguments).map(|call| match &tool.output_schema {
                Some(schema) => call.output_schema(schema),
                None => call,
            });
        self.call(operation, |raw| raw.decode_structured())
    }

    /// [`call_tool`](Self::call_tool), but a task is handed over, to be awaited later or elsewhere.
    pub fn start_tool(&self, name: &str, arguments: impl Serialize) -> Call<Started> {
        let operation = Operation::call_tool(name, arguments).map(Operation::hand_over_task);
        self.call(operation, |raw| match raw.decode::<EmptyResult>()?.result_type {
            Some(kind) if kind == ResultType::TASK => raw.decode().map(Started::Task),
            _ => raw.decode().map(Started::Done),
        })
    }

    /// Polls a task to its result, and answers its questions. Dropping this leaves it running.
    pub fn await_task(&self, task_id: &str) -> Call<CallToolResult> {
        self.call(Ok(Operation::await_task(task_id)), |raw| raw.decode())
    }

    /// How a task stands now.
    pub fn get_task(&self, task_id: &str) -> Call<Task> {
        self.request(method::TASKS_GET, json!({"taskId": task_id}))
    }

    /// Asks the server to stop a task.
    pub fn cancel_task(&self, task_id: &str) -> Call<()> {
        let operation = Operation::request(method::TASKS_CANCEL).params(json!({"taskId": task_id}));
        self.call(operation, |raw| raw.decode::<EmptyResult>().map(drop))
    }

    /// Every resource, from all pages.
    pub fn list_resources(&self) -> Call<Vec<wire::Resource>> {
        let list = Ok(Operation::request(method::RESOURCES_LIST));
        self.call(list, |raw| Ok(raw.decode::<ListResourcesResult>()?.resources))
    }

    /// Every resource template, from all pages.
    pub fn list_resource_templates(&self) -> Call<Vec<wire::ResourceTemplate>> {
        let list = Ok(Operation::request(method::RESOURCES_TEMPLATES_LIST));
        self.call(list, |raw| Ok(raw.decode::<ListResourceTemplatesResult>()?.resource_templates))
    }

    /// Reads a resource.
    pub fn read_resource(&self, uri: &str) -> Call<ReadResourceResult> {
        self.request(method::RESOURCES_READ, json!({"uri": uri}))
    }

    /// Every prompt, from all pages.
    pub fn list_prompts(&self) -> Call<Vec<wire::Prompt>> {
        let list = Ok(Operation::request(method::PROMPTS_LIST));
        self.call(list, |raw| Ok(raw.decode::<ListPromptsResult>()?.prompts))
    }

    /// Fills in a prompt. `arguments` must serialize to an object, or be `()`. A prompt takes only
    /// text, so any other value is sent as its JSON, and a null is left out.
    pub fn get_prompt(&self, name: &str, arguments: impl Serialize) -> Call<GetPromptResult> {
        self.call(Operation::get_prompt(name, arguments), |raw| raw.decode())
    }

    /// Suggestions for an argument of a prompt or a variable of a template.
    pub fn complete(&self, params: CompleteParams) -> Call<Completion> {
        let operation = Operation::request(method::COMPLETION_COMPLETE).params(params);
        self.call(operation, |raw| Ok(raw.decode::<CompleteResult>()?.completion))
    }

    /// Sends any method, such as one of an extension. `params` must serialize to an object, or be
    /// `()`.
    pub fn request<T: DeserializeOwned + 'static>(
        &self,
        method: impl Into<Cow<'static, str>>,
        params: impl Serialize,
    ) -> Call<T> {
        self.call(Operation::request(method).params(params), |raw| raw.decode())
    }

    pub(crate) fn call<T: 'static>(
        &self,
        operation: Result<Operation, ClientError>,
        decode: fn(RawResult) -> Result<T, ClientError>,
    ) -> Call<T> {
        Call::new(self, operation, Goal::Decoded(decode))
    }
}
