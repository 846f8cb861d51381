//! Many calls at once, on real threads.

use std::{
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    os::unix::net::UnixStream,
    sync::{
        Arc, Barrier,
        atomic::{AtomicUsize, Ordering::SeqCst},
        mpsc,
    },
    thread,
    time::Duration,
};

use mcp_engine::{
    Context, HandlerError, Limits, Server, Tool,
    runtime::Cancellation,
    server::{HttpOptions, LocalHost},
};
use serde_json::{Value, json};

use crate::{
    http::post_call,
    peer::{PATIENCE, Peer, call, text},
};

const LARGE: usize = 1 << 20;

fn serve(server: Server) -> Peer {
    let (socket, theirs) = UnixStream::pair().unwrap();
    thread::spawn(move || {
        mcp_engine_blocking::serve_streams(&server, theirs.try_clone().unwrap(), theirs)
    });
    Peer::new(socket.try_clone().unwrap(), socket)
}

/// A handler of large results, which counts them.
fn maker(made: &Arc<AtomicUsize>) -> impl Fn() -> String + Clone + use<> {
    let made = made.clone();
    move || {
        made.fetch_add(1, SeqCst);
        "x".repeat(LARGE)
    }
}

/// Sends a burst for `tool`, and reads it in full, never far behind its making.
fn assert_burst_is_paced(tool: Tool, made: &AtomicUsize) {
    let limits = Limits::default().output_bytes(8 * LARGE);
    let server = Server::builder("test", "1").limits(limits).tool("large", tool).build().unwrap();
    let (mut socket, theirs) = UnixStream::pair().unwrap();
    thread::spawn(move || {
        mcp_engine_blocking::serve_streams(&server, theirs.try_clone().unwrap(), theirs)
    });
    let calls = (0..100).map(|id| format!("{}\n", call(id, "large", json!({}))));
    socket.write_all(String::from_iter(calls).as_bytes()).unwrap();
    socket.shutdown(std::net::Shutdown::Write).unwrap();
    thread::sleep(Duration::from_millis(300));
    let lines = std::io::BufRead::lines(std::io::BufReader::new(socket));
    let mut read = 0;
    for line in lines {
        assert!(made.load(SeqCst) - read <= 48, "{made:?} made and {read} read");
        assert!(line.unwrap().len() > LARGE);
        read += 1;
    }
    assert_eq!(read, 100);
}

#[test]
fn a_burst_of_large_results_waits_for_its_reader_wherever_its_handler_runs() {
    let made = Arc::default();
    assert_burst_is_paced(Tool::new(maker(&made)), &made);

    let made = Arc::default();
    let make = maker(&made);
    assert_burst_is_paced(Tool::new(move || async move { make() }), &made);

    let (made, (sender, tools)) = (Arc::default(), mpsc::channel());
    let make = maker(&made);
    thread::spawn(move || {
        let mut host = LocalHost::new();
        sender.send(Tool::new(host.handler(make))).unwrap();
        smol::block_on(host.run())
    });
    assert_burst_is_paced(tools.recv().unwrap(), &made);
}

#[test]
fn synchronous_handlers_that_wait_for_each_other_all_get_threads() {
    let gate = Arc::new(Barrier::new(100));
    let meet = Tool::new(move || _ = gate.wait());
    let mut peer = serve(Server::builder("test", "1").tool("meet", meet).build().unwrap());
    (0..100).for_each(|id| peer.send(&call(id, "meet", json!({}))));
    assert!((0..100).all(|_| peer.next().unwrap()["result"].is_object()));
}

#[test]
fn a_connection_that_blocks_all_its_threads_leaves_some_for_another() {
    let (gate, (sender, started)) = (Cancellation::new(), mpsc::channel());
    let its_gate = gate.clone();
    let block = Tool::new(move || {
        _ = sender.send(());
        its_gate.cancelled().wait();
    });
    let server = Server::builder("test", "1").limits(Limits::default().threads(32));
    let server = server.tool("block", block).tool("quick", Tool::new(|| "soon")).build().unwrap();
    let (mut noisy, mut quiet) = (serve(server.clone()), serve(server));
    (0..64).for_each(|id| noisy.send(&call(id, "block", json!({}))));
    (0..30).for_each(|_| started.recv_timeout(PATIENCE).unwrap());
    assert_eq!(text(&quiet.ask(&call(1, "quick", json!({})))), "soon");
    gate.cancel();
    assert!((0..64).all(|_| noisy.next().unwrap()["result"].is_object()));
}

#[test]
fn a_tokio_with_several_threads_answers_every_accepted_call_at_shutdown() {
    let (signal, accepted) = (Cancellation::new(), Arc::new(AtomicUsize::new(0)));
    let (its_signal, its_count) = (signal.clone(), accepted.clone());
    let count = move || {
        if its_count.fetch_add(1, SeqCst) == 1000 {
            its_signal.cancel();
        }
    };
    let also_count = count.clone();
    let nap = Tool::new(move |cx: Context| async move {
        count();
        cx.sleep(Duration::from_millis(20)).await?;
        Ok::<_, HandlerError>("done")
    });
    let block = Tool::new(move || {
        also_count();
        thread::sleep(Duration::from_millis(5));
        "done"
    });
    let server = Server::builder("test", "1").limits(Limits::default().shutdown_grace(PATIENCE));
    let server = server.tool("nap", nap).tool("block", block).build().unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();

    // Each calls until the server turns it away, and counts its results.
    let client = move |tool| {
        let request = post_call(&call(1, tool, json!({})));
        let request = request.replacen("\r\n", "\r\nconnection: close\r\n", 1);
        let answer = || {
            let (mut socket, mut response) = (TcpStream::connect(address).ok()?, String::new());
            socket.write_all(request.as_bytes()).ok()?;
            socket.read_to_string(&mut response).ok()?;
            let body = response.strip_prefix("HTTP/1.1 200")?.split_once("\r\n\r\n")?.1;
            assert_eq!(text(&body.parse::<Value>().unwrap()), "done");
            Some(())
        };
        std::iter::from_fn(answer).count()
    };
    let tools = ["nap", "block"].repeat(32);
    let clients = Vec::from_iter(tools.into_iter().map(|tool| thread::spawn(move || client(tool))));
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(4).enable_all().build();
    // The runtime ends as soon as the server returns, as it does in a `main`.
    runtime.unwrap().block_on(async {
        listener.set_nonblocking(true).unwrap();
        let listener = tokio::net::TcpListener::from_std(listener).unwrap();
        let options = HttpOptions::new().shutdown(signal);
        mcp_engine_tokio::serve_http(&server, listener, options).await.unwrap();
    });
    let answered: usize = clients.into_iter().map(|client| client.join().unwrap()).sum();
    assert_eq!(answered, accepted.load(SeqCst));
    assert!(answered > 1000);
}
