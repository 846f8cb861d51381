//! The client of a conversation. It takes each of its decisions from a fuzzer's bytes.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, atomic::Ordering},
    time::Duration,
};

use serde_json::{Value, json};

use super::{
    choices::{Choices, extended},
    conversation::{Action, Who},
    memory::Memory,
    menu::{Ask, Offer, prompt_schema, template_schema},
    player::{Player, WAITS, who},
    requests::{answer, object, request},
    trails::Trails,
};
use crate::{
    runtime::lock,
    testing::Violation,
    version::{Era, Revision, TASKS_EXTENSION},
    wire::{self, meta, method},
};

const MAX_REQUESTS: usize = 80;

/// How many of the offers that need no argument are called at the start, to learn values for the others.
const MAX_TOUR: usize = 6;

/// How many messages may follow from one request, since a server may ask without end.
const MAX_FOLLOW_UPS: usize = 24;

pub(super) struct Author<'a, 'p> {
    player: &'a mut Player<'p>,
    choices: Choices<'a>,
    memory: Memory,
    revision: Revision,
    capabilities: Value,
    callers: Vec<Who>,
    /// The callers that have opened a session.
    introduced: Vec<Who>,
    /// Entries that the server has listed, and that it did not have at its start.
    learned: Vec<Arc<Offer>>,
    open: BTreeMap<u64, Open>,
    last_id: u64,
    follow_ups_left: usize,
    /// What the request that is being made, and those that follow from it, are for.
    asking_for: String,
    successes: usize,
    trails: &'a Mutex<Trails>,
}

/// A request that awaits its response.
struct Open {
    caller: Who,
    method: String,
    params: Value,
    /// The name of its offer.
    name: String,
}

