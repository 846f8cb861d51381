//! A transport that brings single requests, each with a token, as a job queue or an RPC framework
//! does. It has the server check the token, and then handle the message.

use std::io;

use futures_channel::{mpsc, oneshot};
use futures_util::StreamExt;
use mcp_engine::{
    BoxError, Context, Server, Tool,
    runtime::{BoxFuture, Cancellation, Deferred, Runtime, System},
    server::{
        AuthError, AuthMetadata, AuthProvider, BearerToken, HandleOptions, Identity,
        RequestTransport,
    },
    wire::{CallToolResult, Message, Request, Response, method},
};
use serde_json::json;

/// The name that tokens for this server are issued for.
const RESOURCE: &str = "https://jobs.example.com/mcp";
const JOBS_AT_ONCE: usize = 64;

struct Job {
    token: String,
    message: Message,
    reply: oneshot::Sender<Result<Option<Response>, BoxError>>,
}

struct Queue(mpsc::Receiver<Job>);

impl RequestTransport for Queue {
    fn serve(self: Box<Self>, server: Server) -> BoxFuture<'static, io::Result<()>> {
        Box::pin(async move {
            let work = async |Job { token, message, reply }| {
                _ = reply.send(answer(&server, &token, message).await);
            };
            self.0.for_each_concurrent(JOBS_AT_ONCE, work).await;
            Ok(())
        })
    }
}

async fn answer(
    server: &Server,
    token: &str,
    message: Message,
) -> Result<Option<Response>, BoxError> {
    let scope = server.authorize(token, RESOURCE, &Cancellation::new()).await?;
    Ok(server.handle(message, HandleOptions::new().auth(scope)).await?)
}

/// Knows one token. `mcp-engine-jwt` verifies real ones.
struct OneToken;

impl AuthProvider for OneToken {
    fn metadata(&self) -> AuthMetadata {
        AuthMetadata::new(["https://auth.example.com"])
    }

    fn verify<'a>(
        &'a self,
        token: &'a BearerToken,
        _: &'a str,
    ) -> BoxFuture<'a, Result<Identity, AuthError>> {
        let identity = (token.reveal() == "open-sesame").then(|| Identity::new("worker-7"));
        Box::pin(async { identity.ok_or(AuthError::InvalidToken) })
    }
}

/// Starts a server, and gives the queue that it takes jobs from.
fn serve() -> Result<mpsc::Sender<Job>, BoxError> {
    let whoami = Tool::new(|cx: Context| cx.identity().map_or("", Identity::principal).to_owned());
    let server = Server::builder("jobs", "1.0.0").auth(OneToken).tool("whoami", whoami).build()?;
    let (jobs, queue) = mpsc::channel(JOBS_AT_ONCE);
    let serving = server.listen(Queue(queue));
    System::new().spawn(Box::pin(async {
        if let Err(error) = serving.await {
            eprintln!("{error}");
        }
    }));
    Ok(jobs)
}

fn whoami(jobs: &mut mpsc::Sender<Job>, token: &str) -> Result<String, BoxError> {
    let message = Request::new(1, method::TOOLS_CALL).params(json!({"name": "whoami"}))?.into();
    let (reply, replied) = oneshot::channel();
    jobs.try_send(Job { token: token.into(), message, reply }).map_err(|_| "the queue is full")?;
    let response = Deferred::new(replied).wait()??.ok_or("the request was cancelled")?;
    Ok(serde_json::from_value::<CallToolResult>(response.outcome?)?.text())
}

fn main() -> Result<(), BoxError> {
    println!("{}", whoami(&mut serve()?, "open-sesame")?);
    Ok(())
}

#[test]
fn only_a_job_with_a_good_token_reaches_the_tool() {
    let mut jobs = serve().unwrap();
    let refusal = whoami(&mut jobs, "guess").unwrap_err();
    assert!(matches!(refusal.downcast_ref(), Some(AuthError::InvalidToken)), "{refusal}");
    assert_eq!(whoami(&mut jobs, "open-sesame").unwrap(), "worker-7");
}
