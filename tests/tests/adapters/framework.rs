//! The service in axum, as people write it.

use std::{net::SocketAddr, time::Duration};

use axum::{Router, extract::ConnectInfo};
use mcp_engine::{
    Client, Context, Server, Tool,
    client::HttpTarget,
    runtime::Cancellation,
    server::{Change, HttpOptions, HttpService, List},
    version::Revision,
};
use tokio::{net::TcpListener, task::JoinHandle, time::timeout};

use crate::peer::PATIENCE;

const REVISIONS: [Revision; 3] =
    [Revision::V2025_06_18, Revision::V2025_11_25, Revision::V2026_07_28];

fn service() -> HttpService {
    service_until(std::future::pending::<()>())
}

fn service_until(signal: impl Future + Send + 'static) -> HttpService {
    let peer = Tool::new(async |cx: Context| {
        tokio::time::sleep(Duration::from_millis(1)).await;
        format!("{:?}", cx.http().and_then(|request| request.peer()).map(|it| it.ip()))
    });
    let server = Server::builder("test", "1").changing(List::Tools).tool("peer", peer);
    let service =
        mcp_engine_tokio::http_service(&server.build().unwrap(), HttpOptions::new(), signal);
    service.unwrap().peer_from(|info: &ConnectInfo<SocketAddr>| info.0)
}

async fn serve(
    app: Router,
    signal: impl Future<Output = ()> + Send + 'static,
) -> (SocketAddr, JoinHandle<()>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let app = app.into_make_service_with_connect_info::<SocketAddr>();
    let serving = axum::serve(listener, app).with_graceful_shutdown(signal);
    (address, tokio::spawn(async { serving.await.unwrap() }))
}

async fn connect(url: &str, revision: Revision) -> Client {
    let client = Client::builder("test", "0").revisions([revision]);
    mcp_engine_tokio::connect_http(client, HttpTarget::new(url)).await.unwrap()
}

#[tokio::test]
async fn each_way_of_mounting_serves_each_era_on_tokio() {
    let app = Router::new()
        .nest_service("/mcp", service())
        .route_service("/tools", service())
        .nest("/api", Router::new().nest_service("/v1", service()))
        .fallback_service(service());
    let (address, _) = serve(app, std::future::pending()).await;
    for path in ["/mcp", "/mcp/", "/tools", "/api/v1", "/"] {
        for revision in REVISIONS {
            let client = connect(&format!("http://{address}{path}"), revision).await;
            let peer = client.call_tool("peer", ()).await.unwrap().text();
            assert_eq!(peer, "Some(127.0.0.1)", "{path} in {revision}");
        }
    }
}

#[tokio::test]
async fn a_graceful_shutdown_does_not_wait_for_streams() {
    let signal = Cancellation::new();
    let app = Router::new().nest_service("/mcp", service_until(signal.cancelled()));
    let (address, serving) = serve(app, signal.cancelled()).await;
    let mut listeners = Vec::new();
    for revision in REVISIONS {
        let client = connect(&format!("http://{address}/mcp"), revision).await;
        listeners.push((client.subscribe([Change::List(List::Tools)]).await.unwrap(), client));
    }
    signal.cancel();
    timeout(PATIENCE, serving).await.unwrap().unwrap();
}
