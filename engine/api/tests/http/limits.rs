//! Each bound in `HttpOptions`. Those on connections are tested with the adapters.

use crate::*;

fn padded(mut request: Value, bytes: usize) -> Value {
    request["params"]["arguments"]["padding"] = "x".repeat(bytes).into();
    request
}

#[test]
fn a_body_may_be_as_long_as_a_message_and_no_longer() {
    let limits = Limits::default().message_bytes(modern(echo("fits")).to_string().len());
    let world = World::build(HttpOptions::new(), |server| server.limits(limits));
    assert_eq!(world.status(post_modern(echo("fits"))), 200);
    world.send(post_modern(echo("fits!")).unfinished()).assert_refused(413, &["message_bytes"]);
}

#[test]
fn a_slow_body_is_408() {
    let world = World::with(HttpOptions::new().io_timeout(seconds(5)));
    let mut answer = world.send(post("{").unfinished());
    world.wait(4);
    assert!(!answer.has_head());
    world.wait(1);
    answer.assert_refused(408, &["io_timeout"]);
}

#[test]
fn open_requests_of_every_kind_are_capped_until_one_ends() {
    let world = World::with(HttpOptions::new().requests(3));
    let session = world.session();
    let _legacy = world.send(session.post(sleep(9)));
    let _modern = world.send(post_modern(sleep(9)));
    let listening = world.send(post_modern(listen()));
    for request in [post_modern(echo("")), session.post(ping(2))] {
        let mut answer = world.send(request);
        answer.assert_refused(503, &["`requests`"]);
        assert_eq!(answer.header("retry-after"), Some("1"));
    }
    drop(listening);
    assert_eq!(world.status(post_modern(echo(""))), 200);
}

#[test]
fn a_cancellation_gets_in_at_the_cap_and_makes_room() {
    let world = World::with(HttpOptions::new().requests(1));
    let session = world.session();
    drop(world.send(session.post(sleep(9))));
    assert_eq!(world.status(session.post(ping(2))), 503);
    world.send(session.post(cancel(1))).assert_accepted();
    assert_eq!(world.status(session.post(ping(2))), 200);
}

#[test]
fn large_requests_share_a_budget_that_small_ones_do_not_need() {
    let limits = Limits::default().message_bytes(50_000);
    let world = World::build(HttpOptions::new().request_bytes(0), |server| server.limits(limits));
    let large = || post_modern(padded(echo(""), 45_000));
    for holder in [large().unfinished(), post_modern(padded(sleep(9), 45_000))] {
        let holder = world.send(holder);
        world.send(large()).assert_refused(503, &["request_bytes"]);
        assert_eq!(world.status(post_modern(echo(""))), 200);
        drop(holder);
        assert_eq!(world.status(large()), 200);
    }
}

#[test]
fn a_request_keeps_its_share_until_its_response_has_been_read() {
    let limits = Limits::default().message_bytes(50_000);
    let world = World::build(HttpOptions::new().request_bytes(0), |server| server.limits(limits));
    let large = echo(&"x".repeat(45_000));
    let session = world.session();
    for request in [post_modern(large.clone()), session.post(large.clone())] {
        let mut unread = world.send(request);
        assert_eq!(world.status(post_modern(large.clone())), 503);
        unread.json(200);
        assert_eq!(world.status(post_modern(large.clone())), 200);
    }
}

#[test]
fn the_session_that_was_idle_longest_makes_room() {
    let world = World::with(HttpOptions::new().sessions(2));
    let (first, second) = (world.session(), world.session());
    world.wait(1);
    assert!(world.knows(&first));
    let third = world.session();
    assert_eq!([&first, &second, &third].map(|it| world.knows(it)), [true, false, true]);
    assert_eq!(world.clock.tasks(), 2);
}

