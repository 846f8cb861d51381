//! Subscribers learn of every gap in their stream, and a dead connection hangs none of them.

use mcp_engine::{client::Subscription, runtime::Runtime};

use super::*;

/// The default of `stream_silence`, in seconds.
const SILENCE: u64 = 90;

/// A subscription to the tools, on a server whose streams the test controls.
struct Subscriber {
    web: Web,
    client: Client,
    subscription: Subscription,
    streams: Log<Open>,
}

impl Subscriber {
    /// The first stream opens. Each later one gets the status that `status` gives, or no answer.
    fn new(
        revision: Revision,
        mut status: impl FnMut(&Seen) -> Option<u16> + Send + 'static,
    ) -> Self {
        let web = Web::new();
        let streams = Log::new();
        let opened = streams.clone();
        let mut is_first = true;
        let client = web.via(host().revisions([revision]), move |seen| {
            let reply = match seen.name() {
                "GET" | "subscriptions/listen" => {
                    let status =
                        if std::mem::take(&mut is_first) { Some(200) } else { status(&seen) };
                    status.map(|status| open_stream(&seen, status, &opened))
                }
                "tools/list" => Some(answer(&seen, json!({"tools": [], "ttlMs": 9_000_000}))),
                _ => Some(usual(&seen)),
            };
            match reply {
                Some(reply) => Box::pin(std::future::ready(Ok(reply))),
                None => Box::pin(std::future::pending()),
            }
        });
        let client = client.unwrap();
        let subscription = web.clock.run(client.subscribe([TOOLS])).unwrap();
        web.seen.take();
        Self { web, client, subscription, streams }
    }

    /// What the subscriber is told within this many seconds.
    fn told_within(&mut self, seconds: u64) -> Option<Result<Change, ClientError>> {
        let mut next = self.web.clock.start(self.subscription.next_change());
        self.web.clock.advance(seconds);
        next.is_done().then(|| next.finish().unwrap())
    }

    fn list_is_cached(&self) -> bool {
        self.web.clock.run(self.client.list_tools()).unwrap();
        !names(&self.web.seen.take()).contains(&"tools/list")
    }
}

fn open_stream(seen: &Seen, status: u16, opened: &Log<Open>) -> Reply {
    if status != 200 {
        return reply(status, "text/plain", "");
    }
    let events = Open::default();
    if seen.name() != "GET" {
        let params = json!({
            "notifications": seen.message["params"]["notifications"],
            "_meta": {meta::SUBSCRIPTION_ID: seen.message["id"]},
        });
        let granted = notification("notifications/subscriptions/acknowledged", params);
        events.write(&format!("data: {granted}\n\n"), false);
    }
    opened.push(events.clone());
    events.reply(200, "text/event-stream")
}

#[test]
fn a_stream_that_is_reopened_with_no_usable_id_is_a_gap_and_spoils_the_cache() {
    for last_words in ["", "id: \u{1}\n\n"] {
        let mut it = Subscriber::new(LEGACY, |_| Some(200));
        assert!(!it.list_is_cached() && it.list_is_cached());
        only(it.streams.take()).write(last_words, true);
        assert_eq!(it.told_within(2).unwrap().unwrap(), TOOLS);
        assert!(!it.list_is_cached());
    }
}

#[test]
fn a_stream_that_is_resumed_from_its_last_event_has_no_gap() {
    let mut it = Subscriber::new(LEGACY, |_| Some(200));
    only(it.streams.take()).write("id: 7\n\n", false);
    assert!(it.told_within(SILENCE + 2).is_none());
    assert_eq!(only(it.web.seen.take()).header("last-event-id"), Some("7"));
}

#[test]
fn a_stream_whose_events_are_gone_is_opened_afresh_as_a_gap() {
    for refusal in [400, 410, 500] {
        let mut it = Subscriber::new(LEGACY, move |seen| {
            Some(seen.header("last-event-id").map_or(200, |_| refusal))
        });
        only(it.streams.take()).write("id: 7\n\n", true);
        assert_eq!(it.told_within(20).unwrap().unwrap(), TOOLS);
    }
}

#[test]
fn a_stream_that_opens_after_the_subscription_was_confirmed_is_a_gap() {
    let web = Web::new();
    let clock = web.clock.clone();
    let client = web.via(host().revisions([LEGACY]), move |seen| {
        let delay = clock.sleep(seconds(5));
        Box::pin(async move {
            if seen.name() != "GET" {
                return Ok(usual(&seen));
            }
            delay.await;
            Ok(Open::default().reply(200, "text/event-stream"))
        })
    });
    let mut subscription = web.clock.run(client.unwrap().subscribe([TOOLS])).unwrap();
    let mut next = web.clock.start(subscription.next_change());
    assert!(!next.is_done());
    web.clock.advance(5);
    assert!(next.is_done());
    assert_eq!(next.finish().unwrap().unwrap(), TOOLS);
}

#[test]
fn a_silent_stream_is_reopened_as_a_gap_however_often() {
    for revision in [LEGACY, MODERN] {
        let mut it = Subscriber::new(revision, |_| Some(200));
        for _ in 0..10 {
            let silent = only(it.streams.take());
            assert!(!it.list_is_cached() && it.list_is_cached());
            assert_eq!(it.told_within(SILENCE + 1).unwrap().unwrap(), TOOLS);
            assert_eq!(Arc::strong_count(&silent.0), 1, "its connection is still open");
        }
    }
}

#[test]
fn comments_keep_a_stream_alive() {
    for revision in [LEGACY, MODERN] {
        let mut it = Subscriber::new(revision, |_| Some(200));
        let stream = only(it.streams.take());
        for _ in 0..10 {
            assert!(it.told_within(SILENCE - 1).is_none());
            stream.write(":", false);
        }
        assert!(it.web.seen.take().is_empty());
    }
}

#[test]
fn reopening_rides_out_a_passing_refusal() {
    for (revision, refusal) in [(LEGACY, 409), (LEGACY, 503), (MODERN, 503)] {
        let mut statuses = vec![200, refusal];
        let mut it = Subscriber::new(revision, move |_| statuses.pop());
        assert_eq!(it.told_within(SILENCE + 5).unwrap().unwrap(), TOOLS);
    }
}

#[test]
fn a_subscription_fails_if_its_stream_cannot_be_reopened() {
    for revision in [LEGACY, MODERN] {
        let mut it = Subscriber::new(revision, |_| None);
        assert_fails(it.told_within(7 * SILENCE).unwrap(), Transport, &["stream_silence"]);
    }
}

#[test]
fn every_task_that_awaits_a_change_is_woken() {
    let mut it = Subscriber::new(LEGACY, |_| Some(200));
    let stream = only(it.streams.take());
    let mut waiting =
        Vec::from_iter((0..3).map(|_| it.web.clock.start(it.subscription.next_change())));
    drop(waiting.pop());
    stream.write(&format!("data: {}\n\n", notification(TOOLS_CHANGED, json!({}))), false);
    assert!(waiting[0].is_done() && !waiting[1].is_done());
    drop(it.subscription);
    assert!(waiting[1].is_done());
}

#[test]
fn a_subscription_fails_if_each_new_listen_stream_breaks_off_at_once() {
    let mut it = Subscriber::new(MODERN, |_| Some(200));
    for _ in 0..3 {
        only(it.streams.take()).write("", true);
        assert_eq!(it.told_within(1).unwrap().unwrap(), TOOLS);
    }
    only(it.streams.take()).write("", true);
    assert_fails(it.told_within(1).unwrap(), Transport, &["ended early"]);
}
