//! Whether a client can be asked a question, and in which form (client/elicitation, sampling and
//! roots).

use serde_json::{Value, json};

use super::rules::{Feature, Shape};
use crate::{
    version::Revision,
    wire::{
        ClientCapabilities, ElicitationCapability, InputRequest, Object, RootsCapability, RpcError,
        SamplingCapability, content, excerpt, method,
    },
};

impl Revision {
    /// `question` in this revision's form, if a client with these capabilities may be sent it.
    pub(crate) fn pose(
        self,
        question: InputRequest,
        declared: &ClientCapabilities,
    ) -> Result<InputRequest, RpcError> {
        let mut params = Value::from(question.params.unwrap_or_default());
        if let Some(missing) = self.missing_capability(&question.method, &params, declared)? {
            let mut error = RpcError::missing_client_capability(missing);
            if !self.has_method(&question.method) {
                error.message += &format!(", which revision {self} does not have");
            }
            return Err(error);
        }
        match question.method.as_str() {
            method::ELICITATION_CREATE => self.convert_elicitation(&mut params)?,
            method::SAMPLING_CREATE_MESSAGE => self.convert_sampling(&mut params),
            _ => {}
        }
        let params = params.as_object_mut().map(std::mem::take);
        Ok(InputRequest { params, ..question })
    }

    pub(super) fn missing_capability(
        self,
        method: &str,
        params: &Value,
        declared: &ClientCapabilities,
    ) -> Result<Option<ClientCapabilities>, RpcError> {
        let needed = ClientCapabilities::new();
        let elicitation = declared.elicitation.as_ref().filter(|_| self.has_method(method));
        let (needed, present) = match method {
            method::ROOTS_LIST => (needed.roots(RootsCapability::new()), declared.roots.is_some()),
            method::ELICITATION_CREATE if params["mode"] == "url" => (
                needed.elicitation(ElicitationCapability::new().url(Object::new())),
                elicitation.is_some_and(|it| it.url.is_some()) && self.has(Feature::RichQuestions),
            ),
            method::ELICITATION_CREATE => (
                needed.elicitation(ElicitationCapability::new().form(Object::new())),
                elicitation.is_some_and(|it| it.form.is_some() || it.url.is_none()),
            ),
            method::SAMPLING_CREATE_MESSAGE
                if params.get("tools").or(params.get("toolChoice")).is_some() =>
            {
                let tools = declared.sampling.as_ref().is_some_and(|it| it.tools.is_some());
                let needed = needed.sampling(SamplingCapability::new().tools(Object::new()));
                (needed, tools && self.has(Feature::RichQuestions))
            }
            method::SAMPLING_CREATE_MESSAGE => {
                (needed.sampling(SamplingCapability::new()), declared.sampling.is_some())
            }
            other => {
                return Err(RpcError::internal(format!("`{}` is no question", excerpt(other))));
            }
        };
        Ok((!present).then_some(needed))
    }

    fn convert_elicitation(self, params: &mut Value) -> Result<(), RpcError> {
        self.convert(Shape::Elicitation, params);
        if !self.has(Feature::ElicitationIds) {
            params.as_object_mut().map(|it| it.remove("elicitationId"));
        }
        let fields = params.pointer_mut("/requestedSchema/properties");
        let fields = fields.and_then(Value::as_object_mut);
        for (name, field) in
            fields.filter(|_| !self.has(Feature::RichQuestions)).into_iter().flatten()
        {
            if field["type"] == "array" {
                let message = format!("MCP {self} cannot ask for `{name}`, a multiple choice");
                return Err(RpcError::internal(message));
            }
            let is_boolean = field["type"] == "boolean";
            let Some(field) = field.as_object_mut() else { continue };
            field.retain(|keyword, _| keyword != "default" || is_boolean);
            if let Some(Value::Array(choices)) = field.remove("oneOf") {
                let column = |key: &str| choices.iter().map(|it| it[key].clone()).collect();
                field.extend([
                    ("enum".into(), column("const")),
                    ("enumNames".into(), column("title")),
                ]);
            }
        }
        Ok(())
    }

    /// Where a model's answer holds only one block, several blocks become their text.
    pub(super) fn convert_sample(self, answer: &mut Value) {
        self.convert(Shape::Message, answer);
        if let Some(blocks) = answer["content"].as_array()
            && !self.has(Feature::RichQuestions)
        {
            answer["content"] = match &blocks[..] {
                [block] => block.clone(),
                blocks => content::text(content::join_text(blocks)),
            };
        }
    }

    /// Where a message holds only one block, several blocks become several messages.
    fn convert_sampling(self, params: &mut Value) {
        if let Some(Value::Array(messages)) = params.get_mut("messages")
            && !self.has(Feature::RichQuestions)
        {
            let split = |message: Value| match message["content"].as_array() {
                Some(blocks) => blocks
                    .iter()
                    .map(|it| json!({"role": message["role"], "content": it}))
                    .collect(),
                None => vec![message],
            };
            *messages = messages.drain(..).flat_map(split).collect();
        }
        self.convert(Shape::Sampling, params);
    }
}
