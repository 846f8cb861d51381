//! The shutdown signal, and closing the server.

use mcp_engine::runtime::Cancellation;

use crate::*;

fn world() -> (World, Cancellation) {
    let (signal, limits) = (Cancellation::new(), Limits::default().shutdown_grace(seconds(5)));
    (World::build(HttpOptions::new().shutdown(signal.clone()), |it| it.limits(limits)), signal)
}

#[test]
fn new_requests_are_503() {
    let (world, signal) = world();
    let session = world.session();
    signal.cancel();
    for request in [post_modern(echo("")), post(initialize(LEGACY)), session.get()] {
        world.send(request).assert_refused(503, &["shutting down"]);
    }
    assert_eq!(world.clock.tasks(), 0);
}

#[test]
fn a_call_gets_the_grace_to_finish_and_then_an_error() {
    for (length, is_modern) in [(4, true), (4, false), (9, true), (9, false)] {
        let (world, signal) = world();
        let session = world.session();
        let request =
            if is_modern { post_modern(steps(length)) } else { session.post(steps(length)) };
        let mut answer = world.send(request);
        signal.cancel();
        world.read_for(5, &mut answer);
        let last = answer.messages().pop().unwrap();
        match length {
            4 => assert_eq!(text(&last), "done"),
            _ => assert_error(&last, RpcError::INTERNAL_ERROR, &[]),
        }
        assert!(answer.has_ended());
        assert_eq!(world.clock.tasks(), 0);
    }
}

#[test]
fn streams_end_at_once_and_a_listener_gets_its_result() {
    let (world, signal) = world();
    let mut standing = world.send(world.session().get());
    let mut listening = world.send(post_modern(listen()));
    signal.cancel();
    assert!(standing.has_ended() && listening.has_ended());
    assert!(listening.messages().pop().unwrap()["result"].is_object());
}

#[test]
fn a_slow_reader_still_gets_all_of_a_finished_call() {
    let (world, signal) = world();
    let mut answer = world.send(world.session().post(call(1, "work", json!({"burst": 40}))));
    signal.cancel();
    world.wait(9);
    assert_eq!(answer.messages().len(), 41);
}

#[test]
fn closing_the_server_cancels_every_call_at_once() {
    let (world, _) = world();
    let requests = [post_modern(sleep(9)), world.session().post(sleep(9))];
    let mut answers = requests.map(|it| world.send(it));
    world.server.close();
    assert!(answers.iter_mut().all(Exchange::has_ended));
    assert_eq!(world.log(), ["cancelled"; 2]);
    assert_eq!(world.status(post_modern(echo(""))), 503);
    assert!(matches!(HttpService::new(&world.server, HttpOptions::new()), Err(ServeError::Closed)));
}
