//! `mcp-engine gateway`.

mod http;

use std::{env, path::Path, time::Duration};

use mcp_engine::{
    Client, Server,
    client::{ClientBuilder, Diagnostic},
    runtime::Cancellation,
    server::{ServerBuilder, Upstream},
};
use mcp_engine_config::Config;

use self::http::Listener;
use crate::{
    Connections, Failure, Signals,
    arguments::Gateway,
    connections::{builder, first_attempt},
    output,
    target::Way,
};

/// How long the one server may take to say who it is, before the gateway serves under a name of its own.
const INTRODUCTION: Duration = Duration::from_secs(15);

/// The files that the gateways above this process serve, since a host's file may name the gateway itself.
const OUTER_CONFIGS: &str = "MCP_ENGINE_GATEWAY_CONFIGS";

pub async fn run(
    gateway: Gateway,
    connections: &Connections,
    mut signals: Signals,
) -> Result<(), Failure> {
    // Before any child is started, since it may be refused.
    let listener = Listener::open(&gateway.http).await?;
    let mut builder = match &gateway.config {
        Some(file) => many_servers(file, &gateway, connections).await?,
        None => match signals.interrupt(one_server(&gateway, connections)).await {
            // A signal is how a gateway is stopped, whether or not it has begun to serve.
            Err(Failure::Signal(_)) => return Ok(()),
            connected => connected?,
        },
    };
    if listener.is_some() {
        builder = http::authorize(builder, &gateway.http)?;
    }
    let server = builder.limits(gateway.target.limits()).build().map_err(Failure::usage)?;

    let stop = Cancellation::new();
    let serving = async {
        match listener {
            Some(listener) => listener.serve(&server, &gateway.http, stop.clone()).await,
            None => mcp_engine_tokio::serve_stdio(&server).await,
        }
    };
    let stopping = async {
        signals.next().await;
        match gateway.http.address {
            Some(_) => stop.cancel(),
            None => server.close(),
        }
        std::future::pending().await
    };
    let outcome = tokio::select! {
        outcome = serving => outcome,
        never = stopping => never,
    };
    server.close();
    outcome.map_err(Failure::usage)
}

async fn one_server(
    gateway: &Gateway,
    connections: &Connections,
) -> Result<ServerBuilder, Failure> {
    let way = Way::to_target(&gateway.target)?.logging(String::new());
    let builder = builder(&gateway.target).for_gateway().on_diagnostic(reporter(str::to_owned));
    let client = connections.keep(builder.clone(), &way).await.map_err(Failure::usage)?;
    // A server at a URL may be starting too, but a command that fails at once will fail again.
    if let Ok(Err(error)) = tokio::time::timeout(INTRODUCTION, first_attempt(&client)).await
        && (matches!(way, Way::Child(_)) || client.failure().is_some())
    {
        return Err(Failure::Connect(error));
    }
    Ok(Server::standing_in_for(upstream(client, builder, way, gateway, connections)))
}

async fn many_servers(
    file: &Path,
    gateway: &Gateway,
    connections: &Connections,
) -> Result<ServerBuilder, Failure> {
    let config = Config::load(file).map_err(Failure::usage)?;
    let mut outer = Vec::from_iter(env::var_os(OUTER_CONFIGS).iter().flat_map(env::split_paths));
    let own = file.canonicalize().unwrap_or(file.into());
    if outer.contains(&own) {
        return Err(Failure::usage(format!(
            "{} names this gateway itself: give the gateway a file of its own",
            file.display()
        )));
    }
    outer.push(own);
    let chain = env::join_paths(outer).unwrap_or_default();

    for fault in config.faults() {
        output::note(format_args!("mcp-engine: {fault}"));
    }
    if config.entries().next().is_none() {
        return Err(Failure::usage(format!("{} names no server that can be used", file.display())));
    }
    let mut server = Server::builder("mcp-engine", env!("CARGO_PKG_VERSION"));
    for entry in config.entries() {
        let way = Way::to_entry(entry, (OUTER_CONFIGS, chain.clone()), &gateway.target)?;
        let way = way.logging(format!("[{}] ", entry.name));
        let named = entry.clone();
        let report = reporter(move |fault| named.redact(&format!("`{}`: {fault}", named.name)));
        let client = builder(&gateway.target).for_gateway().on_diagnostic(report);
        match connections.keep(client.clone(), &way).await {
            Ok(first) => {
                server = server.forward(
                    &prefix(&entry.name),
                    upstream(first, client, way, gateway, connections),
                )
            }
            Err(error) => output::note(
                entry.redact(&format!("mcp-engine: `{}` is left out: {error}", entry.name)),
            ),
        }
    }
    Ok(server)
}

/// Hosts refuse a tool whose name has other characters.
fn prefix(entry: &str) -> String {
    entry.replace(|it: char| !it.is_ascii_alphanumeric() && !"_-.".contains(it), "_") + "__"
}

/// Writes a client's faults in the words of `explain`. A server that stays down for one reason is reported once.
fn reporter(
    explain: impl Fn(&str) -> String + Send + 'static,
) -> impl Fn(&Diagnostic) + Send + Sync {
    let (faults, to_write) = std::sync::mpsc::sync_channel::<String>(16);
    // The hook must not block, as a write to standard error may.
    std::thread::spawn(move || {
        let mut last_cause = String::new();
        for fault in to_write {
            let cause = fault.rsplit(": ").next().unwrap_or_default();
            if cause != std::mem::replace(&mut last_cause, cause.into()) {
                output::note(format_args!("mcp-engine: {}", output::one_line(&explain(&fault))));
            }
        }
    });
    move |fault| _ = faults.try_send(fault.to_string())
}

fn upstream(
    first: Client,
    builder: ClientBuilder,
    way: Way,
    gateway: &Gateway,
    connections: &Connections,
) -> Upstream {
    let upstream = Upstream::new(first);
    if !gateway.separate_callers {
        return upstream;
    }
    let connections = connections.clone();
    upstream.separate_callers(move || {
        let (connections, builder, way) = (connections.clone(), builder.clone(), way.clone());
        async move { connections.start(builder, &way).await }
    })
}