#[test]
fn busy_sessions_are_spared_at_the_cap() {
    let world = World::with(HttpOptions::new().sessions(2));
    let (calling, listening) = (world.session(), world.session());
    drop(world.send(calling.post(sleep(5))));
    let _standing = world.send(listening.get());
    world.send(post(initialize(LEGACY))).assert_refused(503, &["`sessions`"]);
    world.wait(5);
    world.session();
    assert_eq!([&calling, &listening].map(|it| world.knows(it)), [false, true]);
}

#[test]
fn a_large_session_counts_as_several() {
    let world = World::with(HttpOptions::new().sessions(3));
    let large = |bytes| {
        let mut request = initialize(LEGACY);
        request["params"]["clientInfo"]["name"] = "x".repeat(bytes).into();
        post(request)
    };
    let small = world.session();
    world.send(large(30_000)).assert_refused(503, &["`sessions`"]);
    assert!(world.knows(&small));
    world.open(large(20_000));
    assert!(!world.knows(&small));
}

#[test]
fn a_session_that_cannot_fit_evicts_nobody() {
    let world = World::with(HttpOptions::new().sessions(3));
    let (idle, busy) = (world.session(), world.session());
    let _standing = world.send(busy.get());
    let mut request = initialize(LEGACY);
    request["params"]["clientInfo"]["name"] = "x".repeat(20_000).into();
    world.send(post(request)).assert_refused(503, &["`sessions`"]);
    assert!(world.knows(&idle));
}

#[test]
fn a_stream_past_the_replay_budget_is_delivered_whole_but_resumes_only_near_its_end() {
    let world = World::with(HttpOptions::new().replay_bytes(8000));
    let session = world.session();
    let mut answer = world.send(session.post(steps(51)));
    world.read_for(50, &mut answer);
    let ids = Vec::from_iter(answer.events().into_iter().filter_map(|event| event.id));
    assert_eq!(ids.len(), 52);
    world.send(session.resume(&ids[0])).assert_refused(410, &["replay_bytes"]);
    assert_eq!(outline(&world.send(session.resume(&ids[49])).messages()), json!([49, 50]));
}

/// Has a new session leave a result of that size behind, read or unread, and says how to resume.
fn leave_result(world: &World, bytes: usize, is_read: bool) -> (Session, String) {
    let session = world.session();
    let mut answer = world.send(session.post(call(1, "late", json!({"bytes": bytes}))));
    let start = answer.last_id();
    let mut answer = is_read.then_some(answer);
    world.wait(1);
    answer.iter_mut().for_each(|it| assert_eq!(text(&only(it.messages())).len(), bytes));
    (session, start)
}

fn with_replay_bytes(limit: usize) -> World {
    let late = Tool::new(async |input: Value, cx: Context| {
        cx.sleep(seconds(1)).await?;
        Ok("x".repeat(input["bytes"].as_u64().unwrap() as usize))
    });
    World::build(HttpOptions::new().replay_bytes(limit), |server| server.tool("late", late))
}

fn can_resume(world: &World, (session, start): &(Session, String)) -> bool {
    world.status(session.resume(start)) == 200
}

#[test]
fn sessions_share_the_replay_budget_and_give_it_back() {
    let world = with_replay_bytes(400_000);
    let left = [(); 5].map(|()| leave_result(&world, 95_000, false));
    assert!(!can_resume(&world, &left[4]));
    assert_eq!(world.status(left[0].0.delete()), 200);
    assert!(can_resume(&world, &leave_result(&world, 95_000, false)));
}

#[test]
fn delivered_results_leave_half_the_replay_budget_to_undelivered_ones() {
    let world = with_replay_bytes(400_000);
    let read = [(); 5].map(|()| leave_result(&world, 95_000, true));
    assert_eq!(read.map(|it| can_resume(&world, &it)), [true, true, false, false, false]);
    assert!(can_resume(&world, &leave_result(&world, 95_000, false)));
}

#[test]
fn a_small_result_is_kept_however_full_the_replay_budget_is() {
    let world = with_replay_bytes(400_000);
    for bytes in [95_000; 4].into_iter().chain([20_000, 10_000, 5000, 4000, 2000].repeat(8)) {
        leave_result(&world, bytes, false);
    }
    assert!(can_resume(&world, &leave_result(&world, 3000, false)));
}

