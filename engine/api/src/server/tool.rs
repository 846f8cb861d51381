//! A tool: a handler, its schemas and how it is presented.

use std::sync::Arc;

use serde_json::Value;

use super::{
    BuildError, Context, Handler, HandlerError,
    parts::{Parts, common_setters},
    registry::Registry,
};
use crate::{
    runtime::Deferred,
    schema::Schema,
    wire::{self, CallToolResult, ToolAnnotations},
};

/// A function that a model can call. It is immutable, cheap to clone, and gets its name from each
/// server that it is added to.
///
/// The input schema comes from the type of the [`Handler`]'s arguments. It returns one of these,
/// or a `Result` of one and [`HandlerError`], or another error through [`fallible`](super::fallible):
///
/// | Returns | The client gets | Output schema |
/// |---|---|---|
/// | `String`, `&'static str` | text | none |
/// | [`Json<T>`](super::Json) | structured content, and its JSON as text | that of `T` |
/// | [`Value`] | a string as text, anything else like `Json` | none |
/// | [`ToolResult`](super::ToolResult) | blocks and structured content, as built | that of the structured content |
/// | [`wire::CallToolResult`] | just that | none |
/// | `()` | no content | none |
///
/// A synchronous handler runs on another thread. An async one gets a task of its own where the runtime
/// has several threads. A cancel is signalled to either, which runs on to its end.
///
/// ```
/// use mcp_engine::{Json, Tool, server::TestContext};
/// use serde_json::json;
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Terms {
///     a: i32,
///     b: i32,
/// }
///
/// let add = Tool::new(|t: Terms| Json(i64::from(t.a) + i64::from(t.b))).description("Adds");
/// let result = add.call(json!({"a": 2, "b": 3}), &TestContext::new().build()).wait().unwrap();
/// assert_eq!(result.structured_content, Some(json!(5)));
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Tool(pub(super) Arc<Parts<wire::Tool>>);

impl Tool {
    /// A tool that runs `handler`.
    pub fn new<M>(handler: impl Handler<Self, M>) -> Self {
        let mut handler = handler.erase();
        handler.settings.is_tool = true;
        handler.settings.runs_on = true;
        Self(Parts::new(wire::Tool::new("", Value::Null), handler))
    }

    common_setters!(wire::Tool);

    /// Runs it as a [task](crate::tasks) for clients that can take one: they get a handle at once,
    /// and the result when they come back for it. Its progress messages become the task's status.
    #[cfg(feature = "tasks")]
    pub fn task(self, mode: crate::tasks::TaskMode) -> Self {
        self.edit(|it| {
            it.handler.settings.task = Some(mode);
            it.handler.settings.default_task_options = Some(crate::tasks::TaskOptions::new);
        })
    }

    /// Drops an async handler where it waits as soon as its call is cancelled. A tool that is
    /// annotated as read-only is dropped so anyway.
    pub fn drop_on_cancel(self) -> Self {
        self.edit(|it| it.handler.settings.runs_on = false)
    }

    /// Sets the hints on how it behaves.
    pub fn annotations(self, annotations: ToolAnnotations) -> Self {
        self.edit(|it| it.entry.definition.annotations = Some(annotations))
    }

    /// Replaces the generated input schema with one that is published and enforced as written.
    /// That needs the `validation` feature. With a handler that takes a [`Value`], this makes a tool at run time:
    ///
    /// ```
    /// use serde_json::{Value, json};
    ///
    /// let schema = json!({"type": "object", "properties": {"n": {"type": "integer"}}});
    /// let tool = mcp_engine::Tool::new(|input: Value| input["n"].to_string()).input_schema(schema);
    /// ```
    pub fn input_schema(self, schema: Value) -> Self {
        self.edit(|it| it.handler.input = Schema::written_input(schema))
    }

    /// Sets an output schema that is published and enforced as written.
    pub fn output_schema(self, schema: Value) -> Self {
        self.edit(|it| it.handler.output = Some(Schema::written_output(schema)))
    }

    /// Calls it with no server, as a test would. Arguments and result are checked as usual, and a
    /// deliberate failure is a result. Other errors and panics reach the caller undisguised.
    pub fn call(
        &self,
        arguments: Value,
        cx: &Context,
    ) -> Deferred<Result<CallToolResult, HandlerError>> {
        let handler = Arc::new(self.0.handler.clone());
        let cx = cx.clone();
        Deferred::new(async move {
            let reply = handler.start_here(&cx, arguments.to_string().into()).outcome().await?;
            Ok(reply.try_into()?)
        })
    }

    pub(super) fn add_to(&self, registry: &mut Registry, name: &str) -> Result<(), BuildError> {
        let Parts { mut entry, mut handler } = Parts::clone(&self.0);
        #[cfg(feature = "tasks")]
        if handler.settings.task.is_some()
            && !registry.config.capabilities().permits(wire::method::TASKS_GET)
        {
            let fault = "it is a task, and the server was built without `tasks`";
            return Err(super::registry::unusable(name, fault));
        }
        registry.check_access(name, &entry)?;
        if entry.definition.annotations.as_ref().is_some_and(|it| it.read_only_hint == Some(true)) {
            handler.settings.runs_on = false;
        }
        entry.definition.name = name.to_owned();
        let handler = registry.adopt(name, handler)?;
        let entry = entry.attach(handler.clone());
        registry.config().add_tool_with_schemas(entry, &handler.input, handler.output.as_ref())
    }
}
