//! Holds a tool's result to its output schema (server/tools, "Output Schema").
//!
//! A list can go stale unannounced, and the tool has had its effect. So a result that breaks the
//! listed schema is refused only if the current list, too, says that it is wrong.

use std::{borrow::Cow, sync::Arc};

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    ClientError, ClientMachine, Operation, OperationId, RawResult, operation::OutputCheck,
    table::Owner,
};
use crate::{
    codec::Members,
    machine::rules::Feature,
    wire::{CallToolResult, RpcError, excerpt, method},
};

#[derive(Clone, Debug)]
pub(super) struct OutputSchema {
    text: Arc<str>,
    is_object: bool,
}

/// What one call's result is held to.
#[derive(Debug)]
pub(super) struct Expectation {
    tool: String,
    schema: OutputSchema,
    /// A result that broke the schema, and how, kept while the tools are listed again.
    suspect: Option<(RawResult, String)>,
}

pub(super) enum Verdict {
    Fits,
    /// With what is wrong, and where.
    Breaks(String),
    /// With the reason why it cannot be checked.
    Unknown(String),
}

impl OutputSchema {
    pub(super) fn new(schema: &Value) -> Self {
        Self { text: schema.to_string().into(), is_object: schema["type"] == "object" }
    }
}

impl Expectation {
    /// Whatever ends a call that holds a suspect result, its caller gets that result.
    pub(super) fn take_refusal(&mut self) -> Option<ClientError> {
        let (result, fault) = self.suspect.take()?;
        Some(refusal(&result, fault))
    }
}

impl RawResult {
    /// Reads a tool's structured content. A revision that cannot carry it as that has it as text.
    ///
    /// # Errors
    /// If the tool has failed, or its content is not a `T`. The error carries the result.
    pub fn decode_structured<T: DeserializeOwned>(&self) -> Result<T, ClientError> {
        let result: CallToolResult = self.decode()?;
        if result.failed() {
            return Err(result.into());
        }
        let value = match &result.structured_content {
            Some(value) => Some(Cow::Borrowed(value)),
            None => serde_json::from_str(&result.text()).ok().map(Cow::Owned),
        };
        let fault = match value.map(|value| serde_path_to_error::deserialize(&*value)) {
            Some(Ok(decoded)) => return Ok(decoded),
            Some(Err(cause)) => excerpt(&cause.to_string()),
            None => "it has no structured content".into(),
        };
        Err(ClientError::unfit_result(fault, result))
    }
}

fn refusal(result: &RawResult, fault: String) -> ClientError {
    match result.decode() {
        Ok(result) => ClientError::unfit_result(fault, result),
        Err(malformed) => malformed,
    }
}

impl ClientMachine {
    /// The schema is taken as the call starts, since the list may be replaced while it runs.
    pub(super) fn expectation(&self, spec: &Operation) -> Option<Box<Expectation>> {
        let listed = &self.tools.output_schemas;
        let given = match &spec.output_check {
            _ if spec.method != method::TOOLS_CALL => return None,
            OutputCheck::Listed if !listed.is_empty() => None,
            OutputCheck::Listed | OutputCheck::Off => return None,
            OutputCheck::Given(schema) => Some(schema),
        };
        let tool = spec.text("name")?;
        let schema = given.or_else(|| listed.get(&tool))?.clone();
        Some(Box::new(Expectation { tool, schema, suspect: None }))
    }

    /// Ends an operation with its final result, unless that breaks a tool's schema.
    pub(super) fn finish_checked(&mut self, id: OperationId, result: RawResult) {
        let Some(mut expected) = self.open.get_mut(&id).and_then(|open| open.expected.take())
        else {
            return self.finish(id, Ok(result));
        };
        let Some(fault) = self.fault(&expected.tool, &expected.schema, &result) else {
            return self.finish(id, Ok(result));
        };
        let Some(open) = self.open.get_mut(&id) else { return };
        if matches!(open.spec.output_check, OutputCheck::Given(_)) {
            return self.finish(id, Err(refusal(&result, fault)));
        }
        expected.suspect = Some((result, fault));
        open.expected = Some(expected);
        let list =
            Operation::request(method::TOOLS_LIST).timeout(self.config.limits.connect_timeout);
        self.begin(list, Owner::SuspectResult(id));
    }

    /// Judges a suspect result by the list as it now stands.
    pub(super) fn check_again(&mut self, id: OperationId) {
        let Some(expected) = self.open.get_mut(&id).and_then(|open| open.expected.take()) else {
            return;
        };
        let Some((result, _)) = expected.suspect else { return };
        let current = self.tools.output_schemas.get(&expected.tool).cloned();
        match current.and_then(|schema| self.fault(&expected.tool, &schema, &result)) {
            Some(fault) => self.finish(id, Err(refusal(&result, fault))),
            None => self.finish(id, Ok(result)),
        }
    }

    /// How `result` is known to break `schema`. A tool's failure owes no structured content.
    fn fault(&mut self, tool: &str, schema: &OutputSchema, result: &RawResult) -> Option<String> {
        let members = Members::of(result.json()).ok()?;
        let member = |key: &str| members.iter().rfind(|(name, _)| *name == key).map(|it| it.1);
        if member("isError") == Some("true") {
            return None;
        }
        let revision = self.revision()?;
        // Null is a value only where structured content may be of any type.
        let is_value = |json: &&str| *json != "null" || revision.has(Feature::AnyJsonSchema);
        let Some(content) = member("structuredContent").filter(is_value) else {
            let is_owed = revision.takes_structured(schema.is_object);
            return is_owed.then(|| "it has no structured content".into());
        };
        let content = if schema.is_object && content == "[]" { "{}" } else { content };
        match self.checker.check(&schema.text, content) {
            Verdict::Fits => None,
            Verdict::Breaks(fault) => Some(fault),
            Verdict::Unknown(reason) => {
                let message = format!("a result of `{}` went unchecked: {reason}", excerpt(tool));
                self.diagnose_input(RpcError::invalid_params(message));
                None
            }
        }
    }
}
