//! Closing a server.

use super::{listen::Requests, *};

#[test]
fn close_cancels_running_work_and_ends_every_transport() {
    let log = Log::default();
    let server = log.hook(builder(log.waiter()));
    let mut client = Connection::to(&server);
    client.send(call_t(1));
    let handled = Task::start(server.handle(message(call_t(1)), HandleOptions::new()));
    let requests = Task::start(server.listen(Requests(|_| std::future::pending())));
    server.clone().close();
    assert_error(&only(client.output()), -32603, &["shutting down"]);
    client.task.join().unwrap();
    requests.join().unwrap();
    assert_eq!(handled.join().unwrap().unwrap().outcome.unwrap_err().code, -32603);
    assert_eq!(log.take(), ["cancelled"; 2]);
}

#[test]
fn close_is_final_and_may_be_repeated() {
    let server = serve(Tool::new(|| ()));
    server.close();
    server.close();
    assert!(server.is_closed());
    for outcome in [
        server.handle(message(ping(1)), HandleOptions::new()).wait().map(drop),
        server.listen(Requests(|_| async { Ok(()) })).wait(),
        Connection::to(&server).task.join(),
    ] {
        assert!(matches!(outcome, Err(ServeError::Closed)), "{outcome:?}");
    }
}

#[test]
fn close_is_safe_inside_a_handler_or_a_hook() {
    let closing = || Tool::new(|cx: Context| cx.server().close());
    let failing = Tool::new(|| Err::<(), _>("fatal".into()));
    for builder in [
        builder(closing()),
        builder(closing().inline()),
        builder(Tool::new(|cx: Context| async move { cx.server().close() })),
        builder(failing).on_error(|_, details| details.server.close()),
    ] {
        let mut client = Connection::to(&builder.build().unwrap());
        client.send(call_t(1));
        assert_eq!(ids(&client.receive(1)), json!([1]));
        client.task.join().unwrap();
    }
}

#[test]
fn close_waits_only_briefly_for_a_peer_that_does_not_read() {
    let server = serve(Tool::new(|| ()));
    let mut client = Connection::to(&server);
    client.with(|world| world.room = Some(0));
    client.send(ping(1));
    server.close();
    assert!(!client.task.settle());
    client.advance(Duration::from_secs(2));
    client.task.join().unwrap();
}
