//! Legacy streams that are cut and taken up again.

use std::collections::BTreeSet;

use crate::*;

fn whole(steps: u64) -> Value {
    (0..steps).map(Value::from).chain(["done".into()]).collect()
}

/// The client keeps only the first `kept` events of those that were sent in `cut_after` seconds.
fn cut_and_resume(request: Value, cut_after: u64, kept: usize, away: u64) -> Option<Value> {
    let world = World::new();
    let session = world.session();
    let mut first = world.send(session.post(request));
    world.read_for(cut_after, &mut first);
    let mut events = first.events().get(..kept)?.to_vec();
    drop(first);
    world.wait(away);
    let mut second = world.send(session.resume(events.last()?.id.as_ref()?));
    world.read_for(10, &mut second);
    if second.status() != 204 {
        events.extend(second.events());
    }
    assert!(second.has_ended());
    assert_eq!(BTreeSet::from_iter(events.iter().map(|it| &it.id)).len(), events.len());
    assert_eq!(world.log(), ["finished"]);
    Some(outline(&Vec::from_iter(events.into_iter().skip(1).map(|it| it.data))))
}

#[test]
fn a_stream_cut_at_any_time_and_position_loses_and_repeats_nothing() {
    for cut_after in 0..=4 {
        for kept in 1..=cut_after as usize + 2 {
            for away in [0, 1, 30] {
                let got = cut_and_resume(steps(4), cut_after, kept, away);
                assert_eq!(got, Some(whole(4)), "{cut_after} s, {kept} kept, {away} s away");
            }
        }
    }
}

#[test]
fn a_burst_cut_at_any_position_loses_and_repeats_nothing() {
    for kept in 1..=42 {
        let got = cut_and_resume(call(1, "work", json!({"burst": 40})), 0, kept, 0);
        assert_eq!(got, Some(whole(40)), "{kept} kept");
    }
}

#[test]
fn a_resumed_stream_replaces_one_that_is_still_open_and_carries_no_others_events() {
    let world = World::new();
    let session = world.session();
    let mut stale = world.send(session.post(steps(2)));
    let _other = world.send(session.post(call(2, "work", json!({"steps": 5}))));
    let mut fresh = world.send(session.resume(&stale.last_id()));
    world.wait(5);
    assert_eq!(outline(&stale.messages()), json!([0]));
    assert!(stale.has_ended());
    assert_eq!(outline(&fresh.messages()), json!([1, "done"]));
}

#[test]
fn the_standing_stream_resumes() {
    let world = World::new();
    let session = world.session();
    let mut first = world.send(session.get());
    let start = first.last_id();
    world.change_tools();
    drop(first);
    world.change_tools();
    let mut second = world.send(session.resume(&start));
    world.change_tools();
    assert_eq!(second.messages().len(), 3);
    assert!(!second.has_ended());
}

#[test]
fn an_id_that_was_never_given_is_refused() {
    let world = World::new();
    let (session, other) = (world.session(), world.session());
    let id = world.send(session.post(steps(2))).last_id();
    assert_eq!(world.status(session.resume("nonsense")), 400);
    assert_eq!(world.status(session.resume(&format!("{id}9"))), 410);
    assert_eq!(world.status(other.resume(&id)), 410);
}

#[test]
fn a_result_is_kept_briefly_once_sent_and_for_long_if_not() {
    let world = World::new();
    let session = world.session();
    let mut read = world.send(session.post(sleep(1)));
    let sent = read.last_id();
    let unsent = world.send(session.post(call(2, "work", json!({"seconds": 1})))).last_id();
    world.read_for(120, &mut read);
    assert_eq!(world.status(session.resume(&sent)), 410);
    assert_eq!(outline(&world.send(session.resume(&unsent)).messages()), json!(["done"]));
}

#[test]
fn a_released_connection_ends_and_the_client_comes_back_for_the_result() {
    let world = World::new();
    let session = world.session();
    let mut first =
        world.send(session.post(call(1, "work", json!({"release": true, "seconds": 5}))));
    assert!(first.messages().is_empty() && first.has_ended());
    let mut second = world.send(session.resume(&first.last_id()));
    world.wait(5);
    assert_eq!(outline(&second.messages()), json!(["done"]));
}

#[test]
fn a_session_expires_if_nobody_comes_back_for_a_released_backlog() {
    let world = World::with(HttpOptions::new().session_idle(seconds(10)));
    let request = call(1, "work", json!({"burst": 40, "release": true}));
    assert!(world.send(world.session().post(request)).has_ended());
    world.wait(10);
    assert_eq!(world.clock.tasks(), 0);
}

#[test]
fn release_does_nothing_for_a_client_that_would_not_come_back() {
    let world = World::new();
    let request = call(1, "work", json!({"release": true, "steps": 1}));
    for request in [world.session_of(BATCHING).post(request.clone()), post_modern(request)] {
        let mut answer = world.send(request);
        world.read_for(1, &mut answer);
        assert_eq!(outline(&answer.messages()), whole(1));
    }
}
