//! Values that last as long as a session.

use std::sync::{
    Arc,
    atomic::{AtomicU32, Ordering},
};

use crate::*;

struct Tally {
    calls: AtomicU32,
    _alive: Arc<()>,
}

/// The second is shared by each `Tally` that exists.
fn world(options: HttpOptions) -> (World, impl Fn() -> usize) {
    let alive = Arc::new(());
    let shared = Arc::downgrade(&alive);
    let tally = Tool::new(move |cx: Context| {
        let tally =
            cx.session_with(|| Tally { calls: 0.into(), _alive: shared.upgrade().unwrap() })?;
        Ok((tally.calls.fetch_add(1, Ordering::Relaxed) + 1).to_string())
    });
    let world = World::build(options, |server| server.tool("tally", tally));
    (world, move || Arc::strong_count(&alive) - 1)
}

fn tally() -> Value {
    call(1, "tally", json!({}))
}

#[test]
fn each_session_has_its_own_until_it_is_deleted_or_idle() {
    let (world, alive) = world(HttpOptions::new().session_idle(seconds(60)));
    let (first, second) = (world.session(), world.session());
    let count = |session: &Session| text(&world.send(session.post(tally())).response()).to_owned();
    assert_eq!([count(&first), count(&first), count(&second)], ["1", "2", "1"]);
    assert_eq!(alive(), 2);

    assert_eq!(world.status(first.delete()), 200);
    world.clock.settle();
    assert_eq!(alive(), 1);
    world.wait(61);
    assert_eq!(alive(), 0);
}

#[test]
fn a_request_without_a_session_is_told_so() {
    let (modern, alive) = world(HttpOptions::new());
    let (sessionless, _) = world(HttpOptions::new().sessionless());
    for mut answer in [modern.send(post_modern(tally())), sessionless.send(post(tally()))] {
        let response = answer.response();
        assert_eq!(response["result"]["isError"], true);
        assert_mentions(text(&response), &["session", "has none"]);
    }
    assert_eq!(alive(), 0);
}
