//! Tools, prompts and templates whose schemas come from Rust types, for a loop of your own.

use std::{
    fmt,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    marker::PhantomData,
    sync::Arc,
};

use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{
    BuildError, Call, Entry, InvalidReply, Reply, SchemaKind, ServerConfig, ToolSchemaError,
    call::{Decoded, Typed},
    check_variables, listing,
    reply::Body,
};
use crate::{
    schema::Schema,
    wire::{self, CallToolResult, RpcError},
};

/// Stands for an entry that takes an `A`, and if it is a tool, gives an `R`. See [`Call::of`].
///
/// It goes by the entry's kind and name, so it holds in a config that is built anew.
pub struct Key<A, R = ()>(u64, PhantomData<fn(R) -> A>);

/// How an entry's arguments arrive.
#[derive(Clone, Copy, Debug, PartialEq, Hash)]
enum Form {
    Json,
    Texts,
    Variables,
}

#[derive(Debug)]
struct Types {
    number: u64,
    form: Form,
    input: Arc<Schema>,
    output: Option<Arc<Schema>>,
    decode: fn(&Schema, &str) -> Result<Decoded, String>,
}

impl ServerConfig {
    /// Adds a tool that takes an `A` and gives an `R`. Its arguments are checked before a call is
    /// handed over, and its results before they are sent. A string is sent as text, `()` as no
    /// content, and anything else as structured content with an output schema.
    ///
    /// # Errors
    /// If the name is malformed or taken, or a type's schema cannot be used.
    pub fn tool<A, R>(&mut self, name: &str, description: &str) -> Result<Key<A, R>, BuildError>
    where
        A: DeserializeOwned + JsonSchema + Send + Sync + 'static,
        R: Serialize + JsonSchema,
    {
        self.tool_from(wire::Tool::new(name, Value::Null).description(description))
    }

    /// [`tool`](Self::tool) for a definition with more to it, such as annotations or scopes. Its
    /// schemas are replaced.
    ///
    /// # Errors
    /// As [`tool`](Self::tool).
    pub fn tool_from<A, R>(
        &mut self,
        tool: impl Into<Entry<wire::Tool>>,
    ) -> Result<Key<A, R>, BuildError>
    where
        A: DeserializeOwned + JsonSchema + Send + Sync + 'static,
        R: Serialize + JsonSchema,
    {
        let is_plain = |schema: &Schema| {
            matches!(schema.published()["type"].as_str(), Some("string" | "null"))
        };
        let output = Schema::output::<R>().filter(|schema| !is_plain(schema));
        let mut entry = tool.into();
        let (key, types) = Self::types(Form::Json, &entry.definition.name, output);
        entry.settings.typed = Some(types.clone());
        self.add_tool_with_schemas(entry, &types.input, types.output.as_ref()).map(|()| key)
    }

    /// Adds a tool that publishes these schemas, once it is sure that they can be enforced. To
    /// enforce them is the caller's job.
    ///
    /// # Errors
    /// As [`tool`](Self::tool).
    pub fn add_tool_with_schemas(
        &mut self,
        mut tool: Entry<wire::Tool>,
        input: &Arc<Schema>,
        output: Option<&Arc<Schema>>,
    ) -> Result<(), BuildError> {
        tool.definition.input_schema = input.published().clone();
        tool.definition.output_schema = output.map(|schema| schema.published().clone());
        let name = tool.definition.name.clone();

        for (kind, schema) in [(SchemaKind::Input, Some(input)), (SchemaKind::Output, output)] {
            if let Some(Err(cause)) = schema.map(|schema| schema.prepare(self.accepts_unchecked)) {
                return Err(ToolSchemaError { tool: name, kind, cause }.into());
            }
        }
        let is_forwarded = tool.settings.is_forwarded;
        let mirrors = listing::compile(&tool)?;
        (tool.definition.input_schema, tool.definition.output_schema) = (Value::Null, None);
        tool.settings.schemas = Some((input.clone(), output.cloned()));
        let added = self.tools.insert(tool, mirrors)?;
        self.apps.note_tool(&added.definition, is_forwarded);
        Ok(())
    }

    /// Adds a prompt whose arguments are the fields of `A`. They arrive as text, which is read as a
    /// number, a boolean or a list where the field is one.
    ///
    /// # Errors
    /// If the name is empty or taken, or the type's schema cannot be used.
    pub fn prompt<A>(
        &mut self,
        prompt: impl Into<Entry<wire::Prompt>>,
    ) -> Result<Key<A>, BuildError>
    where
        A: DeserializeOwned + JsonSchema + Send + Sync + 'static,
    {
        let mut entry = prompt.into();
        let (key, types) = Self::types(Form::Texts, &entry.definition.name, None);
        self.check_input(&entry.definition.name, &types.input)?;
        entry.definition.arguments =
            Some(types.input.prompt_arguments()).filter(|all| !all.is_empty());
        entry.settings.typed = Some(types);
        self.add_prompt(entry).map(|()| key)
    }

