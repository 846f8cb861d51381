//! What an author writes: URI templates, schemas and the endpoint's URL.

use mcp_engine::{
    ResourceTemplate, Server, Tool,
    server::{HttpOptions, HttpService},
    testing::Clock,
    wire::method,
};
use serde_json::{Value, json};

use crate::{ask, text};

/// The first part is a template, and the others are URIs.
pub fn template(parts: &[&[u8]]) {
    let Some((template, uris)) = parts.split_first() else { return };
    let echo = ResourceTemplate::new(async |variables: Value| variables.to_string());
    let server = Server::builder("server", "1").resource_template(text(template), echo);
    let (Ok(server), clock) = (server.build(), Clock::new()) else { return };
    let server = server.with_runtime(clock.clone());
    for uri in uris.iter().map(|it| text(it)) {
        let Ok(read) = ask(&server, &clock, method::RESOURCES_READ, json!({"uri": uri})) else {
            continue;
        };
        let variables: Value = read["contents"][0]["text"].as_str().unwrap().parse().unwrap();
        for variable in variables.as_object().unwrap().values() {
            let values = variable.as_array().map_or(std::slice::from_ref(variable), |it| it);
            for value in values.iter().map(|it| it.as_str().unwrap()) {
                assert!(uri.contains(value) || uri.contains('%'), "{value:?} is not in {uri:?}");
                assert!(
                    !value.starts_with('/') && value.split('/').all(|it| it != ".."),
                    "{value}"
                );
            }
        }
    }
}

/// The first part is a tool's schema, and the others are its arguments.
pub fn schema(parts: &[&[u8]]) {
    let mut values = parts.iter().filter_map(|it| serde_json::from_slice::<Value>(it).ok());
    let Some(schema) = values.next() else { return };
    let tool = Tool::new(async |input: Value| input).input_schema(schema.clone());
    let server = Server::builder("server", "1").tool("echo", tool.output_schema(schema));
    let (Ok(server), clock) = (server.build(), Clock::new()) else { return };
    let server = server.with_runtime(clock.clone());
    for arguments in values {
        drop(ask(
            &server,
            &clock,
            method::TOOLS_CALL,
            json!({"name": "echo", "arguments": arguments}),
        ));
    }
}

pub fn url(text: &str) {
    let server = Server::builder("server", "1").build().unwrap().with_runtime(Clock::new());
    let options = HttpOptions::new;
    for options in [options().url(text), options().allow_origin(text), options().allow_host(text)] {
        drop(HttpService::new(&server, options));
    }
}