impl<'p> Author<'_, 'p> {
    pub(super) fn play(
        player: &mut Player<'p>,
        input: &[u8],
        trails: &Mutex<Trails>,
    ) -> Result<(), Violation> {
        let bytes = extended(input);
        let mut choices = Choices::new(&bytes);
        let revisions = &player.menu.revisions;
        let revision = if choices.once_in(2) { choices.pick(revisions) } else { revisions.first() };
        let revision = revision.copied().unwrap_or(Revision::LATEST);
        let mut capabilities = match choices.below(8) {
            7 => json!({}),
            _ => {
                json!({"elicitation": {"form": {}, "url": {}}, "roots": {}, "sampling": {"tools": {}}})
            }
        };
        if revision.era() == Era::Modern && !choices.once_in(4) {
            capabilities["extensions"] = json!({TASKS_EXTENSION: {}});
        }
        let callers = player.menu.callers.iter().map(|it| who(it.as_ref())).collect();
        let mut author = Author {
            player,
            choices,
            memory: Memory::default(),
            revision,
            capabilities,
            callers,
            introduced: Vec::new(),
            learned: Vec::new(),
            open: BTreeMap::new(),
            last_id: 0,
            follow_ups_left: 0,
            asking_for: String::new(),
            successes: 0,
            trails,
        };
        author.converse()
    }

    fn converse(&mut self) -> Result<(), Violation> {
        let offers = &self.player.menu.offers;
        if offers.is_empty() {
            return Ok(());
        }
        let widest = (0..self.callers.len())
            .rev()
            .max_by_key(|caller| offers.iter().filter(|it| it.callers.contains(caller)).count());
        let mut caller = widest.unwrap_or(0);
        let mut index = self.choices.below(offers.len());
        if self.choices.once_in(2) {
            let all =
                offers.iter().cycle().skip(self.choices.below(offers.len())).take(offers.len());
            for offer in
                all.filter(|it| it.needs_nothing()).take(MAX_TOUR.min(self.choices.room / 2000))
            {
                let no_choices = &mut Choices::new(&[]);
                let request = request(offer, self.is_modern(), no_choices, &mut self.memory);
                self.ask(&self.callers[caller].clone(), offer, request)?;
            }
        }
        for _ in 0..MAX_REQUESTS {
            let learned = match self.learned.is_empty() || !self.choices.once_in(2) {
                true => None,
                false => self.choices.pick(&self.learned).cloned(),
            };
            let offer = learned.as_deref().unwrap_or(&offers[index]);
            if self.callers.len() > 1 {
                let may_use =
                    offer.callers.contains(&caller) || caller >= self.player.menu.callers.len();
                caller = match self.choices.below(16) {
                    15 => self.choices.below(self.callers.len()),
                    14 => widest.unwrap_or(0),
                    0..=12 if may_use => caller,
                    _ => self.choices.pick(&offer.callers).copied().unwrap_or(caller),
                };
            }
            let (request, successes) = (
                request(offer, self.is_modern(), &mut self.choices, &mut self.memory),
                self.successes,
            );
            self.ask(&self.callers[caller].clone(), offer, request)?;

            // Tools that are added one after another usually belong together, and are used in that order.
            let steps = match self.successes > successes {
                true => [1, 1, 1, 2, 0, 0, -1, -2],
                false => [0, 0, -1, -1, -2, -3, 1, 2],
            };
            index = match self.choices.once_in(6) {
                true => self.choices.below(offers.len()),
                false => {
                    (index + 3 * offers.len()).saturating_add_signed(self.choices.among(steps))
                        % offers.len()
                }
            };
            if self.choices.is_empty() {
                break;
            }
        }
        // A call that was left running may still have a question.
        self.follow_ups_left = MAX_FOLLOW_UPS;
        self.wait_until(|this| {
            this.open.values().all(|open| open.method == method::SUBSCRIPTIONS_LISTEN)
        })
    }

    /// Makes one request, and notes whether that has reached the offer's handler.
    fn ask(
        &mut self,
        caller: &Who,
        offer: &Offer,
        request: (&str, Value),
    ) -> Result<(), Violation> {
        // A source or a template might serve the URI of a resource that is left out.
        if self.player.menu.left_out.iter().any(|name| request.1["uri"] == **name) {
            return Ok(());
        }
        self.introduce(caller)?;
        let (entered, successes) = (self.player.subject.entered(), self.successes);
        let was_idle = !self.player.subject.is_busy();
        self.asking_for.clone_from(&offer.name);
        self.see_through(caller, offer, request)?;
        let is_reached =
            was_idle && (self.player.subject.entered() > entered || self.successes > successes);
        if is_reached {
            offer.is_reached.store(true, Ordering::Relaxed);
        }
        if offer.callers.is_empty() && offer.ask == Ask::Tool {
            *lock(&self.player.menu.added).entry(offer.describe()).or_default() |= is_reached;
        }
        Ok(())
    }

    fn see_through(
        &mut self,
        caller: &Who,
        offer: &Offer,
        (method, params): (&str, Value),
    ) -> Result<(), Violation> {
        self.follow_ups_left = MAX_FOLLOW_UPS;
        let first_id = self.last_id + 1;
        // As when a user clicks twice. The two overlap if the first has to wait.
        if offer.ask == Ask::Tool && self.choices.once_in(8) {
            self.request(caller, method, params.clone())?;
        }
        match offer.ask {
            Ask::Notification => self.notify(caller, method, params)?,
            _ => self.request(caller, method, params)?,
        }
        let is_over = |this: &Self| this.open.range(first_id..).next().is_none();
        if !self.player.subject.is_busy() {
            self.react()?;
        }
        if is_over(self) || offer.ask == Ask::Subscription {
            return Ok(());
        }
        match self.choices.below(8) {
            // It runs beside the next request.
            5 => self.react(),
            6 => self.cancel_from(first_id),
            7 => {
                self.react()?;
                let millis = 1 + 8 * u64::from(self.choices.byte());
                self.wait(millis)?;
                self.cancel_from(first_id)
            }
            _ => self.wait_until(is_over),
        }
    }

    fn is_modern(&self) -> bool {
        self.revision.era() == Era::Modern
    }

    fn introduce(&mut self, caller: &Who) -> Result<(), Violation> {
        if self.is_modern() || self.introduced.contains(caller) {
            return Ok(());
        }
        self.introduced.push(caller.clone());
        let info = json!({"name": "fuzzer", "version": "0"});
        let params = json!({"protocolVersion": self.revision.as_str(), "capabilities": self.capabilities, "clientInfo": info});
        self.request(caller, method::INITIALIZE, params)?;
        self.notify(caller, method::NOTIFICATIONS_INITIALIZED, json!({}))?;
        if self.choices.once_in(4) {
            self.request(caller, method::LOGGING_SET_LEVEL, json!({"level": "debug"}))?;
        }
        self.react()
    }

    fn request(&mut self, caller: &Who, method: &str, mut params: Value) -> Result<(), Violation> {
        self.last_id += 1;
        let open = Open {
            caller: caller.clone(),
            method: method.into(),
            params: params.clone(),
            name: self.asking_for.clone(),
        };
        self.open.insert(self.last_id, open);
        let wants_news = self.choices.once_in(2);
        if self.is_modern() {
            params["_meta"] = object([
                (meta::PROTOCOL_VERSION, self.revision.as_str().into()),
                (meta::CLIENT_CAPABILITIES, self.capabilities.clone()),
            ]);
            if wants_news {
                params["_meta"][meta::LOG_LEVEL] = "debug".into();
            }
        }
        if wants_news && method != method::INITIALIZE {
            params["_meta"][meta::PROGRESS_TOKEN] = self.last_id.into();
        }
        let message = object([
            ("jsonrpc", "2.0".into()),
            ("id", self.last_id.into()),
            ("method", method.into()),
            ("params", params),
        ]);
        self.player.send(caller, message)
    }

    fn notify(&mut self, caller: &Who, method: &str, params: Value) -> Result<(), Violation> {
        self.player.send(
            caller,
            object([("jsonrpc", "2.0".into()), ("method", method.into()), ("params", params)]),
        )
    }

    fn cancel_from(&mut self, first_id: u64) -> Result<(), Violation> {
        for (id, open) in self.open.split_off(&first_id) {
            self.notify(&open.caller, method::NOTIFICATIONS_CANCELLED, json!({"requestId": id}))?;
        }
        self.react()
    }

    fn wait(&mut self, millis: u64) -> Result<(), Violation> {
        self.player.play(Action::Wait(Duration::from_millis(millis)))
    }

    fn wait_until(&mut self, is_over: impl Fn(&Self) -> bool) -> Result<(), Violation> {
        self.react()?;
        for millis in WAITS {
            if !is_over(self) {
                self.wait(millis)?;
                self.react()?;
            }
        }
        Ok(())
    }

    /// Acts on all that the server has sent, and on what that leads to.
    fn react(&mut self) -> Result<(), Violation> {
        while let Some((caller, message)) = self.player.heard.pop_front() {
            match (message.get("method"), message.get("id")) {
                (Some(_), Some(id)) if self.may_follow_up() => {
                    let outcome = match answer(&message, &mut self.choices, &mut self.memory) {
                        Some(result) => ("result", result),
                        None => ("error", json!({"code": -1, "message": "The user has refused"})),
                    };
                    self.player.send(
                        &caller,
                        object([("jsonrpc", "2.0".into()), ("id", id.clone()), outcome]),
                    )?;
                }
                (None, Some(id)) => {
                    if let Some(open) = id.as_u64().and_then(|id| self.open.remove(&id)) {
                        self.take_response(open, &message)?;
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn may_follow_up(&mut self) -> bool {
        self.follow_ups_left.checked_sub(1).map(|left| self.follow_ups_left = left).is_some()
    }

    fn take_response(&mut self, open: Open, response: &Value) -> Result<(), Violation> {
        let Open { caller, method, mut params, name } = open;
        self.asking_for = name;
        let Some(result) = response.get("result") else {
            self.learn_scopes(&caller, &response["error"]["data"]["requiredScopes"]);
            return Ok(());
        };
        match (result["resultType"].as_str(), method.as_str()) {
            (_, method::INITIALIZE | method::LOGGING_SET_LEVEL) => {}
            (Some("input_required"), _) if params.is_object() && self.may_follow_up() => {
                params["inputResponses"] = self.answers(&result["inputRequests"]);
                if let Some(state) = result.get("requestState") {
                    params["requestState"] = state.clone();
                }
                self.request(&caller, &method, params)?;
            }
            (Some("task"), _) | (_, method::TASKS_GET) => self.follow_task(&caller, result)?,
            (_, method::TASKS_UPDATE | method::TASKS_CANCEL) if self.may_follow_up() => {
                self.request(&caller, method::TASKS_GET, json!({"taskId": params["taskId"]}))?;
            }
            _ => {
                self.learn_entries(result);
                self.note_outcome(&params["arguments"], result);
            }
        }
        Ok(())
    }

    fn note_outcome(&mut self, arguments: &Value, result: &Value) {
        let error = (result["isError"] == true)
            .then(|| result["content"][0]["text"].as_str().unwrap_or_default());
        lock(self.trails).note(&self.asking_for, error, self.choices.used());
        if error.is_none() && result.get("requestState").is_none() {
            self.successes += 1;
            self.memory.note_success(&self.asking_for, arguments, result);
        }
    }

    fn answers(&mut self, questions: &Value) -> Value {
        let questions = questions.as_object().into_iter().flatten();
        questions
            .filter_map(|(key, it)| {
                Some((key.as_str(), answer(it, &mut self.choices, &mut self.memory)?))
            })
            .collect()
    }

    fn follow_task(&mut self, caller: &Who, task: &Value) -> Result<(), Violation> {
        let named = json!({"taskId": task["taskId"]});
        match (task["status"].as_str(), self.choices.below(8)) {
            (Some("completed"), _) => self.note_outcome(&Value::Null, &task["result"]),
            (Some("working" | "input_required"), choice) if self.may_follow_up() => {
                match (task.get("inputRequests"), choice) {
                    // It runs beside the next request.
                    (_, 6) => {}
                    (_, 7) => self.request(caller, method::TASKS_CANCEL, named)?,
                    (Some(questions), _) => {
                        let params = json!({"taskId": task["taskId"], "inputResponses": self.answers(questions)});
                        self.request(caller, method::TASKS_UPDATE, params)?;
                    }
                    (None, _) => {
                        let polls = MAX_FOLLOW_UPS - self.follow_ups_left;
                        if self.player.subject.is_busy() || polls > 1 {
                            self.wait(WAITS[(polls / 2).min(WAITS.len() - 1)])?;
                        }
                        self.request(caller, method::TASKS_GET, named)?;
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// A handler may demand scopes that no entry names.
    fn learn_scopes(&mut self, caller: &Who, demanded: &Value) {
        let (Some(mut wider), Some(demanded)) = (caller.clone(), demanded.as_array()) else {
            return;
        };
        for scope in demanded.iter().filter_map(Value::as_str) {
            if !wider.scopes.iter().any(|it| it == scope) {
                wider.scopes.push(scope.into());
            }
        }
        let wider = Some(wider);
        if !self.callers.contains(&wider) {
            self.callers.push(wider);
        }
    }

    /// A source, or a change to the catalog, gives entries that were not there at the start.
    fn learn_entries(&mut self, result: &Value) {
        let listed = |key: &str| result[key].as_array().into_iter().flatten();
        let tools = listed("tools")
            .filter_map(|it| Some((Ask::Tool, it["name"].as_str()?, it["inputSchema"].clone())));
        let prompts = listed("prompts").filter_map(|it| {
            let prompt: wire::Prompt = serde_json::from_value(it.clone()).ok()?;
            Some((Ask::Prompt, it["name"].as_str()?, prompt_schema(&prompt)))
        });
        let resources = listed("resources")
            .filter_map(|it| Some((Ask::Resource, it["uri"].as_str()?, json!({"const": {}}))));
        let templates = listed("resourceTemplates").filter_map(|it| it["uriTemplate"].as_str());
        let templates =
            templates.map(|template| (Ask::Template, template, template_schema(template)));
        for (ask, name, schema) in tools.chain(prompts).chain(resources).chain(templates) {
            let is_same = |offer: &Offer| offer.ask == ask && offer.name == name;
            let is_known = self.player.menu.offers.iter().any(is_same)
                || self.learned.iter().any(|it| is_same(it));
            let is_left_out = self.player.menu.left_out.iter().any(|it| it == name);
            if !is_known && !is_left_out && self.learned.len() < MAX_REQUESTS {
                self.learned.push(Arc::new(Offer::new(ask, name, &schema, Vec::new())));
            }
        }
    }
}
