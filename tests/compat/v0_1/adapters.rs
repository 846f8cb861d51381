//! The entry points of each adapter and store.

use std::{
    io,
    process::Command,
    task::{Context, Poll},
    time::Duration,
};

use mcp_engine::{
    BoxError, Client, Server, Tool,
    client::{ClientBuilder, HttpTarget},
    runtime::System,
    server::HttpOptions,
    tasks::{TaskOptions, check_store},
};
use mcp_engine_redis::{RedisOptions, RedisStore};
use mcp_engine_sqlite::{SqliteOptions, SqliteStore};

use crate::traits::Gone;

const ADDRESS: &str = "127.0.0.1:0";

fn server() -> Server {
    Server::builder("server", "1").tool("noon", Tool::new(|| "12:00")).build().unwrap()
}

fn builder() -> ClientBuilder {
    Client::builder("client", "1")
}

fn target() -> HttpTarget {
    HttpTarget::new("https://example.com/mcp")
}

/// A future that a multi-threaded executor can spawn must stay one.
fn send<T: Send>(future: T) -> T {
    future
}

#[test]
fn each_adapter_connects_to_a_server_in_memory() -> Result<(), BoxError> {
    let blocking = mcp_engine_blocking::connect_server(builder(), &server())?;
    let smol = smol::block_on(send(mcp_engine_smol::connect_server(builder(), &server())))?;
    for client in [blocking, smol] {
        assert_eq!(client.call_tool("noon", ()).wait()?.text(), "12:00");
    }
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let client = send(mcp_engine_tokio::connect_server(builder(), &server())).await?;
        assert_eq!(send(client.call_tool("noon", ()).into_future()).await?.text(), "12:00");
        Ok(())
    })
}

fn blocking() -> Result<(), BoxError> {
    use mcp_engine_blocking::*;
    serve_stdio(&server())?;
    serve_streams(&server(), io::empty(), io::sink())?;
    serve_http(&server(), std::net::TcpListener::bind(ADDRESS)?, HttpOptions::default())?;
    connect_child(builder(), Command::new("server"))?;
    connect_child(builder(), Program::new(Command::new("server")).forward_stderr(io::sink()))?;
    connect_streams(builder(), io::empty(), io::sink())?;
    connect_http(builder(), target())?;
    Ok(())
}

async fn on_smol() -> Result<(), BoxError> {
    use mcp_engine_smol::*;
    let server = server().with_runtime(Smol::new());
    send(serve_stdio(&server)).await?;
    send(serve_streams(&server, smol::io::empty(), smol::io::sink())).await?;
    send(serve_http(&server, smol::net::TcpListener::bind(ADDRESS).await?, HttpOptions::new()))
        .await?;
    send(connect_child(builder(), Program::new(Command::new("server")))).await?;
    send(connect_streams(builder(), smol::io::empty(), smol::io::sink())).await?;
    send(connect_http(builder(), target())).await?;
    Ok(())
}

async fn on_tokio() -> Result<(), BoxError> {
    use mcp_engine_tokio::*;
    let server = server().with_runtime(Tokio::current());
    let halves = async || tokio::net::TcpStream::connect(ADDRESS).await.map(|it| it.into_split());
    let ((reader, writer), (other_reader, other_writer)) = (halves().await?, halves().await?);
    send(serve_stdio(&server)).await?;
    send(serve_streams(&server, reader, writer)).await?;
    send(serve_http(&server, tokio::net::TcpListener::bind(ADDRESS).await?, HttpOptions::new()))
        .await?;
    send(connect_child(builder(), Program::new(Command::new("server")))).await?;
    send(connect_streams(builder(), other_reader, other_writer)).await?;
    send(connect_http(builder(), target())).await?;
    Ok(())
}

impl mcp_engine_hyper::Listener for Gone {
    type Stream = Gone;

    fn poll_accept(&mut self, _: &mut Context<'_>) -> Poll<io::Result<Gone>> {
        Poll::Pending
    }
}

async fn an_adapter_of_ones_own() -> Result<(), BoxError> {
    use mcp_engine_stdio::{Child, Program, Stdio, sink, source};
    let (stdio, child) = (Stdio::claim()?, Child::new(Program::new(Command::new("server"))));
    #[cfg(unix)]
    let (stdio, child) = (stdio.polled(source, sink)?, child.polled(source, sink));
    stdio.serve(&server()).await?;
    builder().connect(child).await?;
    mcp_engine_hyper::serve(&server(), System::new(), Gone, HttpOptions::new()).await?;
    mcp_engine_hyper::connect(builder(), target(), System::new(), |_| async { Ok(Gone) }).await?;
    Ok(())
}

#[test]
fn sqlite_is_a_store() -> Result<(), BoxError> {
    let folder = tempfile::tempdir()?;
    let options = SqliteOptions::new().timeout(Duration::from_secs(60)).max_bytes(1 << 30);
    drop(SqliteStore::open(folder.path().join("tasks.db"))?);
    Ok(check_store(&SqliteStore::open_with(folder.path().join("tasks.db"), options)?)?)
}

fn redis_is_a_store_and_a_bus(url: &str) -> Result<Server, BoxError> {
    let options = RedisOptions::new().prefix("mcp").timeout(Duration::from_secs(60));
    let tasks = TaskOptions::new().store(RedisStore::open(url)?);
    Ok(Server::builder("server", "1")
        .tasks(tasks)
        .change_bus(RedisStore::open_with(url, options)?)
        .build()?)
}
