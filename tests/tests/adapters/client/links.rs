//! Byte streams, and the link through memory.

use std::{net::Shutdown, os::unix::net::UnixStream};

use mcp_engine::client::ClientErrorKind;

use super::*;

/// Also gives the server's end of the socket.
fn over_a_socket(adapter: Adapter, server: Server) -> (Client, UnixStream) {
    let (ours, theirs) = UnixStream::pair().unwrap();
    let [reader, writer] = [(); 2].map(|()| theirs.try_clone().unwrap());
    thread::spawn(move || mcp_engine_blocking::serve_streams(&server, reader, writer));
    let client = match adapter {
        Adapter::Tokio => TOKIO.block_on(async {
            ours.set_nonblocking(true)?;
            let (reader, writer) = tokio::net::UnixStream::from_std(ours)?.into_split();
            mcp_engine_tokio::connect_streams(builder(), reader, writer).await
        }),
        Adapter::Smol => {
            let ours = smol::net::unix::UnixStream::try_from(ours).unwrap();
            smol::block_on(mcp_engine_smol::connect_streams(builder(), ours.clone(), ours))
        }
        Adapter::Blocking => {
            mcp_engine_blocking::connect_streams(builder(), ours.try_clone().unwrap(), ours)
        }
    };
    (client.unwrap(), theirs)
}

on_every_adapter! {
    fn calls_and_cancellations_cross_byte_streams(adapter) {
        let (server, event) = server();
        assert_dropping_a_call_cancels_it(&over_a_socket(adapter, server).0, event);
    }

    fn calls_and_cancellations_cross_memory(adapter) {
        let (server, event) = server();
        let client = connect(adapter, Destination::Memory(server)).unwrap();
        assert_eq!(client.server().revision, MODERN);
        assert_dropping_a_call_cancels_it(&client, event);
    }

    fn a_call_fails_when_its_stream_ends(adapter) {
        let (server, event) = server();
        let (client, socket) = over_a_socket(adapter, server);
        let call = thread::spawn(move || client.call_tool("stuck", json!({})).wait());
        assert_eq!(event(), "started");
        socket.shutdown(Shutdown::Both).unwrap();
        assert_eq!(call.join().unwrap().unwrap_err().kind(), ClientErrorKind::Transport);
    }
}
