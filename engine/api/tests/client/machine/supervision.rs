//! A machine that reaches a lost server again.

use mcp_engine::client::Reconnect;

use super::*;

const MOMENT: Duration = Duration::from_millis(100);

fn supervised(reconnect: Reconnect) -> Script {
    let config = config().channel(Channel::Restartable).reconnect(reconnect);
    Script::ready(config, LEGACY, everything())
}

impl Script {
    /// Loses the server, and gives the pause before the next attempt.
    #[track_caller]
    fn crash(&mut self) -> Duration {
        self.machine.disconnected(self.now, broken());
        match self.machine.poll_effect() {
            Some(ClientEffect::Disconnected { pause, .. }) => pause,
            other => panic!("{other:?}"),
        }
    }

    #[track_caller]
    fn come_back(&mut self, pause: Duration) {
        self.wait(pause);
        assert!(matches!(self.machine.poll_effect(), Some(ClientEffect::Restart)));
        self.reply("initialize", greeting(LEGACY, everything()));
        self.expect("notifications/initialized");
        assert!(matches!(self.machine.poll_effect(), Some(ClientEffect::Connected(_))));
    }
}

#[test]
fn a_call_that_was_sent_fails_and_one_that_was_not_goes_to_the_new_server() {
    let mut script = supervised(Reconnect::new());
    script.start(operation("tools/call", json!({"name": "sent"})));
    script.expect("tools/call");
    script.start(operation("tools/call", json!({"name": "unsent"})));
    let pause = script.crash();
    assert_fails(script.outcome(), Transport, &["it broke"]);

    script.come_back(pause);
    assert_eq!(only(script.sent())["params"]["name"], "unsent");
}

#[test]
fn a_listing_starts_over_unless_it_keeps_killing_the_server() {
    let mut script = supervised(Reconnect::new());
    script.start(Operation::request("tools/list"));
    script.reply("tools/list", json!({"tools": [], "nextCursor": "2"}));
    script.expect("tools/list");
    for _ in 0..3 {
        let pause = script.crash();
        script.come_back(pause);
        assert_eq!(script.expect("tools/list")["params"], json!({}));
    }
    script.crash();
    assert_fails(script.outcome(), Transport, &["it broke"]);
}

#[test]
fn pauses_double_up_to_a_bound_and_start_anew_after_a_stable_connection() {
    let mut script = supervised(Reconnect::new().pauses(MOMENT, 5 * MOMENT));
    for factor in [1, 2, 4, 5, 5] {
        assert_eq!(script.crash(), factor * MOMENT);
        script.come_back(factor * MOMENT);
    }
    script.wait(seconds(10));
    assert_eq!(script.crash(), MOMENT);
}

#[test]
fn a_call_fails_at_once_while_the_next_attempt_is_far_off() {
    let mut script = supervised(Reconnect::new().pauses(seconds(20), seconds(20)));
    script.crash();
    script.start(call());
    assert_fails(script.outcome(), Transport, &["is down", "20 s", "it broke"]);
}

#[test]
fn a_call_waits_for_one_attempt_and_the_client_for_as_many_as_it_may() {
    let mut script = supervised(Reconnect::new().give_up_after(2));
    script.crash();
    script.start(call());
    assert!(script.effects().is_empty());
    script.wait(MOMENT);
    script.effects();
    let pause = script.crash();
    assert_fails(script.outcome(), Transport, &["it broke"]);

    script.wait(pause);
    script.machine.disconnected(script.now, broken());
    assert!(matches!(script.effects().pop(), Some(ClientEffect::Closed(_))));
}

#[test]
fn a_subscription_is_restored_and_told_of_its_gap() {
    let mut script = supervised(Reconnect::new());
    let sign = Change::Resource("shop://sign".into());
    script.start(Operation::subscribe([sign.clone()]));
    script.reply("resources/subscribe", json!({}));
    script.effects();

    let pause = script.crash();
    script.come_back(pause);
    assert!(script.effects().is_empty());
    script.reply("resources/subscribe", json!({}));
    assert!(
        matches!(only(script.effects()), ClientEffect::Changed { change, .. } if change == sign)
    );
}

#[test]
fn a_refusal_of_credentials_is_final_and_their_issuers_outage_is_not() {
    let failure = ClientError::new(Authorization, "no token");
    for (failure, is_final) in [(failure.clone(), true), (failure.as_outage(), false)] {
        let config =
            config().channel(Channel::Exchanges).reconnect(Reconnect::new().from_the_start());
        let mut script = Script::new(config);
        script.fail("server/discover", failure);
        assert_eq!(matches!(only(script.effects()), ClientEffect::Closed(_)), is_final);
    }
}

#[test]
fn a_first_connection_is_tried_again_only_if_that_is_asked_for() {
    let config = config().channel(Channel::Restartable).revisions([LEGACY]);
    let mut plain = Script::new(config.clone().reconnect(Reconnect::new()));
    plain.machine.disconnected(plain.now, broken());
    assert_fails(plain.outcome(), Transport, &["it broke"]);

    let mut patient = Script::new(config.reconnect(Reconnect::new().from_the_start()));
    let pause = patient.crash();
    patient.come_back(pause);
}
