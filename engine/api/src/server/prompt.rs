//! A prompt: messages that a user picks, and fills in.

use std::sync::Arc;

use serde_json::Value;

use super::{
    BuildError, Handler,
    handler::{Outcome, Output},
    parts::{Parts, common_setters},
    registry::Registry,
};
use crate::wire::{self, Completion, GetPromptResult, Role, content};

/// Messages that a user can pick from a menu. Like a [`Tool`](super::Tool), it is a function,
/// immutable and cheap to clone.
///
/// Its arguments are the fields of the [`Handler`]'s input. They arrive as text, which is read as a
/// number, a boolean or a comma-separated list where the field is one. It returns one of these, or
/// a `Result` of one and [`HandlerError`](super::HandlerError):
///
/// | Returns | The client gets |
/// |---|---|
/// | `String`, `&'static str` | one message from the user |
/// | `Vec<Value>` | these [`content::message`]s |
/// | [`GetPromptResult`] | just that |
///
/// ```
/// use mcp_engine::{Prompt, Server, server::CompletionQuery};
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Translate {
///     /// The language to write in.
///     language: String,
/// }
///
/// let translate = Prompt::new(|t: Translate| format!("From now on, answer in {}.", t.language))
///     .complete("language", |typed: CompletionQuery| {
///         let known = ["Danish", "Dutch", "French"].map(String::from);
///         Vec::from_iter(known.into_iter().filter(|it| it.starts_with(&typed.value)))
///     });
/// Server::builder("tutor", "1.0.0").prompt("translate", translate).build()?;
/// # Ok::<(), mcp_engine::BoxError>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Prompt(pub(super) Arc<Parts<wire::Prompt>>);

impl Prompt {
    /// A prompt that `handler` fills in.
    pub fn new<M>(handler: impl Handler<Self, M>) -> Self {
        Self(Parts::new(wire::Prompt::new(""), handler.erase()))
    }

    common_setters!(wire::Prompt);

    /// Suggests values for `argument`. The handler takes a [`CompletionQuery`](super::CompletionQuery).
    pub fn complete<M>(
        self,
        argument: impl Into<String>,
        handler: impl Handler<Completion, M>,
    ) -> Self {
        let completer = (argument.into(), Arc::new(handler.erase()));
        self.edit(|it| it.handler.settings.completers.add(completer))
    }

    pub(super) fn add_to(&self, registry: &mut Registry, name: &str) -> Result<(), BuildError> {
        let Parts { mut entry, mut handler } = Parts::clone(&self.0);
        handler.settings.read_texts = Some(|it, texts| Ok(it.input.read_texts(texts)));
        let arguments = handler.input.prompt_arguments();
        let is_unknown = |name: &&String| !arguments.iter().any(|known| known.name == **name);
        if let Some(unknown) = handler.settings.completers.names().find(is_unknown) {
            let fault =
                format!("the prompt {name:?} completes `{unknown}`, which is not its argument");
            return Err(BuildError::Invalid(fault));
        }
        registry.check_access(name, &entry)?;
        entry.definition.name = name.to_owned();
        entry.definition.arguments = Some(arguments).filter(|all| !all.is_empty());
        registry.prepare(name, &handler)?;
        let entry = entry.attach(registry.adopt(name, handler)?);
        registry.config().add_prompt(entry)
    }
}

impl Output<Prompt> for GetPromptResult {
    fn into_reply(self) -> Outcome {
        Ok(self.try_into()?)
    }
}

impl Output<Prompt> for Vec<Value> {
    fn into_reply(self) -> Outcome {
        GetPromptResult::new(self).into_reply()
    }
}

impl Output<Prompt> for String {
    fn into_reply(self) -> Outcome {
        GetPromptResult::new([content::message(Role::USER, content::text(self))]).into_reply()
    }
}

impl Output<Prompt> for &'static str {
    fn into_reply(self) -> Outcome {
        Output::<Prompt>::into_reply(self.to_owned())
    }
}
