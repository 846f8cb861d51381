//! Configuration files as people save them. Nothing here starts a server.

#![cfg(unix)]

mod faults;
mod formats;
mod variables;

use std::{io, path::Path};

use mcp_engine_config::{Config, Endpoint, Host, Launch, Transport};

const FILE: &str = "/home/ada/shop/.vscode/mcp.json";

fn host() -> Host {
    Host::new().home("/home/ada").variable("TOKEN", "hunter2").variable("EMPTY", "")
}

fn host_with_file(path: &'static str, contents: &'static str) -> Host {
    host().files(move |asked| {
        if asked == Path::new(path) {
            Ok(contents.into())
        } else {
            Err(io::ErrorKind::NotFound.into())
        }
    })
}

/// A file whose one server is called `it`.
fn one(entry: &str, host: &Host) -> Config {
    Config::parse(FILE, format!(r#"{{"servers": {{"it": {entry}}}}}"#), host).unwrap()
}

#[track_caller]
fn launch(config: &Config) -> Launch {
    match config.get("it").map(|it| &it.transport) {
        Some(Transport::Stdio(launch)) => launch.clone(),
        _ => panic!("{config:?}"),
    }
}

#[track_caller]
fn endpoint(config: &Config) -> Endpoint {
    match config.get("it").map(|it| &it.transport) {
        Some(Transport::Http(endpoint)) => endpoint.clone(),
        _ => panic!("{config:?}"),
    }
}

fn names(config: &Config) -> Vec<&str> {
    config.entries().map(|it| it.name.as_str()).collect()
}
