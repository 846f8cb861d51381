//! What a conversation can ask of a server, and who can ask it.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
};

use serde_json::{Value, json};

use super::{
    Settings,
    shape::{ROOT, Shape, Shapes},
};
use crate::{
    machine::{Identity, Inventory, List, Offered},
    runtime::lock,
    schema::Schema,
    server::probe::HandlerFacts,
    version::Revision,
    wire::{self, method},
};

pub(super) struct Menu {
    pub(super) revisions: Vec<Revision>,
    /// `None` is a caller that nobody has verified.
    pub(super) callers: Vec<Option<Identity>>,
    pub(super) offers: Vec<Offer>,
    /// What no conversation can reach, each with the reason.
    pub(super) out_of_reach: Vec<String>,
    /// The names of that, and of what is skipped.
    pub(super) left_out: Vec<String>,
    /// The output schemas that the server does not check itself, by tool.
    pub(super) unchecked_outputs: Vec<(String, Arc<Schema>)>,
    /// Whether each entry that was listed only later has been reached, by its description.
    pub(super) added: Mutex<BTreeMap<String, bool>>,
    /// The prefixes of a gateway's upstreams that were not connected at the start.
    pub(super) unconnected_upstreams: Vec<String>,
    /// A name in the settings that the server does not have, and cannot come to have.
    pub(super) unknown_name: Option<String>,
    pub(super) is_traced: bool,
}

pub(super) struct Offer {
    pub(super) ask: Ask,
    /// The tool's or prompt's name, the URI or its template, or the method.
    pub(super) name: String,
    pub(super) arguments: Shapes,
    /// The callers who may use it.
    pub(super) callers: Vec<usize>,
    pub(super) is_reached: AtomicBool,
}

#[derive(Clone, PartialEq)]
pub(super) enum Ask {
    Tool,
    Prompt,
    Resource,
    Template,
    /// Of this argument, in a prompt or else a template.
    Completion {
        argument: String,
        of_prompt: bool,
    },
    /// A list that a source adds to.
    SourceList,
    SourcePrompt,
    SourceResource,
    /// A list that may change. It needs no handler.
    ChangingList,
    Subscription,
    Method,
    Notification,
}

/// What a server says of itself, beyond its inventory.
pub(super) struct Survey<'a> {
    pub(super) inventory: Inventory,
    pub(super) facts_of_method: &'a dyn Fn(&str) -> Option<HandlerFacts>,
    /// Callers whom it tells apart must have an identity.
    pub(super) has_auth: bool,
    pub(super) local_identity: Option<&'a Identity>,
    pub(super) runs_local_handlers: bool,
}

impl Offer {
    pub(super) fn describe(&self) -> String {
        self.ask.describe(&self.name)
    }

    /// Whether it can be asked for with nothing in hand, as a list or a new handle usually can.
    pub(super) fn needs_nothing(&self) -> bool {
        let has_no_required_field = match &self.arguments.nodes[ROOT].shape {
            Shape::Object(object) => object.fields.iter().all(|field| !field.is_required),
            _ => false,
        };
        matches!(self.ask, Ask::SourceList | Ask::ChangingList | Ask::Resource)
            || (self.ask == Ask::Tool && has_no_required_field)
    }
    pub(super) fn new(ask: Ask, name: &str, arguments: &Value, callers: Vec<usize>) -> Self {
        let needs_handler = !matches!(ask, Ask::ChangingList | Ask::Subscription);
        Self {
            ask,
            name: name.into(),
            arguments: Shapes::of(arguments),
            callers,
            is_reached: AtomicBool::new(!needs_handler),
        }
    }
}

impl Ask {
    fn describe(&self, name: &str) -> String {
        match self {
            Self::Tool => format!("the tool `{name}`"),
            Self::Prompt => format!("the prompt `{name}`"),
            Self::Resource => format!("the resource `{name}`"),
            Self::Template => format!("the template `{name}`"),
            Self::Completion { argument, .. } => {
                format!("the completer of `{argument}` in `{name}`")
            }
            Self::SourceList | Self::SourcePrompt | Self::SourceResource => {
                format!("the source behind `{name}`")
            }
            Self::Notification => format!("the notification `{name}`"),
            Self::Method | Self::ChangingList | Self::Subscription => {
                format!("the method `{name}`")
            }
        }
    }
}

