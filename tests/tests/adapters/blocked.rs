//! An async handler that blocks holds up no other call, where the runtime has several threads.

use std::{
    os::unix::net::UnixStream,
    sync::{Arc, Barrier, mpsc},
    thread,
};

use mcp_engine::{
    Server, Tool,
    runtime::{Runtime, System},
};
use serde_json::json;

use crate::peer::{PATIENCE, Peer, call, text};

/// `stuck` returns only once `quick` has been answered.
fn assert_not_held_up(serve: impl FnOnce(Server, UnixStream) + Send + 'static) {
    let gate = Arc::new(Barrier::new(2));
    let its_gate = gate.clone();
    let stuck = Tool::new(move || async move {
        its_gate.wait();
        its_gate.wait();
        "late"
    });
    let server =
        Server::builder("test", "1").tool("stuck", stuck).tool("quick", Tool::new(async || "soon"));
    let (socket, theirs) = UnixStream::pair().unwrap();
    thread::spawn(|| serve(server.build().unwrap(), theirs));
    let mut peer = Peer::new(socket.try_clone().unwrap(), socket);
    peer.send(&call(1, "stuck", json!({})));
    gate.wait();
    assert_eq!(text(&peer.ask(&call(2, "quick", json!({})))), "soon");
    gate.wait();
    assert_eq!(text(&peer.next().unwrap()), "late");
}

#[test]
fn on_a_tokio_with_several_threads() {
    assert_not_held_up(|server, socket| {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
        let serve = async move {
            socket.set_nonblocking(true).unwrap();
            let (reader, writer) = tokio::net::UnixStream::from_std(socket).unwrap().into_split();
            drop(mcp_engine_tokio::serve_streams(&server, reader, writer).await);
        };
        runtime.unwrap().block_on(async { tokio::spawn(serve).await.unwrap() });
    });
}

#[test]
fn on_plain_threads() {
    assert_not_held_up(|server, socket| {
        drop(mcp_engine_blocking::serve_streams(&server, socket.try_clone().unwrap(), socket));
    });
}

#[test]
fn a_task_of_the_system_runtime_runs_while_another_blocks() {
    let (sender, receiver) = mpsc::channel();
    let (done, is_done) = mpsc::channel();
    System::new()
        .spawn(Box::pin(async move { done.send(receiver.recv_timeout(PATIENCE)).unwrap() }));
    System::new().spawn(Box::pin(async move { _ = sender.send(()) }));
    assert_eq!(is_done.recv(), Ok(Ok(())));
}

#[test]
fn a_handler_stays_on_the_executor_that_polls_a_server_with_no_runtime_of_its_own() {
    let tool = Tool::new(async || tokio::runtime::Handle::try_current().is_ok().to_string());
    let server = Server::builder("test", "1").tool("it", tool).build().unwrap();
    let (ours, theirs) = mcp_engine::transport::Streams::pair();
    thread::spawn(move || {
        mcp_engine_tests::adapter::tokio_runtime().unwrap().block_on(server.listen(theirs))
    });
    let client = mcp_engine::Client::builder("test", "1").connect(ours).wait().unwrap();
    assert_eq!(client.call_tool("it", ()).wait().unwrap().text(), "true");
}
