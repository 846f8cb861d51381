//! A proxy that takes every request to one address on loopback, whatever host it names.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, SocketAddr, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use super::http::listen;

pub(super) struct MockProxy {
    pub(super) address: SocketAddr,
    heads: Arc<Mutex<Vec<String>>>,
}

impl MockProxy {
    pub(super) fn to(server: SocketAddr) -> Self {
        Self::start(move |head, mut near| {
            let mut far = TcpStream::connect(server)?;
            if head.starts_with("CONNECT") {
                near.write_all(b"HTTP/1.0 200 Connection established\r\n\r\n")?;
            } else {
                far.write_all(forwarded(head, server).as_bytes())?;
            }
            let (near_again, far_again) = (near.try_clone()?, far.try_clone()?);
            thread::spawn(move || copy(near_again, far_again));
            copy(far, near)
        })
    }

    /// It gives this to every request, and waits for the client to hang up.
    pub(super) fn answering(response: &'static str) -> Self {
        Self::start(move |_, mut near| {
            near.write_all(response.as_bytes())?;
            near.shutdown(Shutdown::Write)?;
            io::copy(&mut near, &mut io::sink()).map(drop)
        })
    }

    fn start(serve: impl Fn(&str, TcpStream) -> io::Result<()> + Copy + Send + 'static) -> Self {
        let (listener, address) = listen();
        let heads = Arc::<Mutex<Vec<String>>>::default();
        let proxy = Self { address, heads: heads.clone() };
        thread::spawn(move || {
            for mut near in listener.incoming().map(Result::unwrap) {
                let heads = heads.clone();
                thread::spawn(move || {
                    let head = read_head(&mut near)?;
                    heads.lock().unwrap().push(head.clone());
                    serve(&head, near)
                });
            }
        });
        proxy
    }

    /// The head of the first request on each connection.
    pub(super) fn heads(&self) -> Vec<String> {
        self.heads.lock().unwrap().clone()
    }
}

fn read_head(stream: &mut TcpStream) -> io::Result<String> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        let mut byte = [0];
        stream.read_exact(&mut byte)?;
        head.extend(byte);
    }
    String::from_utf8(head).map_err(io::Error::other)
}

/// The server closes the connection after it, so that the proxy sees the next head too.
fn forwarded(head: &str, server: SocketAddr) -> String {
    let (first, rest) = head.split_once("\r\n").unwrap();
    let (method, url) = first.split_once(" http://").expect("the absolute form");
    let path = &url[url.find('/').unwrap()..];
    let is_kept = |line: &&str| !line.starts_with("host:") && !line.starts_with("proxy-");
    let rest = String::from_iter(rest.split_inclusive('\n').filter(is_kept));
    format!("{method} {path}\r\nhost: {server}\r\nconnection: close\r\n{rest}")
}

fn copy(mut from: TcpStream, mut to: TcpStream) -> io::Result<()> {
    _ = io::copy(&mut from, &mut to);
    to.shutdown(Shutdown::Both)
}
