//! What the server offers, which is what `fixture-server` does under the same names. The conformance
//! suite dictates those that start with `test`. Nothing here knows the transport or the era.

mod forms;
#[path = "../../../src/bin/fixture-server/media.rs"]
mod media;
mod prompts;
mod questions;
mod resources;
mod tools;

use std::sync::Arc;

use mcp_engine_core::{
    machine::{AskError, BuildError, Call, Change, List, Reply, ServerConfig},
    wire::{Implementation, Prompt, Tool},
};
use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::json;

use crate::system::random;

/// The tool and the prompt that come and go.
const TRANSIENT: &str = "transient";

pub struct Offers {
    config: Arc<ServerConfig>,
    handlers: Vec<Handler>,
    /// Those that the machines have yet to hear of.
    changes: Vec<Change>,
}

/// Gives `None` for a call that is not its own.
type Handler = Box<dyn Fn(&mut Call) -> Option<Outcome>>;

/// What the loop is to do for a call.
pub enum Outcome {
    Reply(Reply),
    /// Take these with a pause after each, and then answer.
    Steps(&'static [Step]),
    /// Answer with [`Offers::toggle`].
    Toggle(List),
}

pub enum Step {
    Log(&'static str),
    Percent(u8),
    Release,
}

#[derive(Deserialize, JsonSchema)]
struct Nothing {}

impl<T: Into<Reply>> From<T> for Outcome {
    fn from(reply: T) -> Self {
        Self::Reply(reply.into())
    }
}

impl Offers {
    pub fn new() -> Result<Self, BuildError> {
        let mut config =
            ServerConfig::new(Implementation::new("loop-server", env!("CARGO_PKG_VERSION")));
        config.offer_questions(random());
        config.offer_logging();
        for list in [List::Tools, List::Prompts, List::Resources] {
            config.offer_changes(list);
        }
        let mut offers = Self { config: config.into(), handlers: Vec::new(), changes: Vec::new() };
        tools::add_to(&mut offers)?;
        questions::add_to(&mut offers)?;
        forms::add_to(&mut offers)?;
        prompts::add_to(&mut offers)?;
        resources::add_to(&mut offers)?;
        Ok(offers)
    }

    pub fn config(&self) -> Arc<ServerConfig> {
        self.config.clone()
    }

    pub fn run(&self, call: &mut Call) -> Outcome {
        let outcome = self.handlers.iter().find_map(|handler| handler(call));
        outcome.unwrap_or_else(|| Reply::unexpected().into())
    }

    /// Removes the transient tool or prompt, or adds it if it is not there.
    pub fn toggle(&mut self, list: List) -> Reply {
        self.changes.push(Change::List(list));
        let config = self.edit();
        let is_tool = list == List::Tools;
        let was_there =
            if is_tool { config.remove_tool(TRANSIENT) } else { config.remove_prompt(TRANSIENT) };
        if was_there {
            return Reply::text("removed");
        }
        let added = if is_tool {
            let tool = Tool::new(TRANSIENT, json!({"type": "object"}));
            config.add_tool(tool.description("Comes and goes"))
        } else {
            config.add_prompt(Prompt::new(TRANSIENT).description("Comes and goes"))
        };
        added.expect("the name is free");
        Reply::text("added")
    }

    /// Each machine must be given the new [`config`](Self::config), and publish these.
    pub fn take_changes(&mut self) -> Vec<Change> {
        std::mem::take(&mut self.changes)
    }

    fn edit(&mut self) -> &mut ServerConfig {
        Arc::make_mut(&mut self.config)
    }

    fn handle<O: Into<Outcome>>(&mut self, handler: impl Fn(&mut Call) -> Option<O> + 'static) {
        self.handlers.push(Box::new(move |call| handler(call).map(Into::into)));
    }

    /// Answers the calls of an entry that has no types, and so no key.
    fn handle_named(&mut self, method: &'static str, name: &'static str, reply: fn() -> Reply) {
        self.handle(move |call| is_for(call, method, name).then(reply));
    }

    /// Adds a tool with no output schema.
    fn tool<A: Arguments, O: Into<Outcome>>(
        &mut self,
        name: &str,
        description: &str,
        run: impl Fn(A) -> O + 'static,
    ) -> Result<(), BuildError> {
        let key = self.edit().tool::<A, ()>(name, description)?;
        self.handle(move |call| call.of(key).map(&run));
        Ok(())
    }

    /// Adds a tool that asks questions, and answers with text.
    fn asking_tool<A: Arguments>(
        &mut self,
        name: &str,
        description: &str,
        run: fn(A, &mut Call) -> Result<String, AskError>,
    ) -> Result<(), BuildError> {
        let key = self.edit().tool::<A, String>(name, description)?;
        self.handle(move |call| Some(run(call.of(key)?, call).map(|text| key.reply(text))));
        Ok(())
    }
}

fn is_for(call: &Call, method: &str, name: &str) -> bool {
    call.request().method() == method && call.request().name() == Some(name)
}

trait Arguments: DeserializeOwned + JsonSchema + Send + Sync + 'static {}

impl<A: DeserializeOwned + JsonSchema + Send + Sync + 'static> Arguments for A {}
