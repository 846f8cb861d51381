//! Byte streams, and both kinds of transport that a user can write.

use std::{
    collections::VecDeque,
    io::{self, ErrorKind},
    task::{self, Poll},
};

use mcp_engine::transport::{MessageTransport, TransportEvent};

use super::*;

/// Reports these events, and then that it is closed.
pub struct Script(pub VecDeque<TransportEvent>, pub mpsc::Sender<Message>);

impl MessageTransport for Script {
    fn poll_event(&mut self, _: &mut task::Context<'_>) -> Poll<TransportEvent> {
        Poll::Ready(self.0.pop_front().unwrap_or(TransportEvent::Closed))
    }

    fn send(&mut self, message: Message) -> io::Result<()> {
        self.1.send(message).map_err(io::Error::other)
    }
}

/// A request transport that runs this function.
pub struct Requests<F>(pub F);

impl<F, R> RequestTransport for Requests<F>
where
    F: FnOnce(Server) -> R + Send + 'static,
    R: Future<Output = io::Result<()>> + Send + 'static,
{
    fn serve(self: Box<Self>, server: Server) -> BoxFuture<'static, io::Result<()>> {
        Box::pin(self.0(server))
    }
}

fn sleeper() -> Tool {
    Tool::new(|count: Count, cx: Context| cx.sleep(Duration::from_secs(count.n as u64)))
}

fn burst(count: i32) -> String {
    (0..count).map(|id| format!("{}\n", call_t(id))).collect()
}

#[test]
fn a_message_transport_reports_messages_parse_errors_errors_and_its_close() {
    let (log, (sender, sent)) = (Log::default(), mpsc::channel());
    let its_log = log.clone();
    let server = builder(Tool::new(|| "done")).on_diagnostic(move |it| its_log.push(it)).build();
    let events = [
        TransportEvent::ParseError("garbled".into()),
        TransportEvent::Error("hiccup".into()),
        TransportEvent::Message(message(call_t(1))),
    ];
    let server = server.unwrap();
    let server = server.with_runtime(Outside::default());
    Task::start(server.listen(Script(events.into(), sender))).join().unwrap();
    let sent: Vec<_> = sent.iter().map(|message| json!(message)).collect();
    assert_eq!(ids(&sent), json!([null, 1]));
    assert_error(&sent[0], -32700, &["garbled"]);
    assert_eq!(text(&sent[1]), "done");
    assert_mentions(log.take().join("\n"), &["garbled", "hiccup"]);
}

#[test]
fn a_message_transport_that_cannot_send_ends_with_its_error() {
    let script = Script([TransportEvent::Message(message(ping(1)))].into(), mpsc::channel().0);
    assert!(matches!(serve(sleeper()).listen(script).wait(), Err(ServeError::Io(_))));
}

#[test]
fn a_request_transport_is_handed_the_server() {
    let transport = Requests(|server: Server| async move {
        let response = server.handle(message(call_t(1)), HandleOptions::new()).await;
        Err(io::Error::other(response.unwrap().unwrap().outcome.unwrap().to_string()))
    });
    assert_mentions(serve(Tool::new(|| "done")).listen(transport).wait().unwrap_err(), &["done"]);
}

#[test]
fn when_input_ends_quick_calls_are_answered_and_long_ones_cancelled_after_two_seconds() {
    let mut client = Connection::to(&serve(sleeper()));
    let lines = [1, 60].map(|n| modern(call(n, "t", json!({"n": n}))).to_string()).join("\n");
    client.with(|world| (world.input, world.ended) = (lines.into_bytes().into(), true));
    client.advance(Duration::from_secs(1));
    assert_eq!(only(client.output())["result"]["content"], json!([]));
    assert!(!client.task.settle());
    client.advance(Duration::from_secs(1));
    assert_error(&only(client.output()), -32603, &["shutting down"]);
    client.task.join().unwrap();
}

#[test]
fn a_burst_larger_than_the_queue_is_all_served() {
    for tool in
        [Tool::new(|| "done"), Tool::new(|| "done").inline(), Tool::new(|| async { "done" })]
    {
        let limits = Limits::default().running_calls(2).queued_calls(2).unsent_bytes(500);
        let mut client = Connection::to(&builder(tool).limits(limits).build().unwrap());
        client.send(burst(500));
        assert!(client.receive(500).iter().all(|response| text(response) == "done"));
    }
}

#[test]
fn a_cancel_gets_past_a_stalled_queue() {
    let (log, limits) = (Log::default(), Limits::default().running_calls(1).queued_calls(1));
    let mut client = Connection::to(&builder(log.waiter()).limits(limits).build().unwrap());
    client.send(format_args!("{}{}", burst(3), cancel(0)));
    assert_eq!(log.take(), [""; 0]);
    client.advance(Duration::from_millis(500));
    assert_error(&only(client.output()), -32603, &["busy"]);
    assert_eq!(log.take(), ["cancelled"]);
}

#[test]
fn responses_that_are_ready_together_share_a_write() {
    let mut client = Connection::to(&serve(Tool::new(|| "done").inline()));
    client.send(burst(20));
    assert_eq!((client.output().len(), client.with(|world| world.writes)), (20, 1));
}

#[test]
fn a_peer_that_does_not_read_stops_input_and_later_gets_everything() {
    let limits = Limits::default().unsent_bytes(1000);
    let server = builder(Tool::new(|| "done").inline()).limits(limits).build().unwrap();
    let mut client = Connection::to(&server);
    client.with(|world| world.room = Some(0));
    client.send(burst(1000));
    assert!(client.with(|world| !world.input.is_empty()));
    client.with(|world| (world.room, world.ended) = (Some(7), true));
    assert_eq!(ids(&client.output()), Value::from_iter(0..1000));
    client.task.join().unwrap();
}

#[test]
fn a_failed_write_cancels_the_calls_and_a_hang_up_is_no_error() {
    for (kind, clean) in [(ErrorKind::BrokenPipe, true), (ErrorKind::StorageFull, false)] {
        let log = Log::default();
        let mut client = Connection::to(&serve(log.waiter()));
        client.with(|world| world.write_error = Some(kind));
        client.send(format_args!("{}\n{}", call_t(1), ping(2)));
        assert_eq!(client.task.join().is_ok(), clean);
        assert_eq!(log.take(), ["cancelled"]);
    }
}

#[test]
fn an_interruption_is_retried_and_another_read_error_is_reported() {
    let mut client = Connection::to(&serve(sleeper()));
    let interrupted = Some(ErrorKind::Interrupted);
    client.with(|world| (world.read_error, world.write_error) = (interrupted, interrupted));
    client.send(ping(1));
    assert_eq!(ids(&client.output()), json!([1]));
    client.with(|world| world.read_error = Some(ErrorKind::InvalidData));
    assert!(matches!(client.task.join(), Err(ServeError::Io(_))));
}

#[test]
fn connections_to_one_server_share_neither_session_nor_ids() {
    let log = Log::default();
    let server = serve(log.waiter());
    let (mut first, mut second) = (Connection::to(&server), Connection::to(&server));
    first.send(initialize(LEGACY));
    first.send(call(1, "t", json!({})));
    second.send(cancel(1));
    second.send(call(1, "t", json!({})));
    assert_error(&only(second.output()), -32602, &["initialize"]);
    assert_eq!(log.take(), [""; 0]);
    drop(first);
    assert_eq!(log.take(), ["cancelled"]);
}
