//! A server on the core alone, with each kind of typed entry, and with questions.

use std::sync::{Arc, LazyLock};

use mcp_engine::{
    Now,
    machine::{AskError, Call, Key, Question, Reply, ServerConfig, ServerEffect, ServerMachine},
    wire::{self, Implementation, Role, content},
};

use crate::{Guest, Order};

struct Keys {
    order: Key<Order, Order>,
    invite: Key<Guest, String>,
    greet: Key<Guest>,
    card: Key<Guest>,
}

static OFFER: LazyLock<(Arc<ServerConfig>, Keys)> = LazyLock::new(|| {
    let mut config = ServerConfig::new(Implementation::new("bakery", "1.0.0"));
    config.offer_questions([7; 32]);
    let keys = Keys {
        order: config.tool("order", "Repeats an order").unwrap(),
        invite: config.tool("invite", "Asks for another guest").unwrap(),
        greet: config.prompt(wire::Prompt::new("greet")).unwrap(),
        card: config
            .template(wire::ResourceTemplate::new("shop://guests/{name}{?age}", "cards"))
            .unwrap(),
    };
    (Arc::new(config), keys)
});

fn run(call: &mut Call, keys: &Keys) -> Result<Reply, AskError> {
    if let Some(order) = call.of(keys.order) {
        return Ok(keys.order.reply(order));
    }
    if let Some(guest) = call.of(keys.invite) {
        let other = call.elicit::<Guest>("other", &guest.name)?.accepted();
        let roots = call.ask(Question::roots("roots"))?;
        return Ok(keys.invite.reply(format!("{:?} in {}", other.map(|it| it.name), roots.len())));
    }
    if let Some(guest) = call.of(keys.greet) {
        let message = content::message(Role::USER, content::text(guest.name));
        return Ok(Reply::try_from(wire::GetPromptResult::new([message])).into());
    }
    let guest = call.of(keys.card).expect("every call has one of the keys");
    Ok(Reply::contents(wire::ReadResourceResult::new([serde_json::json!({"text": guest.name})]))
        .into())
}

pub fn server() -> (ServerMachine, impl FnMut(&mut ServerMachine, Now)) {
    let (config, keys) = &*OFFER;
    let turn = |machine: &mut ServerMachine, now: Now| {
        while let Some(effect) = machine.poll_effect() {
            if let ServerEffect::Call(mut call) = effect {
                let reply = run(&mut call, keys);
                machine.finish(now, call, reply);
            }
        }
    };
    (ServerMachine::new(config.clone()), turn)
}
