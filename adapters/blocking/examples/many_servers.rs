//! Connects to every server in a host's configuration file, and offers their tools as one list.
//!
//! Give it the file. Then type `tools`, `servers`, or a call: `time/get_current_time {"timezone": "UTC"}`.

use std::{env, io};

use mcp_engine::{BoxError, Client};
use mcp_engine_config::{Config, Servers};
use serde_json::Value;

/// Each tool goes by its server's name and its own, since two servers may use one name.
fn tools(servers: &Servers) -> String {
    let mut merged = Vec::new();
    for (server, client) in servers.iter() {
        match client.list_tools().wait() {
            Ok(tools) => merged.extend(tools.iter().map(|tool| format!("{server}/{}", tool.name))),
            Err(error) => eprintln!("{server}: {error}"),
        }
    }
    merged.join(" ")
}

fn processes(servers: &Servers) -> String {
    let children = servers.iter().filter_map(|(name, client)| Some((name, client.process_id()?)));
    Vec::from_iter(children.map(|(name, id)| format!("{name}={id}"))).join(" ")
}

fn call(servers: &Servers, line: &str) -> Result<String, BoxError> {
    let (name, arguments) = line.split_once(' ').unwrap_or((line, "{}"));
    let (server, tool) = name.rsplit_once('/').ok_or("write SERVER/TOOL and its arguments")?;
    let client = servers.get(server).ok_or("there is no such server")?;
    Ok(client.call_tool(tool, arguments.parse::<Value>()?).wait()?.text())
}

fn main() -> Result<(), BoxError> {
    let config = Config::load(env::args_os().nth(1).ok_or("name a configuration file")?)?;
    // Each client is supervised, so a server that dies is started again.
    let servers = mcp_engine_blocking::connect_all(Client::builder("many", "1.0.0"), &config);
    for fault in servers.faults() {
        eprintln!("{fault}");
    }
    for line in io::stdin().lines() {
        let answer = match line?.trim() {
            "tools" => tools(&servers),
            "servers" => processes(&servers),
            line => call(&servers, line).unwrap_or_else(|error| format!("error: {error}")),
        };
        println!("{}", answer.replace('\n', " "));
    }
    servers.close().wait();
    Ok(())
}
