//! When the keys are fetched again, and what happens while they cannot be.

use futures_util::future::join_all;
use mcp_engine_jwt::TokenError;
use serde_json::json;

use crate::rig::*;

/// The verifier has just fetched key 1.
fn warm() -> Rig {
    let rig = Rig::new();
    assert_eq!(rig.verdict(&Key(1).token()), "Ok");
    rig
}

#[test]
fn keys_are_cached_and_an_idle_verifier_fetches_nothing() {
    let rig = warm();
    rig.clock.advance(59 * SECOND);
    assert_eq!(rig.verdict(&Key(1).token()), "Ok");
    rig.clock.advance(600 * MINUTE);
    assert_eq!(rig.fetches(), 1);
}

#[test]
fn a_new_key_is_taken_up_ten_seconds_after_the_last_fetch_whatever_its_id() {
    for id in [json!({"kid": "2"}), json!({"kid": "1"}), json!({"kid": null})] {
        let rig = warm();
        rig.publish([with(Key(2).jwk(), id.clone())]);
        let token = Key(2).token_with(id, json!({}));
        rig.clock.advance(10 * SECOND);
        assert_eq!(rig.verdict(&token), "Ok");
        assert_eq!(rig.verdict(&Key(1).token()), "Signature");
    }
}

#[test]
fn a_busy_verifier_drops_a_retired_key_in_the_background() {
    let rig = warm();
    rig.publish([Key(2).jwk()]);
    rig.clock.advance(MINUTE);
    assert_eq!(rig.verdict(&Key(1).token()), "Ok");
    assert_eq!(rig.fetches(), 2);
    assert_eq!(rig.verdict(&Key(1).token()), "Signature");
}

#[test]
fn after_five_idle_minutes_a_retired_key_does_not_pass_even_once() {
    let rig = warm();
    rig.publish([Key(2).jwk()]);
    rig.clock.advance(5 * MINUTE);
    assert_eq!(rig.verdict(&Key(1).token()), "Signature");
}

#[test]
fn an_issuer_that_withdraws_all_its_keys_is_obeyed() {
    let rig = warm();
    rig.publish([]);
    rig.clock.advance(5 * MINUTE);
    assert!(rig.outage().contains("no usable signing key"));
}

#[test]
fn a_flood_of_unknown_keys_causes_one_fetch_in_ten_seconds() {
    for (is_down, verdict) in [(false, "Signature"), (true, "Unavailable")] {
        let rig = warm();
        if is_down {
            rig.web.set(KEY_SET, Answer::Status(500));
        }
        rig.clock.advance(10 * SECOND);
        for number in 2..62 {
            assert_eq!(rig.verdict(&Key(number).token()), verdict);
            rig.clock.advance(SECOND);
        }
        assert_eq!(rig.fetches(), 1 + 6);
        assert_eq!(rig.verdict(&Key(1).token()), "Ok");
    }
}

#[test]
fn callers_share_one_fetch_which_outlives_the_one_who_started_it() {
    let rig = Rig::new();
    rig.web.set(KEY_SET, Answer::Silence);
    let token = Key(1).token();
    assert!(rig.clock.run(SECOND, rig.verifier.check(&token, RESOURCE)).is_none());
    let checks = join_all((0..20).map(|_| rig.verifier.check(&token, RESOURCE)));
    let verdicts = rig.clock.run(MINUTE, checks).unwrap();
    assert!(verdicts.iter().all(|it| matches!(it, Err(TokenError::Unavailable(_)))));
    assert_eq!(rig.elapsed(), 10 * SECOND);
    assert_eq!(rig.fetches(), 1);
}

#[test]
fn in_an_outage_cached_keys_serve_at_once_for_an_hour_and_then_until_it_ends_none_do() {
    let rig = warm();
    rig.web.set(METADATA, Answer::Silence);
    let token = Key(1).token();
    for minute in 1..60 {
        rig.clock.advance(MINUTE);
        assert_eq!(rig.verdict(&token), "Ok");
        assert_eq!(rig.elapsed(), minute * MINUTE);
    }
    rig.clock.advance(MINUTE);
    assert_eq!(rig.verdict(&token), "Unavailable");

    rig.web.set(METADATA, Answer::Json(json!({"issuer": ISSUER, "jwks_uri": KEY_SET})));
    rig.clock.advance(10 * SECOND);
    assert_eq!(rig.verdict(&token), "Ok");
}

#[test]
fn the_grace_can_be_set_and_matters_only_in_an_outage() {
    for (grace, verdict) in [(0, "Unavailable"), (11, "Ok")] {
        let mut rig = Rig::new();
        rig.verifier = rig.verifier.outage_grace(grace * MINUTE);
        assert_eq!(rig.verdict(&Key(1).token()), "Ok");
        rig.web.set(KEY_SET, Answer::Refusal);
        rig.clock.advance(10 * MINUTE);
        assert_eq!(rig.verdict(&Key(1).token()), verdict);
    }
}
