//! What a server asks of a client: elicitation, sampling and roots.

use std::collections::BTreeMap;

use serde_json::{Number, Value};

use super::{InputRequest, Object, ResultType, Role, Tool, content};

open_strings! {
    /// How the user is asked.
    ElicitMode {
        /// With a form that the client shows. The default.
        FORM = "form",
        /// At a URL, out of the client's sight.
        URL = "url",
    }

    /// What the user did with a question.
    ElicitAction {
        /// Answered it.
        ACCEPT = "accept",
        /// Refused it.
        DECLINE = "decline",
        /// Dismissed it without choosing.
        CANCEL = "cancel",
    }
}

objects! {
    /// A modern result that asks questions, to be answered in a retry of the request.
    InputRequiredResult {
        /// Always [`ResultType::INPUT_REQUIRED`].
        result_type: ResultType,
    } optional {
        /// The questions, by key.
        input_requests: BTreeMap<String, InputRequest>,
        /// To be sent back unchanged.
        request_state: String,
        /// Metadata.
        #[serde(rename = "_meta")]
        meta: Object,
    }

    /// The parameters of `elicitation/create`.
    ElicitParams {
        /// Why the user is asked.
        message: String,
    } optional {
        /// A form when absent.
        mode: ElicitMode,
        /// A form's JSON Schema: an object of plain fields.
        requested_schema: Value,
        /// Where to send the user, in URL mode.
        url: String,
        /// Names a URL elicitation. Only 2025-11-25 has it.
        elicitation_id: String,
        /// Metadata.
        #[serde(rename = "_meta")]
        meta: Object,
    }

    /// The result of `elicitation/create`.
    ElicitResult {
        /// What the user did.
        action: ElicitAction,
    } optional {
        /// The fields of an accepted form.
        content: Object,
        /// Metadata.
        #[serde(rename = "_meta")]
        meta: Object,
    }

    /// The parameters of `sampling/createMessage`.
    CreateMessageParams {
        /// The conversation so far, as made by [`content::message`].
        messages: Vec<Value>,
        /// The longest answer wanted.
        max_tokens: u32,
    } optional {
        /// Instructions for the model.
        system_prompt: String,
        /// Which model would suit.
        model_preferences: ModelPreferences,
        /// Whose context to add: `none`, `thisServer` or `allServers`.
        include_context: String,
        /// How freely to sample.
        temperature: Number,
        /// Texts that end the answer.
        stop_sequences: Vec<String>,
        /// Passed on to the model's provider.
        metadata: Object,
        /// Tools that the model may use.
        tools: Vec<Tool>,
        /// Whether it must use them.
        tool_choice: ToolChoice,
        /// Metadata.
        #[serde(rename = "_meta")]
        meta: Object,
    }

    /// Which model would suit. Priorities run from 0 to 1.
    #[derive(Default)]
    ModelPreferences {} optional {
        /// Models to try, in order.
        hints: Vec<ModelHint>,
        /// How much a low cost matters.
        cost_priority: Number,
        /// How much speed matters.
        speed_priority: Number,
        /// How much ability matters.
        intelligence_priority: Number,
    }

    /// A model to try.
    #[derive(Default)]
    ModelHint {} optional {
        /// Part of its name.
        name: String,
    }

    /// Whether a model must use tools.
    #[derive(Default)]
    ToolChoice {} optional {
        /// `auto`, `required` or `none`.
        mode: String,
    }

    /// The result of `sampling/createMessage`.
    CreateMessageResult {
        /// Who speaks.
        role: Role,
        /// One content block, or an array of them.
        content: Value,
        /// The model that answered.
        model: String,
    } optional {
        /// Why it stopped, such as `endTurn`, `maxTokens` or `toolUse`.
        stop_reason: String,
        /// Metadata.
        #[serde(rename = "_meta")]
        meta: Object,
    }

    /// The parameters of `roots/list`.
    #[derive(Default)]
    ListRootsParams {} optional {
        /// Metadata.
        #[serde(rename = "_meta")]
        meta: Object,
    }

    /// The result of `roots/list`.
    ListRootsResult {
        /// The places that the client works in.
        roots: Vec<Root>,
    } optional {
        /// Metadata.
        #[serde(rename = "_meta")]
        meta: Object,
    }

    /// A folder or file that the client works in.
    Root {
        /// A `file:` URI.
        uri: String,
    } optional {
        /// A name for people to read.
        name: String,
        /// Metadata.
        #[serde(rename = "_meta")]
        meta: Object,
    }
}

impl ElicitResult {
    /// A form that was accepted with these fields.
    ///
    /// # Errors
    /// If they do not serialize to a JSON object.
    pub fn accept(fields: impl serde::Serialize) -> serde_json::Result<Self> {
        Ok(Self::new(ElicitAction::ACCEPT).content(super::to_object(fields)?))
    }
}

impl CreateMessageResult {
    /// The text of all its blocks, one after another on separate lines.
    pub fn text(&self) -> String {
        match &self.content {
            Value::Array(blocks) => content::join_text(blocks),
            block => content::join_text([block]),
        }
    }
}
