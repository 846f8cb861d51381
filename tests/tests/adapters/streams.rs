//! Servers in this process, on a Unix socket.

use std::{
    net::Shutdown,
    os::unix::net::UnixStream,
    sync::{Arc, Barrier, mpsc},
    thread::{self, JoinHandle},
    time::Duration,
};

use mcp_engine::{
    Context, Server, Tool,
    server::{Progress, ServeError},
};
use mcp_engine_tests::adapter::{Adapter, tokio_runtime};
use serde_json::json;

use crate::peer::{PATIENCE, Peer, call, cancel, modern, ping, text};

fn serve(adapter: Adapter, server: &Server, socket: UnixStream) -> Result<(), ServeError> {
    match adapter {
        Adapter::Tokio => tokio_runtime()?.block_on(async {
            socket.set_nonblocking(true)?;
            let (reader, writer) = tokio::net::UnixStream::from_std(socket)?.into_split();
            mcp_engine_tokio::serve_streams(server, reader, writer).await
        }),
        Adapter::Smol => {
            let socket = smol::net::unix::UnixStream::try_from(socket)?;
            smol::block_on(mcp_engine_smol::serve_streams(server, socket.clone(), socket))
        }
        Adapter::Blocking => {
            mcp_engine_blocking::serve_streams(server, socket.try_clone()?, socket)
        }
    }
}

struct Connection {
    peer: Peer,
    socket: UnixStream,
    serving: JoinHandle<Result<(), ServeError>>,
}

fn connect(adapter: Adapter, server: &Server) -> Connection {
    let ((socket, theirs), server) = (UnixStream::pair().unwrap(), server.clone());
    let peer = Peer::new(socket.try_clone().unwrap(), socket.try_clone().unwrap());
    Connection { peer, socket, serving: thread::spawn(move || serve(adapter, &server, theirs)) }
}

fn server_with(tool: Tool) -> Server {
    Server::builder("test", "1").tool("it", tool).build().unwrap()
}

/// A synchronous tool that says when it has started, and again when it has been cancelled.
fn stuck() -> (Tool, impl Fn() -> &'static str) {
    let (events, seen) = mpsc::channel();
    let tool = Tool::new(move |cx: Context| {
        _ = events.send("started");
        cx.cancellation().cancelled().wait();
        _ = events.send("cancelled");
    });
    (tool, move || seen.recv_timeout(PATIENCE).unwrap())
}

on_every_adapter! {
    fn a_slow_synchronous_tool_delays_neither_a_ping_nor_a_cancel(adapter) {
        let (tool, event) = stuck();
        let Connection { mut peer, socket, serving } = connect(adapter, &server_with(tool));
        peer.send(&call(1, "it", json!({})));
        assert_eq!(event(), "started");
        assert_eq!(peer.ask(&ping(2))["result"], json!({}));
        peer.send(&cancel(1));
        assert_eq!(event(), "cancelled");
        socket.shutdown(Shutdown::Write).unwrap();
        serving.join().unwrap().unwrap();
        assert_eq!(peer.next(), None);
    }

    fn synchronous_tools_run_side_by_side(adapter) {
        const CALLS: usize = 16;
        let all_running = Arc::new(Barrier::new(CALLS));
        let tool = Tool::new(move || all_running.wait().is_leader().to_string());
        let Connection { mut peer, .. } = connect(adapter, &server_with(tool));
        (0..CALLS).for_each(|id| peer.send(&call(id as u64, "it", json!({}))));
        assert_eq!((0..CALLS).filter(|_| text(&peer.next().unwrap()) == "true").count(), 1);
    }

    fn progress_arrives_while_the_tool_still_runs(adapter) {
        let seen = Arc::new(Barrier::new(2));
        let its_seen = seen.clone();
        let tool = Tool::new(move |cx: Context| {
            cx.progress(Progress::new(1).total(2));
            its_seen.wait();
            "finished"
        });
        let Connection { mut peer, .. } = connect(adapter, &server_with(tool));
        peer.send(&modern(1, "tools/call", json!({"name": "it", "_meta": {"progressToken": "p"}})));
        let progress = json!({"progressToken": "p", "progress": 1, "total": 2});
        assert_eq!(peer.next().unwrap()["params"], progress);
        seen.wait();
        assert_eq!(text(&peer.next().unwrap()), "finished");
    }

    fn a_call_past_its_time_limit_is_answered_with_an_error(adapter) {
        let tool = Tool::new(std::future::pending::<()>).timeout(Duration::from_millis(5));
        let Connection { mut peer, .. } = connect(adapter, &server_with(tool));
        let response = peer.ask(&call(1, "it", json!({})));
        assert!(response["error"]["message"].as_str().unwrap().contains("call_timeout"));
    }

    fn closing_the_server_cancels_its_calls_and_ends_every_connection(adapter) {
        let (tool, event) = stuck();
        let server = server_with(tool);
        let [mut busy, mut idle] = [(); 2].map(|()| connect(adapter, &server));
        idle.peer.ask(&ping(1));
        busy.peer.send(&call(1, "it", json!({})));
        assert_eq!(event(), "started");
        server.close();
        assert_eq!(event(), "cancelled");
        assert_eq!(busy.peer.next().unwrap()["error"]["message"], "The server is shutting down");
        busy.serving.join().unwrap().unwrap();
        idle.serving.join().unwrap().unwrap();
        let late = connect(adapter, &server).serving.join().unwrap();
        assert!(matches!(late, Err(ServeError::Closed)));
    }

    fn a_peer_that_hangs_up_has_its_calls_cancelled(adapter) {
        let (tool, event) = stuck();
        let Connection { mut peer, socket, serving } = connect(adapter, &server_with(tool));
        peer.send(&call(1, "it", json!({})));
        assert_eq!(event(), "started");
        socket.shutdown(Shutdown::Both).unwrap();
        assert_eq!(event(), "cancelled");
        serving.join().unwrap().unwrap();
    }
}

#[test]
fn on_tokio_both_kinds_of_handler_can_use_tokio() {
    let asynchronous = Tool::new(async || Ok(tokio::spawn(async { "spawned" }).await?));
    let synchronous = Tool::new(|| {
        Ok(tokio::runtime::Handle::current().block_on(tokio::spawn(async { "spawned" }))?)
    });
    for tool in [asynchronous, synchronous] {
        let Connection { mut peer, .. } = connect(Adapter::Tokio, &server_with(tool));
        assert_eq!(text(&peer.ask(&call(1, "it", json!({})))), "spawned");
    }
}
