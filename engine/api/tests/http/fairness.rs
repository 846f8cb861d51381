//! One caller takes all that it can of each budget, and another is still served.

use std::net::SocketAddr;

use mcp_engine::runtime::BoxFuture;

use crate::*;

const LARGE: usize = 100_000;

/// Each token is its principal's name.
struct Names;

impl AuthProvider for Names {
    fn metadata(&self) -> AuthMetadata {
        AuthMetadata::new(["https://auth.example"])
    }

    fn verify<'a>(
        &'a self,
        token: &'a BearerToken,
        _: &'a str,
    ) -> BoxFuture<'a, Result<Identity, AuthError>> {
        Box::pin(async move { Ok(Identity::new(token.reveal())) })
    }
}

/// How a request shows that it is from the caller with this number.
type Mark = fn(u8, Request) -> Request;

fn by_token(caller: u8, request: Request) -> Request {
    request.set("authorization", &format!("Bearer user{caller}"))
}

fn by_address(caller: u8, mut request: Request) -> Request {
    request.0.extensions_mut().insert(SocketAddr::from(([192, 0, 2, caller], 80)));
    request
}

/// Runs `test` with callers that are told apart by their tokens, and again by their addresses.
fn in_each_way(options: HttpOptions, test: impl Fn(&World, Mark)) {
    let large = async |cx: Context| cx.sleep(seconds(1)).await.map(|()| "x".repeat(LARGE));
    let shop = |server: ServerBuilder| {
        let limits = Limits::default().output_bytes(5 * LARGE).message_bytes(2 * LARGE);
        server.limits(limits).tool("large", Tool::new(large))
    };
    let url = options.clone().url("http://localhost:8000/mcp");
    test(&World::build(url, |server| shop(server).auth(Names)), by_token);
    test(&World::build(options, shop), by_address);
}

fn large() -> Value {
    call(1, "large", json!({}))
}

#[test]
fn calls_whose_clients_have_left_take_nearly_all_requests_but_not_all() {
    in_each_way(HttpOptions::new().requests(160), |world, by| {
        let session = world.open(by(1, post(initialize(LEGACY))));
        let statuses = (0..200).map(|_| world.status(by(1, session.post(sleep(99)))));
        assert_eq!(statuses.filter(|status| *status == 200).count(), 150);
        for caller in 2..6 {
            assert_eq!(world.status(by(caller, post_modern(echo("hi")))), 200);
        }
    });
}

#[test]
fn a_few_greedy_callers_do_not_use_up_the_reserve() {
    in_each_way(HttpOptions::new().requests(160), |world, by| {
        let flood = (0..1000).map(|n| world.send(by(n as u8 % 4, post_modern(sleep(99)))));
        let _held = Vec::from_iter(flood);
        assert_eq!(world.status(by(9, post_modern(echo("hi")))), 200);
    });
}

#[test]
fn sessions_from_one_address_are_told_apart() {
    let world = World::with(HttpOptions::new().requests(160));
    let (noisy, quiet) = (world.session(), world.session());
    while world.status(noisy.post(sleep(99))) == 200 {}
    assert_eq!(world.status(quiet.post(echo("hi"))), 200);
    assert_eq!(world.status(post_modern(echo("hi"))), 200);
}

#[test]
fn notifications_that_start_calls_count_as_requests() {
    let world = World::with(HttpOptions::new().requests(2));
    let session = world.session();
    let statuses = [(); 3].map(|()| world.status(session.post(notification("test/poke"))));
    assert_eq!(statuses, [202, 202, 503]);
}

#[test]
fn large_requests_leave_room_for_anothers() {
    in_each_way(HttpOptions::new().request_bytes(10 * LARGE), |world, by| {
        let stalled = || world.send(by(1, post("x".repeat(10_000)).unfinished()));
        let mut held = Vec::from_iter((0..200).map(|_| stalled()));
        held[199].assert_refused(503, &["request_bytes"]);
        assert_eq!(world.status(by(2, post_modern(echo(&"x".repeat(15_000))))), 200);
    });
}

#[test]
fn unread_results_hold_up_only_their_own_caller() {
    in_each_way(HttpOptions::new(), |world, by| {
        let serve = |caller| {
            let mut answer = world.send(by(caller, post_modern(large())));
            world.wait(1);
            assert_eq!(text(&answer.json(200)).len(), LARGE);
        };
        serve(1);
        let mut held = Vec::from_iter((0..20).map(|_| world.send(by(1, post_modern(large())))));
        for _ in 0..10 {
            world.wait(1);
            held.iter_mut().for_each(|it| _ = it.has_head());
        }
        assert_eq!(held.iter_mut().map(Exchange::has_head).filter(|it| *it).count(), 4);
        assert!(world.service.output_bytes() <= 5 * LARGE);
        serve(2);

        for _ in 0..30 {
            held.iter_mut().for_each(|it| _ = it.text());
            world.wait(1);
        }
        assert!(held.iter_mut().all(|it| it.has_ended() && it.text().len() > LARGE));
        assert_eq!(world.service.output_bytes(), 0);
    });
}

#[test]
fn a_batch_of_large_results_without_a_session_is_a_stream() {
    let large = Tool::new(async || "x".repeat(LARGE));
    let world = World::build(HttpOptions::new().sessionless(), |server| {
        server.limits(Limits::default().output_bytes(5 * LARGE)).tool("large", large)
    });
    let batch = Value::from_iter((0..20).map(|id| call(id, "large", json!({}))));
    let mut answer = world.send(post(batch));
    world.read_for(10, &mut answer);
    let arrays = answer.messages();
    let responses = Vec::from_iter(arrays.iter().flat_map(|it| it.as_array().unwrap().clone()));
    assert_eq!(ids(&responses), Value::from_iter(0..20));
    assert!(answer.has_ended());
}

