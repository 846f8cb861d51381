//! Every trait that a user can implement, with only the methods that it requires.

use std::{
    io,
    task::{Context, Poll},
    time::Duration,
};

use bytes::Bytes;
use http::{Request, Response, request, response};
use mcp_engine::{
    BoxError, Client, Now, Server, Tool,
    client::{AuthContext, Authorizer, ClientError, HttpTarget, OAuth},
    oauth::{
        Challenge, CredentialStore, Credentials, Effect, Flow, Input, MemoryCredentialStore,
        OAuthConfig, PrivateKey, Secret, Signer, StoreKey, Verdict,
    },
    runtime::{BoxFuture, Cancellation, Runtime},
    server::{
        AuthError, AuthMetadata, AuthProvider, BearerToken, ChangeBus, ChangeSink, HandleOptions,
        Identity, RequestTransport,
    },
    tasks::{MemoryStore, Record, StoreError, TaskStore, check_store},
    testing::Clock,
    transport::{
        ByteSink, ByteSource, Fetch, Launcher, MessageTransport, PublicOnly, Streams,
        TransportEvent,
    },
    wire::{self, Message, method},
};

/// A peer that has hung up.
pub struct Gone;

impl ByteSource for Gone {
    fn poll_read(&mut self, _: &mut Context<'_>, _: &mut [u8]) -> Poll<io::Result<usize>> {
        Poll::Ready(Ok(0))
    }
}

impl ByteSink for Gone {
    fn poll_write(&mut self, _: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

impl Launcher for Gone {
    fn launch(&mut self) -> io::Result<Streams> {
        Ok(Streams::new(Box::new(Gone), Box::new(Gone)))
    }

    fn stop(&mut self) -> BoxFuture<'static, String> {
        Box::pin(async { "it left".into() })
    }
}

impl Fetch for Gone {
    fn fetch(
        &self,
        request: Request<Bytes>,
    ) -> BoxFuture<'static, io::Result<Response<Box<dyn ByteSource>>>> {
        assert!(request.extensions().get::<PublicOnly>().is_none());
        Box::pin(async { Err(io::ErrorKind::ConnectionRefused.into()) })
    }
}

struct Silent;

impl MessageTransport for Silent {
    fn poll_event(&mut self, _: &mut Context<'_>) -> Poll<TransportEvent> {
        Poll::Ready(TransportEvent::Closed)
    }

    fn send(&mut self, _: Message) -> io::Result<()> {
        Ok(())
    }
}

struct OnePing;

impl RequestTransport for OnePing {
    fn serve(self: Box<Self>, server: Server) -> BoxFuture<'static, io::Result<()>> {
        Box::pin(async move {
            let scope = server
                .authorize("good", "https://example.com", &Cancellation::new())
                .await
                .unwrap();
            assert_eq!(scope.identity().principal(), "ada");
            let answer = server
                .handle(wire::Request::new(1, method::PING), HandleOptions::new().auth(scope));
            answer.await.map(drop).map_err(io::Error::other)
        })
    }
}

struct Own;

impl AuthProvider for Own {
    fn metadata(&self) -> AuthMetadata {
        AuthMetadata::new(["https://auth.example.com"]).scopes(["read"])
    }

    fn verify<'a>(
        &'a self,
        token: &'a BearerToken,
        _: &'a str,
    ) -> BoxFuture<'a, Result<Identity, AuthError>> {
        Box::pin(std::future::ready(match token.reveal() {
            "good" => Ok(Identity::new("ada")),
            "malformed" => Err(AuthError::Malformed),
            "denied" => Err(AuthError::Denied),
            "narrow" => Err(AuthError::InsufficientScope(vec!["read".into()])),
            "down" => Err(AuthError::Unavailable("down".into())),
            _ => Err(AuthError::InvalidToken),
        }))
    }
}

impl ChangeBus for Own {
    fn publish(&self, _: &str) -> Result<(), StoreError> {
        Err(StoreError::unavailable("down"))
    }

    fn subscribe(&self, sink: ChangeSink) {
        if !sink.is_closed() {
            sink.deliver("");
            sink.resync();
        }
    }
}

impl Authorizer for Own {
    fn authorize<'a>(
        &'a self,
        _: &'a AuthContext,
        _: &'a mut request::Parts,
    ) -> BoxFuture<'a, Result<(), ClientError>> {
        Box::pin(async { Ok(()) })
    }

    fn challenged<'a>(
        &'a self,
        _: &'a AuthContext,
        _: &'a request::Parts,
        _: &'a response::Parts,
    ) -> BoxFuture<'a, Result<bool, ClientError>> {
        Box::pin(async { Ok(false) })
    }
}

