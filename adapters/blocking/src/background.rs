//! One thread that watches the pipes and sockets of every client, started when first needed.

#[cfg(unix)]
use std::{fs::File, os::fd::OwnedFd};
use std::{
    future, io,
    sync::{Mutex, PoisonError},
    thread,
};

#[cfg(unix)]
use mcp_engine::transport::{ByteSink, ByteSource};
#[cfg(unix)]
use mio::unix::pipe;
use mio::{Interest, event::Source};

use crate::{
    reactor::Reactor,
    socket::{Socket, Watcher},
};

fn watch<T: Source>(socket: T, interest: Interest) -> io::Result<Socket<T>> {
    static WATCHER: Mutex<Option<Watcher>> = Mutex::new(None);
    match &mut *WATCHER.lock().unwrap_or_else(PoisonError::into_inner) {
        Some(watcher) => watcher.watch(socket, interest),
        none => none.insert(start()?).watch(socket, interest),
    }
}

fn start() -> io::Result<Watcher> {
    let reactor = Reactor::new()?;
    let watcher = Watcher::of(&reactor)?;
    let run = move || reactor.block_on(future::pending::<()>());
    thread::Builder::new().name("mcp-reactor".into()).spawn(run)?;
    Ok(watcher)
}

#[cfg(unix)]
pub(crate) fn pipe_source(pipe: File) -> io::Result<Box<dyn ByteSource>> {
    Ok(Box::new(watch(pipe::Receiver::from(OwnedFd::from(pipe)), Interest::READABLE)?))
}

#[cfg(unix)]
pub(crate) fn pipe_sink(pipe: File) -> io::Result<Box<dyn ByteSink>> {
    Ok(Box::new(watch(pipe::Sender::from(OwnedFd::from(pipe)), Interest::WRITABLE)?))
}

#[cfg(feature = "http-client")]
pub(crate) async fn open(address: std::net::SocketAddr) -> io::Result<Socket<mio::net::TcpStream>> {
    let stream = mio::net::TcpStream::connect(address)?;
    let mut socket = watch(stream, Interest::READABLE | Interest::WRITABLE)?;
    let finish = |stream: &mut mio::net::TcpStream| match stream.take_error()? {
        Some(error) => Err(error),
        None if stream.peer_addr().is_err() => Err(io::ErrorKind::WouldBlock.into()),
        None => {
            _ = stream.set_nodelay(true);
            Ok(())
        }
    };
    future::poll_fn(|cx| socket.poll(cx, finish)).await?;
    Ok(socket)
}