impl Menu {
    pub(super) fn new(survey: &Survey<'_>, settings: &Settings) -> Self {
        let menu = Self {
            revisions: survey.inventory.revisions.clone(),
            callers: callers(survey, &settings.callers),
            offers: Vec::new(),
            out_of_reach: Vec::new(),
            left_out: settings.skipped.clone(),
            unchecked_outputs: Vec::new(),
            added: Mutex::default(),
            unconnected_upstreams: Vec::new(),
            unknown_name: None,
            is_traced: settings.is_traced,
        };
        let mut writer = Writer { menu, survey, settings, names: Vec::new() };
        writer.add_entries();
        writer.add_methods();
        let Inventory { changing, sources, .. } = &survey.inventory;
        let could_come = |name: &str| {
            !changing.is_empty()
                || sources.contains(&List::Prompts)
                || (!sources.is_empty() && name.contains(':'))
        };
        let mut named = settings
            .skipped
            .iter()
            .chain(&settings.may_wait)
            .chain(settings.parameters.iter().map(|it| &it.0));
        let unknown_name =
            named.find(|name| !writer.names.contains(name) && !could_come(name)).cloned();
        Self { unknown_name, ..writer.menu }
    }

    /// What is out of reach, and what no conversation so far has got a handler to run for.
    pub(super) fn unreached(&self) -> Vec<String> {
        let missed = self.offers.iter().filter(|offer| !offer.is_reached.load(Ordering::Relaxed));
        let why = "no request got past its checks; run more inputs, or give its schema `examples`";
        let mut missed = Vec::from_iter(missed.map(Offer::describe));
        let added = lock(&self.added);
        missed.extend(added.iter().filter(|(_, is_reached)| !**is_reached).map(|it| it.0.clone()));
        let mut unreached = self.out_of_reach.clone();
        unreached.extend(missed.into_iter().map(|it| format!("{it}: {why}")));
        // One that has connected meanwhile has added its tools.
        if added.is_empty() {
            let describe = |prefix| format!("the upstream `{prefix}`: its client is not connected");
            unreached.extend(self.unconnected_upstreams.iter().map(describe));
        }
        unreached
    }
}

/// The `given` callers, or else some that are made up from the scopes that the server names.
fn callers(survey: &Survey<'_>, given: &[Identity]) -> Vec<Option<Identity>> {
    let Inventory { tools, prompts, resources, templates, .. } = &survey.inventory;
    let mut scopes = Vec::from_iter(tools.iter().flat_map(Offered::scopes).cloned());
    scopes.extend(prompts.iter().flat_map(Offered::scopes).cloned());
    scopes.extend(resources.iter().flat_map(Offered::scopes).cloned());
    scopes.extend(templates.iter().flat_map(Offered::scopes).cloned());
    scopes.sort();
    scopes.dedup();

    let mut callers = Vec::from_iter(survey.local_identity.into_iter().chain(given).cloned());
    if given.is_empty() && (survey.has_auth || !scopes.is_empty()) {
        let claims = survey.local_identity.map(|it| it.claims().clone()).unwrap_or_default();
        let made_up = |name: &str, scopes: &[String]| {
            Identity::new(name).with_scopes(scopes).with_claims(claims.clone())
        };
        let mut widest = scopes.clone();
        widest.extend(
            ["admin", "read", "write"]
                .map(String::from)
                .into_iter()
                .filter(|it| !scopes.contains(it)),
        );
        callers.extend([
            made_up("alice", &scopes),
            made_up("bob", &scopes),
            made_up("guest", &[]),
            made_up("admin", &widest),
        ]);
        callers.extend(scopes.chunks(1).take(4).map(|one| made_up("alice", one)));
    }
    let anonymous = (!survey.has_auth).then_some(None);
    anonymous.into_iter().chain(callers.into_iter().map(Some)).collect()
}

pub(super) fn prompt_schema(prompt: &wire::Prompt) -> Value {
    let arguments = || prompt.arguments.iter().flatten();
    let field = |it: &wire::PromptArgument| {
        (it.name.clone(), json!({"type": "string", "description": it.description}))
    };
    let required = arguments().filter(|it| it.required == Some(true)).map(|it| it.name.as_str());
    json!({"properties": Value::from_iter(arguments().map(field)), "required": Value::from_iter(required)})
}

pub(super) fn template_schema(template: &str) -> Value {
    let names = super::template::variables(template).map(|name| (name, json!({"type": "string"})));
    json!({"properties": Value::from_iter(names)})
}

struct Writer<'a> {
    menu: Menu,
    survey: &'a Survey<'a>,
    settings: &'a Settings,
    names: Vec<String>,
}

