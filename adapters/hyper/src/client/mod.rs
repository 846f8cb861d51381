//! Sends the client's requests. No task runs in the background: a connection is driven by the
//! response that waits on it and then by that response's body, so dropping either closes it.

mod body;
mod dial;
mod link;
mod open;
mod origin;
mod pool;
mod proxies;
mod proxy;
mod tls;

use std::{fmt, io, net::SocketAddr, sync::Arc};

use bytes::Bytes;
use hyper::{Request, Response, StatusCode};
use mcp_engine::{
    client::{Client, ClientBuilder, ClientError, HttpTarget, Proxy},
    runtime::{BoxFuture, Runtime},
    transport::{ByteSink, ByteSource, Fetch},
};

use self::{body::Body, dial::Dialer, origin::Origin, pool::Pool, proxies::Proxies, tls::Tls};

/// Connects a client to `target`. `open` makes one TCP connection, which is closed by being
/// dropped.
///
/// # Errors
/// If one of the target's root certificates is unusable, or as [`ClientBuilder::connect`].
pub async fn connect<F, S>(
    builder: ClientBuilder,
    target: HttpTarget,
    runtime: impl Runtime + Clone,
    open: fn(SocketAddr) -> F,
) -> Result<Client, ClientError>
where
    F: Future<Output = io::Result<S>> + Send + 'static,
    S: ByteSource + ByteSink,
{
    let fetcher = Fetcher::new(runtime.clone(), open).trusting(target.root_certificates())?;
    let fetcher = fetcher.proxy(target.get_proxy());
    builder.runtime(runtime).connect(target.via(fetcher)).await
}

/// A connection, with or without TLS.
trait Duplex: ByteSource + ByteSink {}

impl<T: ByteSource + ByteSink> Duplex for T {}

/// Makes HTTP and HTTPS requests. It trusts the system's root certificates, follows no redirect and
/// uses the [`Proxy`] that the environment names when it is made. Clones share their connections.
#[derive(Clone)]
pub struct Fetcher(Arc<Shared>);

struct Shared {
    runtime: Arc<dyn Runtime>,
    dialer: Arc<Dialer>,
    tls: Arc<Tls>,
    proxies: Arc<Proxies>,
    pool: Pool,
}

impl Fetcher {
    /// For an adapter to call. `open` makes one TCP connection, which is closed by being dropped.
    pub fn new<F, S>(
        runtime: impl Runtime,
        open: impl Fn(SocketAddr) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = io::Result<S>> + Send + 'static,
        S: ByteSource + ByteSink,
    {
        let runtime: Arc<dyn Runtime> = Arc::new(runtime);
        Self(Arc::new(Shared {
            dialer: Arc::new(Dialer::new(runtime.clone(), open)),
            tls: Arc::default(),
            proxies: Arc::new(Proxies::new(&Proxy::Environment)),
            pool: Pool::new(runtime.clone()),
            runtime,
        }))
    }

    /// Sets the root certificates, in PEM form, that it trusts beside the system's.
    ///
    /// # Errors
    /// If one of them is unusable.
    pub fn trusting(self, root_certificates: &[Vec<u8>]) -> io::Result<Self> {
        Ok(self.with(Arc::new(Tls::new(root_certificates)?), self.0.proxies.clone()))
    }

    /// Chooses a proxy, or none. One whose URL is unusable fails the requests that it would carry.
    #[must_use]
    pub fn proxy(self, proxy: &Proxy) -> Self {
        self.with(self.0.tls.clone(), Arc::new(Proxies::new(proxy)))
    }

    /// It shares no connection with `self`, since those were made under other settings.
    fn with(&self, tls: Arc<Tls>, proxies: Arc<Proxies>) -> Self {
        Self(Arc::new(Shared {
            runtime: self.0.runtime.clone(),
            dialer: self.0.dialer.clone(),
            tls,
            proxies,
            pool: Pool::new(self.0.runtime.clone()),
        }))
    }
}

impl fmt::Debug for Fetcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fetcher").finish_non_exhaustive()
    }
}

impl Fetch for Fetcher {
    fn fetch(
        &self,
        request: Request<Bytes>,
    ) -> BoxFuture<'static, io::Result<Response<Box<dyn ByteSource>>>> {
        Box::pin(self.0.clone().exchange(request))
    }
}

impl Shared {
    async fn exchange(
        self: Arc<Self>,
        mut request: Request<Bytes>,
    ) -> io::Result<Response<Box<dyn ByteSource>>> {
        let origin = Origin::take_from(&mut request)?;
        let proxy = self.proxies.before(&origin)?;
        let forwarder = proxy.filter(|_| !origin.needs_tunnel());
        if let Some(proxy) = forwarder {
            proxy.address(&mut request, &origin)?;
        }
        let mut request = request.map(Into::into);
        loop {
            let idle = self.pool.take(&origin);
            let is_reused = idle.is_some();
            let mut link = match idle {
                Some(link) => link,
                None => self.open(&origin, proxy).await?,
            };
            match link.send(request).await {
                Ok(response) => {
                    if let Some(proxy) = forwarder
                        && response.status() == StatusCode::PROXY_AUTHENTICATION_REQUIRED
                    {
                        return Err(proxy.refusal(response.status()));
                    }
                    let body = |incoming| Body::new(incoming, link, origin, self.pool.clone());
                    return Ok(response.map(|incoming| Box::new(body(incoming)) as _));
                }
                // hyper gives a request back only if it has written none of it.
                Err(mut failure) => match failure.take_message() {
                    Some(unsent) if is_reused => request = unsent,
                    _ => return Err(link::explain(&origin, &failure.into_error())),
                },
            }
        }
    }
}

/// Starts `work` at once, on a thread where it may block.
fn off_executor<T: Send + 'static>(
    runtime: &dyn Runtime,
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> BoxFuture<'static, io::Result<T>> {
    let (sender, outcome) = futures_channel::oneshot::channel();
    let started = runtime.spawn_blocking(Box::new(move || drop(sender.send(work()))));
    Box::pin(async move {
        started?;
        outcome.await.map_err(io::Error::other)?
    })
}