#[test]
fn a_session_is_evicted_from_whoever_has_most() {
    in_each_way(HttpOptions::new().sessions(32), |world, by| {
        let open = |caller| world.open(by(caller, post(initialize(LEGACY))));
        let mut quiet = vec![open(2)];
        let noisy = Vec::from_iter((0..100).map(|_| open(1)));
        quiet.extend((0..9).map(|_| open(2)));
        let is_kept = |caller, it: &Session| world.status(by(caller, it.post(ping(1)))) == 200;
        assert!(quiet.iter().all(|it| is_kept(2, it)));
        assert_eq!(noisy.iter().filter(|it| is_kept(1, it)).count(), 20);
    });
}

#[test]
fn busy_sessions_leave_room_for_anothers() {
    in_each_way(HttpOptions::new().sessions(32), |world, by| {
        let open = || world.open(by(1, post(initialize(LEGACY))));
        let _streams = Vec::from_iter((0..30).map(|_| world.send(by(1, open().get()))));
        world.send(by(1, post(initialize(LEGACY)))).assert_refused(503, &["`sessions`"]);
        world.open(by(2, post(initialize(LEGACY))));
    });
}

#[test]
fn kept_events_are_dropped_from_whoever_keeps_most() {
    in_each_way(HttpOptions::new().replay_bytes(8 * LARGE), |world, by| {
        let leave = |caller| {
            let session = world.open(by(caller, post(initialize(LEGACY))));
            let id = world.send(by(caller, session.post(large()))).last_id();
            world.wait(3);
            (caller, session, id)
        };
        let left = Vec::from_iter([1; 12].into_iter().chain([2, 3, 4]).map(leave));
        let is_kept = |(caller, session, id): &(u8, Session, String)| {
            world.status(by(*caller, session.resume(id))) == 200
        };
        let kept = Vec::from_iter(left.iter().map(is_kept));
        assert_eq!(kept[12..], [true; 3]);
        assert_eq!(kept.iter().filter(|it| **it).count(), 8);
    });
}

/// Its tool waits for `seconds`, and gives `size` bytes. The budget holds five large results.
fn sizeable() -> World {
    let make = async |plan: Value, cx: Context| {
        cx.sleep(seconds(plan["seconds"].as_u64().unwrap())).await?;
        Ok::<_, HandlerError>("x".repeat(plan["size"].as_u64().unwrap() as usize))
    };
    World::build(HttpOptions::new(), |server| {
        server.limits(Limits::default().output_bytes(5 * LARGE)).tool("make", Tool::new(make))
    })
}

fn make(world: &World, caller: u8, seconds: u64, size: usize) -> Exchange {
    let plan = json!({"seconds": seconds, "size": size});
    world.send(by_address(caller, post_modern(call(1, "make", plan))))
}

/// Lets time pass while the server attends to all of `open`, and no body is read.
fn attend(world: &World, open: &mut [Exchange], tenths: u32) {
    for _ in 0..tenths {
        open.iter_mut().rev().for_each(|it| _ = it.has_head());
        (*world.clock).advance(std::time::Duration::from_millis(100));
    }
}

#[test]
fn calls_that_began_before_their_size_was_known_do_not_all_finish_at_once() {
    let world = sizeable();
    let mut open = Vec::from_iter((0..50).map(|_| make(&world, 1, 1, LARGE)));
    attend(&world, &mut open, 50);
    assert!(world.service.output_bytes() <= 7 * LARGE, "{}", world.service.output_bytes());
}

#[test]
fn a_burst_that_is_read_in_order_is_served_although_later_calls_got_ahead() {
    let world = sizeable();
    let mut open = Vec::from_iter((0..16).map(|_| make(&world, 1, 1, LARGE)));
    attend(&world, &mut open, 11);
    while !open.is_empty() {
        attend(&world, &mut open, 4);
        assert_eq!(text(&open.remove(0).response()).len(), LARGE);
    }
}

#[test]
fn long_calls_do_not_keep_the_room_that_one_large_result_made_them_take() {
    let world = sizeable();
    make(&world, 1, 0, 2 * LARGE).response();
    let mut open = Vec::from_iter((0..4).map(|_| make(&world, 1, 500, 1)));
    open.push(make(&world, 1, 0, 1));
    attend(&world, &mut open, 50);
    assert_eq!(text(&open[4].response()), "x");
}

#[test]
fn one_callers_overshoot_does_not_shut_out_another() {
    let world = sizeable();
    let mut unread = make(&world, 1, 0, 20 * LARGE);
    assert!(unread.has_head());
    assert_eq!(text(&make(&world, 2, 0, 1).response()), "x");
}

#[test]
fn a_long_id_or_token_is_not_repeated_where_no_budget_counts_it() {
    let (world, long) = (World::new(), "x".repeat(LARGE));
    assert_eq!(world.send(post(ping(long.as_str()))).json(400)["id"], Value::Null);
    assert_eq!(world.send(post(ping("short"))).json(400)["id"], "short");
    let followed = post_modern(with_meta(echo("hi"), "progressToken", long));
    assert_error(&world.send(followed).response(), -32602, &["progressToken"]);
}