impl Writer<'_> {
    fn add(
        &mut self,
        ask: Ask,
        name: &str,
        arguments: &Value,
        callers: Vec<usize>,
        is_local: bool,
    ) {
        self.names.push(name.into());
        if self.settings.skipped.iter().any(|it| it == name) {
            return;
        }
        let obstacle = if is_local && !self.survey.runs_local_handlers {
            "its handler is local; use `Fuzzer::with_local_host`"
        } else if callers.is_empty() {
            "none of the callers may use it; add one with `Fuzzer::caller`"
        } else {
            return self.menu.offers.push(Offer::new(ask, name, arguments, callers));
        };
        self.menu.left_out.push(name.into());
        self.menu.out_of_reach.push(format!("{}: {obstacle}", ask.describe(name)));
    }

    fn add_entry<T>(
        &mut self,
        ask: Ask,
        name: &str,
        entry: &Offered<T>,
        published: impl FnOnce() -> Value,
    ) {
        let callers = &self.menu.callers;
        let callers =
            Vec::from_iter((0..callers.len()).filter(|it| entry.is_open_to(callers[*it].as_ref())));
        let facts = HandlerFacts::of(entry);
        let input = facts
            .as_ref()
            .map(|it| it.input.clone())
            .or_else(|| entry.typed_input())
            .unwrap_or_else(published);
        let of_prompt = ask == Ask::Prompt;
        let completers = match &facts {
            Some(facts) => facts.completers.clone(),
            // A loop of one's own is asked to complete every argument.
            None if self.survey.inventory.completes && (of_prompt || ask == Ask::Template) => {
                let names = input["properties"].as_object().into_iter().flat_map(|it| it.keys());
                names.map(|name| (name.clone(), false)).collect()
            }
            None => Vec::new(),
        };
        for (argument, is_local) in completers {
            self.add(
                Ask::Completion { argument, of_prompt },
                name,
                &input,
                callers.clone(),
                is_local,
            );
        }
        self.add(ask, name, &input, callers, facts.is_some_and(|it| it.is_local));
    }

    fn add_entries(&mut self) {
        let inventory = &self.survey.inventory;
        for entry in &inventory.tools {
            let tool = &entry.definition;
            self.add_entry(Ask::Tool, &tool.name, entry, || tool.input_schema.clone());
            let is_checked = entry.typed_input().is_some() || HandlerFacts::of(entry).is_some();
            if let Some(output) = tool.output_schema.clone().filter(|_| !is_checked) {
                self.menu
                    .unchecked_outputs
                    .push((tool.name.clone(), Schema::written_output(output)));
            }
        }
        for entry in &inventory.prompts {
            self.add_entry(Ask::Prompt, &entry.definition.name, entry, || {
                prompt_schema(&entry.definition)
            });
        }
        for entry in &inventory.resources {
            self.add_entry(Ask::Resource, &entry.definition.uri, entry, || json!({"const": {}}));
        }
        for entry in &inventory.templates {
            let template = &entry.definition.uri_template;
            self.add_entry(Ask::Template, template, entry, || template_schema(template));
        }
    }

    fn add_method(&mut self, ask: Ask, name: &str, arguments: Option<Value>) {
        let facts = (self.survey.facts_of_method)(name);
        let is_local = facts.as_ref().is_some_and(|it| it.is_local);
        let described =
            self.settings.parameters.iter().find(|it| it.0 == name).map(|it| it.1.clone());
        let arguments = arguments
            .or(described)
            .or(facts.map(|it| it.input))
            .unwrap_or(json!({"type": "object"}));
        self.add(ask, name, &arguments, (0..self.menu.callers.len()).collect(), is_local);
    }

    fn add_methods(&mut self) {
        let inventory = &self.survey.inventory;
        let text = json!({"type": "string"});
        let with_field = |name: &str| Some(json!({"properties": {name: text}, "required": [name]}));
        for list in [List::Tools, List::Prompts, List::Resources] {
            let name = match list {
                List::Tools => method::TOOLS_LIST,
                List::Prompts => method::PROMPTS_LIST,
                _ => method::RESOURCES_LIST,
            };
            if inventory.sources.contains(&list) {
                self.add_method(Ask::SourceList, name, with_field("cursor"));
            } else if inventory.changing.contains(&list) {
                self.add_method(Ask::ChangingList, name, with_field("cursor"));
            }
        }
        if inventory.changing.contains(&List::Resources) {
            self.add_method(
                Ask::ChangingList,
                method::RESOURCES_TEMPLATES_LIST,
                with_field("cursor"),
            );
        }
        if inventory.sources.contains(&List::Prompts) {
            let fields = json!({"name": text, "arguments": {"type": "object", "additionalProperties": text}});
            let query = json!({"properties": fields, "required": ["name"]});
            self.add_method(Ask::SourcePrompt, method::PROMPTS_GET, Some(query));
        }
        if inventory.sources.contains(&List::Resources) {
            self.add_method(Ask::SourceResource, method::RESOURCES_READ, with_field("uri"));
        }
        if inventory.has_subscriptions {
            self.add_method(Ask::Subscription, method::SUBSCRIPTIONS_LISTEN, with_field("uri"));
        }
        for name in &inventory.methods {
            self.add_method(Ask::Method, name, None);
        }
        for name in &inventory.notifications {
            self.add_method(Ask::Notification, name, None);
        }
    }
}
