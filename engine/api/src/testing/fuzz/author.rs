//! The client of a conversation. It takes each of its decisions from a fuzzer's bytes.

use std::{
    collections::BTreeMap,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use serde_json::{Value, json};

use super::{
    choices::Choices,
    conversation::{Action, Who},
    memory::Memory,
    menu::{Ask, Offer, prompt_schema},
    player::{Player, WAITS, who},
    requests::{answer, object, request},
};
use crate::{
    testing::Violation,
    version::{Era, Revision, TASKS_EXTENSION},
    wire::{self, meta, method},
};

const MAX_REQUESTS: usize = 64;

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
}

/// A request that awaits its response.
struct Open {
    caller: Who,
    method: String,
    /// Kept only if they may have to be sent again.
    params: Value,
}

impl<'a, 'p> Author<'a, 'p> {
    pub(super) fn play(player: &'a mut Player<'p>, bytes: &'a [u8]) -> Result<(), Violation> {
        let mut choices = Choices::new(bytes);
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
        let mut author = Self {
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
        };
        author.converse()
    }

    fn converse(&mut self) -> Result<(), Violation> {
        let offers = &self.player.menu.offers;
        if offers.is_empty() {
            return Ok(());
        }
        // A bug that needs several calls needs the same few tools again and again. Those that are
        // added one after another usually belong together.
        let (first, width) = (
            self.choices.below(offers.len()),
            self.choices.among([1, 2, 3, 3, 4, 6, 8, offers.len()]),
        );
        let mut caller = self.choices.below(self.callers.len());
        for _ in 0..MAX_REQUESTS {
            let learned = match self.learned.is_empty() || !self.choices.once_in(2) {
                true => None,
                false => self.choices.pick(&self.learned).cloned(),
            };
            let index = match self.choices.byte() {
                224.. => self.choices.below(offers.len()),
                byte => (first + usize::from(byte) % width) % offers.len(),
            };
            let offer = learned.as_deref().unwrap_or(&offers[index]);
            if self.callers.len() > 1 {
                caller = match self.choices.below(8) {
                    7 => self.choices.below(self.callers.len()),
                    0..=4
                        if offer.callers.contains(&caller)
                            || caller >= self.player.menu.callers.len() =>
                    {
                        caller
                    }
                    _ => self.choices.pick(&offer.callers).copied().unwrap_or(caller),
                };
            }
            self.ask(&self.callers[caller].clone(), offer)?;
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

    fn ask(&mut self, caller: &Who, offer: &Offer) -> Result<(), Violation> {
        self.introduce(caller)?;
        self.follow_ups_left = MAX_FOLLOW_UPS;
        let (method, params) =
            request(offer, self.is_modern(), &mut self.choices, &mut self.memory);
        let entered = self.player.subject.entered();
        let first_id = self.last_id + 1;
        match offer.ask {
            Ask::Notification => self.notify(caller, method, params)?,
            _ => self.request(caller, method, params)?,
        }
        if self.player.subject.entered() > entered {
            offer.is_reached.store(true, Ordering::Relaxed);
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
        let may_be_retried = self.is_modern()
            && [method::TOOLS_CALL, method::PROMPTS_GET, method::RESOURCES_READ].contains(&method);
        let kept = if may_be_retried || method.starts_with("tasks/") {
            params.clone()
        } else {
            Value::Null
        };
        self.open.insert(
            self.last_id,
            Open { caller: caller.clone(), method: method.into(), params: kept },
        );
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
        let Open { caller, method, mut params } = open;
        let Some(result) = response.get("result") else {
            self.learn_scopes(&caller, &response["error"]["data"]["requiredScopes"]);
            return Ok(());
        };
        match (result["resultType"].as_str(), method.as_str()) {
            (_, method::INITIALIZE) => {}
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
                self.memory.note_result(result);
            }
        }
        Ok(())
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
            (Some("completed"), _) => self.memory.note_result(&task["result"]),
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
        let (Some((principal, scopes)), Some(demanded)) = (caller, demanded.as_array()) else {
            return;
        };
        let more = demanded
            .iter()
            .filter_map(Value::as_str)
            .filter(|it| !scopes.iter().any(|scope| scope == it));
        let wider = Some((
            principal.clone(),
            scopes.iter().cloned().chain(more.map(String::from)).collect(),
        ));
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
        for (ask, name, schema) in tools.chain(prompts).chain(resources) {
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
