//! `Loopback`, with a browser of the test's own.

use std::{
    collections::HashMap,
    io::{self, Write},
    net::{TcpListener, TcpStream},
    sync::mpsc,
    thread,
};

use mcp_engine::BoxError;
use mcp_engine_sign_in::{Loopback, LoopbackError};
use url::Url;

fn sign_in(loopback: &Loopback) -> Result<String, BoxError> {
    loopback.sign_in(&crate::begin_sign_in(loopback.config("Test"), "https://mcp.example/mcp").1)
}

/// Runs a sign-in. The `browser` is given the listener's address, and the target that answers it.
fn browse(loopback: Loopback, browser: impl Fn(&str, &str)) -> Loopback {
    let (sender, pages) = mpsc::channel();
    let loopback = loopback.opener(move |page| Ok(sender.send(page.to_owned())?));
    thread::scope(|scope| {
        let waiting = scope.spawn(|| sign_in(&loopback).unwrap());
        let page = Url::parse(&pages.recv().unwrap()).unwrap();
        let query: HashMap<_, _> = page.query_pairs().collect();
        let answer = format!("/callback?code=%3Cscript%3E&state={}", query["state"]);
        browser(Url::parse(&query["redirect_uri"]).unwrap().authority(), &answer);
        assert_eq!(waiting.join().unwrap(), answer);
    });
    loopback
}

fn send(address: &str, request: &str) -> io::Result<String> {
    let mut stream = TcpStream::connect(address)?;
    stream.write_all(request.as_bytes())?;
    io::read_to_string(stream)
}

fn get(address: &str, target: &str) -> String {
    send(address, &format!("GET {target} HTTP/1.1\r\nHost: {address}\r\n\r\n")).unwrap()
}

fn come_back(address: &str, answer: &str) {
    let response = get(address, answer);
    assert!(response.starts_with("HTTP/1.1 200") && !response.contains("script"), "{response}");
}

#[test]
fn strays_idle_connections_and_garbage_do_not_end_the_wait() {
    _ = browse(Loopback::new().unwrap(), |address, answer| {
        let _idle = Vec::from_iter((0..40).map(|_| TcpStream::connect(address).unwrap()));
        for stray in ["/favicon.ico", "/callback?code=stale&state=old"] {
            assert!(get(address, stray).starts_with("HTTP/1.1 404"));
        }
        for garbage in ["\0\r\n\r\n".to_owned(), format!("GET /{}", "a".repeat(100_000))] {
            assert!(!send(address, &garbage).unwrap_or_default().contains("200"));
        }
        come_back(address, answer);
    });
}

#[test]
fn one_port_serves_one_sign_in_after_another() {
    let loopback = browse(Loopback::new().unwrap(), come_back);
    let first = loopback.redirect_uri().to_owned();
    assert_eq!(browse(loopback, come_back).redirect_uri(), first);
}

#[test]
fn a_fixed_port_is_needed_only_during_a_sign_in() {
    let other_program = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = other_program.local_addr().unwrap();
    let loopback = Loopback::at(format!("http://{address}/callback")).unwrap();
    let loopback = loopback.opener(|_| Err("it opened the page".into()));
    let error = sign_in(&loopback).unwrap_err().to_string();
    assert!(error.contains(&format!("cannot listen on {address}")), "{error}");
    drop(other_program);
    drop(browse(loopback, come_back));
}

#[test]
fn a_failure_to_open_the_page_ends_the_sign_in() {
    let loopback = Loopback::new().unwrap().opener(|_| Err("no display".into()));
    assert_eq!(sign_in(&loopback).unwrap_err().to_string(), "no display");
}

#[test]
fn a_redirect_uri_that_leads_elsewhere_is_refused() {
    for uri in
        ["http://app.example:8123/", "https://localhost/", "http://127.0.0.1:0/", "/callback"]
    {
        assert!(matches!(Loopback::at(uri), Err(LoopbackError::NotLoopback(_))), "{uri}");
    }
}