    /// Adds a resource template whose variables are the fields of `A`. A value that could lead out
    /// of a folder is refused.
    ///
    /// # Errors
    /// If the template is malformed, taken or lacks a variable, or the type's schema cannot be used.
    pub fn template<A>(
        &mut self,
        template: impl Into<Entry<wire::ResourceTemplate>>,
    ) -> Result<Key<A>, BuildError>
    where
        A: DeserializeOwned + JsonSchema + Send + Sync + 'static,
    {
        let mut entry = template.into();
        let (key, types) = Self::types(Form::Variables, &entry.definition.uri_template, None);
        check_variables(&entry.definition.uri_template, &types.input, [].iter())?;
        self.check_input(&entry.definition.uri_template, &types.input)?;
        entry.settings.typed = Some(types);
        self.add_resource_template(entry).map(|()| key)
    }

    /// Checks that the input schema of the entry `name` can be enforced.
    ///
    /// # Errors
    /// Says why not.
    pub fn check_input(&self, name: &str, input: &Schema) -> Result<(), BuildError> {
        let unusable = |fault| BuildError::Invalid(format!("`{name}` is unusable: {fault}"));
        input.prepare(self.accepts_unchecked).map_err(unusable)
    }

    fn types<A, R>(form: Form, name: &str, output: Option<Arc<Schema>>) -> (Key<A, R>, Arc<Types>)
    where
        A: DeserializeOwned + JsonSchema + Send + Sync + 'static,
    {
        let number = BuildHasherDefault::<DefaultHasher>::default().hash_one((form, name));
        let decode =
            |schema: &Schema, json: &str| Ok(Box::new(schema.decode::<A>(json)?) as Decoded);
        (
            Key(number, PhantomData),
            Arc::new(Types { number, form, input: Schema::input::<A>(), output, decode }),
        )
    }
}

impl Typed for Types {
    fn number(&self) -> u64 {
        self.number
    }

    #[cfg(feature = "audit")]
    fn input(&self) -> &Value {
        self.input.checked()
    }

    fn decode(&self, arguments: &str) -> Result<Decoded, Reply> {
        let decoded = match self.form {
            Form::Json => (self.decode)(&self.input, arguments),
            Form::Texts => (self.decode)(&self.input, &self.input.read_texts(arguments)),
            Form::Variables => {
                (self.decode)(&self.input, &self.input.read_variables(arguments, false)?)
            }
        };
        decoded.map_err(|fault| {
            let message = format!("Invalid arguments: {fault}");
            // The model gets to read a tool's, and can try again (server/tools, "Error Handling").
            if self.form == Form::Json {
                Reply::tool_error(message)
            } else {
                RpcError::invalid_params(message).into()
            }
        })
    }

    fn check(&self, reply: Reply) -> Result<Reply, InvalidReply> {
        match &self.output {
            Some(schema) => reply.checked(schema),
            None => Ok(reply),
        }
    }
}

impl Reply {
    /// Holds a tool's result to its output schema. Only an error may lack the structured content
    /// that the schema promises (server/tools, "Output Schema").
    ///
    /// # Errors
    /// Says where it breaks the schema.
    pub fn checked(mut self, schema: &Schema) -> Result<Self, InvalidReply> {
        if let Body::Text(text) = &self.0 {
            self = Self::structured(text)?;
        }
        let checked = match &self.0 {
            Body::Structured(json) => schema.check(json),
            Body::Tool(result) => match &result.structured_content {
                Some(structured) => schema.check(&structured.to_string()),
                None if result.failed() => Ok(()),
                None => Err("it has no structured content".into()),
            },
            _ => Ok(()),
        };
        checked.map_err(|fault| {
            InvalidReply(format!("the result breaks the output schema: {fault}"))
        })?;
        Ok(self)
    }
}

impl Call {
    /// The arguments, checked already, if this is a call of the entry that `key` stands for.
    pub fn of<A: 'static, R>(&mut self, key: Key<A, R>) -> Option<A> {
        let extras = self.extras.as_mut()?;
        let typed = extras.typed.as_ref().filter(|typed| typed.number() == key.0)?;
        let decoded = extras.decoded.take().or_else(|| typed.decode(&self.arguments).ok())?;
        decoded.downcast().ok().map(|arguments| *arguments)
    }
}

impl<A, R: Serialize + JsonSchema> Key<A, R> {
    /// The reply of this key's tool.
    pub fn reply(self, result: R) -> Reply {
        match Reply::structured(result) {
            Ok(Reply(Body::Structured(json))) if json.starts_with('"') => {
                Reply::text(serde_json::from_str::<String>(&json).unwrap_or(json))
            }
            Ok(_) if R::schema_id() == <()>::schema_id() => {
                Reply::try_from(CallToolResult::new([])).into()
            }
            structured => structured.into(),
        }
    }
}

impl<A, R> Clone for Key<A, R> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A, R> Copy for Key<A, R> {}

impl<A, R> fmt::Debug for Key<A, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Key").field(&self.0).finish()
    }
}