impl CredentialStore for Own {
    fn load(&self, key: &StoreKey) -> Result<Option<Secret>, BoxError> {
        Ok(Some(Secret::new(key.as_str())))
    }

    fn save(&self, _: &StoreKey, record: Secret) -> Result<(), BoxError> {
        Err(record.reveal().len().to_string().into())
    }
}

impl Signer for Own {
    fn algorithm(&self) -> &str {
        "ES256"
    }

    fn sign(&self, _: &[u8]) -> Result<Vec<u8>, BoxError> {
        Err("there is no key".into())
    }
}

struct Wrapped<T>(T);

impl Runtime for Wrapped<Clock> {
    fn now(&self) -> Now {
        self.0.now()
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        self.0.sleep(duration)
    }

    fn spawn(&self, future: BoxFuture<'static, ()>) {
        self.0.spawn(future)
    }

    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>) -> io::Result<()> {
        self.0.spawn_blocking(work)
    }

    fn fill_random(&self, bytes: &mut [u8]) {
        self.0.fill_random(bytes)
    }
}

impl TaskStore for Wrapped<MemoryStore> {
    fn create(&self, id: &str, record: &Record) -> Result<bool, StoreError> {
        self.0.create(id, &Record::new(record.version, record.due, record.data.clone()))
    }

    fn load(&self, id: &str) -> Result<Option<Record>, StoreError> {
        self.0.load(id)
    }

    fn swap(&self, id: &str, version: u64, record: &Record) -> Result<bool, StoreError> {
        self.0.swap(id, version, record)
    }

    fn remove(&self, id: &str, version: u64) -> Result<bool, StoreError> {
        self.0.remove(id, version)
    }

    fn due(&self, now: u64, limit: usize) -> Result<Vec<String>, StoreError> {
        self.0.due(now, limit)
    }
}

#[test]
fn a_server_listens_on_each_kind_of_transport() {
    let (clock, builder) = (Clock::new(), Server::builder("server", "1").change_bus(Own));
    let server = builder.clone().build().unwrap().with_runtime(Wrapped(clock.clone()));
    clock.run(Duration::from_secs(60), server.listen(Silent)).unwrap().unwrap();
    clock.run(Duration::from_secs(60), server.listen(Gone.launch().unwrap())).unwrap().unwrap();

    let guarded = Tool::new(|| ()).scopes(["read"]).visible_to(|it| it.has_scope("read"));
    builder.auth(Own).tool("guarded", guarded).build().unwrap().listen(OnePing).wait().unwrap();
}

#[test]
fn a_client_tries_each_kind_of_transport() {
    let client = || Client::builder("client", "1");
    let target = HttpTarget::new("https://example.com/mcp").header("x-key", "1").authorizer(Own);
    assert!(client().connect(Silent).wait().is_err());
    assert!(client().connect(Gone).wait().is_err());
    assert!(client().connect(Streams::pair().0).wait().is_err());
    assert!(client().connect(target.via(Gone)).wait().is_err());
}

#[test]
fn a_store_of_ones_own_is_checked() {
    check_store(&Wrapped(MemoryStore::default())).unwrap();
}

#[test]
fn an_oauth_flow_begins_with_discovery() {
    assert!(PrivateKey::from_pem("no key").map(|key| key.id("1")).is_err());
    let config = OAuthConfig::authorization_code("client", "http://127.0.0.1/callback")
        .credentials(Credentials::public("id"))
        .credentials(Credentials::secret("id", "secret").issuer("https://auth.example.com"))
        .metadata_document("https://example.com/client.json")
        .metadata("logo_uri", "https://example.com/logo.png")
        .scopes(["read"])
        .policy(Verdict::standard);
    let request = Request::post("https://example.com/mcp").body(()).unwrap().into_parts().0;
    let response = Response::builder().status(401).body(()).unwrap().into_parts().0;
    let mut flow =
        Flow::answer(&config, Challenge::read(&request, &response).unwrap(), None, [0; 32]);
    assert!(matches!(flow.step(Now::default(), Input::Start), Ok(Effect::Fetch(_))));

    let oauth = OAuth::new(OAuthConfig::client_credentials(Credentials::signed("id", Own)))
        .browser(|sign_in| Ok(sign_in.url().to_owned()))
        .async_browser(|sign_in| async move { Ok(sign_in.url().to_owned()) })
        .store(MemoryCredentialStore::default())
        .store(Own);
    let target =
        HttpTarget::new("https://example.com/mcp").authorizer(oauth).root_certificate("pem");
    assert_eq!(target.root_certificates().len(), 1);
}