#[test]
fn a_request_counts_as_what_it_takes_once_parsed_and_the_heaviest_still_fits() {
    let world = World::new();
    let holding = |padding: Value| {
        let mut request = sleep(9);
        request["params"]["arguments"]["padding"] = padding;
        world.send(post_modern(request))
    };
    let objects = json!(vec![json!({"": 0}); 150_000]);
    let mut first = holding(objects.clone());
    holding(objects.clone()).assert_refused(503, &["request_bytes"]);
    let mut text = holding(objects.to_string().into());
    world.wait(9);
    assert_eq!([first.status(), text.status()], [200; 2]);
}

#[test]
fn each_handler_that_a_batch_starts_counts_as_what_it_takes_to_run() {
    let numbered = |id: u32| {
        let mut call = sleep(9);
        call["id"] = id.into();
        call
    };
    let calls = Value::from_iter((0..50).map(numbered));
    for (batch, status) in [(calls, 200), (json!(vec![notification("test/poke"); 75]), 202)] {
        let limits = Limits::default().message_bytes(300_000);
        let world = World::build(HttpOptions::new().request_bytes(0), |it| it.limits(limits));
        let send = || world.send(world.session_of(BATCHING).post(batch.clone()));
        // By their text and their parsed size alone, three would fit.
        let mut first = send();
        send().assert_refused(503, &["request_bytes"]);
        world.wait(9);
        assert_eq!(first.status(), status);
    }
}

#[test]
fn a_listen_stream_counts_as_its_subscriptions_and_not_as_its_body() {
    let limits = Limits::default().message_bytes(50_000);
    let world = World::build(HttpOptions::new().request_bytes(0), |server| {
        server.limits(limits).changing(List::Resources)
    });
    let mut padded = [(); 2].map(|()| world.send(post_modern(padded(listen(), 45_000))));
    assert_eq!(padded.each_mut().map(Exchange::status), [200; 2]);
    let uris = Vec::from_iter((0..100).map(|n| format!("x:{n}")));
    let many = || post_modern(support::listen(1, json!({"resourceSubscriptions": uris})));
    let mut first = world.send(many());
    assert_eq!(first.status(), 200);
    world.send(many()).assert_refused(503, &["request_bytes"]);
}

#[test]
fn a_description_counts_as_what_it_takes_once_parsed_and_one_too_heavy_evicts_nobody() {
    let world = World::with(HttpOptions::new().sessions(3));
    let with = |settings: Value| {
        let mut request = initialize(LEGACY);
        request["params"]["capabilities"] = json!({"experimental": {"a": {"b": settings}}});
        world.send(post(request))
    };
    let small = world.session();
    with(json!(vec![json!({"": 0}); 70])).assert_refused(503, &["`sessions`"]);
    for heavy in [json!(vec![json!({"": 0}); 200]), json!(vec![0; 3000]), "x".repeat(70_000).into()]
    {
        with(heavy).assert_refused(413, &["capabilities"]);
    }
    assert!(world.knows(&small));
}

#[test]
fn an_initialize_that_names_its_method_late_cannot_make_a_session_heavy() {
    let world = World::with(HttpOptions::new());
    let session = world.session();
    let params = initialize(LEGACY)["params"].take();
    let late = json!({"a": "x".repeat(1 << 20), "id": 1, "jsonrpc": "2.0", "method": "initialize", "params": params});
    world.send(session.post(late)).assert_refused(413, &["initialize"]);
    assert!(world.knows(&session));
}

#[test]
fn the_longest_durations_mean_never() {
    let never = std::time::Duration::MAX;
    let world = World::with(HttpOptions::new().session_idle(never).keep_alive(never));
    let session = world.session();
    let mut answer = world.send(post_modern(sleep(500)));
    world.read_for(5000, &mut answer);
    assert_eq!(text(&answer.json(200)), "done");
    assert!(world.knows(&session));
}
