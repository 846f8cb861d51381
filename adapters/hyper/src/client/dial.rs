//! From a host's name to a TCP connection.

use std::{
    io,
    net::{IpAddr, SocketAddr, ToSocketAddrs},
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use futures_util::{
    FutureExt, StreamExt, TryFutureExt,
    future::{Either, Shared, select},
    stream::FuturesUnordered,
};
use mcp_engine::{
    Tick,
    runtime::{BoxFuture, Runtime},
    transport::PublicOnly,
};

use super::{Duplex, off_executor, origin::Origin};

/// How long an address has to itself before the next is tried beside it (RFC 8305, section 5).
const HEAD_START: Duration = Duration::from_millis(250);
/// A lookup takes a thread, so the requests of a burst share one.
const BURST: Duration = Duration::from_secs(1);

type Attempt = BoxFuture<'static, io::Result<Box<dyn Duplex>>>;
type Addresses = Shared<BoxFuture<'static, Result<Vec<SocketAddr>, Arc<io::Error>>>>;

pub(super) struct Dialer {
    runtime: Arc<dyn Runtime>,
    open: Box<dyn Fn(SocketAddr) -> Attempt + Send + Sync>,
    last_lookup: Mutex<Option<(Origin, Tick, Addresses)>>,
}

impl Dialer {
    pub(super) fn new<F, S>(
        runtime: Arc<dyn Runtime>,
        open: impl Fn(SocketAddr) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = io::Result<S>> + Send + 'static,
        S: Duplex,
    {
        let open = move |address| open(address).map_ok(|it| Box::new(it) as _).boxed();
        Self { runtime, open: Box::new(open), last_lookup: Mutex::default() }
    }

    /// The addresses that a request for `origin` may go to. Only these are dialled, so a name that
    /// changes its answer gains nothing.
    pub(super) async fn addresses(&self, origin: &Origin) -> io::Result<Vec<SocketAddr>> {
        let mut addresses = match origin.host.parse::<IpAddr>() {
            Ok(address) => vec![(address, origin.port).into()],
            Err(_) => self.look_up(origin).await.map_err(|it| io::Error::new(it.kind(), it))?,
        };
        if origin.is_public_only {
            addresses.retain(|address| PublicOnly::allows(address.ip()));
            if addresses.is_empty() {
                let fault = "it has no public address";
                return Err(io::Error::new(io::ErrorKind::PermissionDenied, fault));
            }
        }
        Ok(addresses)
    }

    pub(super) async fn dial(&self, origin: &Origin) -> io::Result<Box<dyn Duplex>> {
        let addresses = self.addresses(origin).await?;
        let mut failure = io::Error::new(io::ErrorKind::NotFound, "it has no address");
        let (mut untried, mut attempts) = (addresses.into_iter(), FuturesUnordered::new());
        loop {
            attempts.extend(untried.next().map(&self.open));
            match select(attempts.next(), self.runtime.sleep(HEAD_START)).await {
                Either::Left((Some(Ok(stream)), _)) => return Ok(stream),
                Either::Left((Some(Err(error)), _)) => failure = error,
                Either::Left((None, _)) => return Err(failure),
                Either::Right(_) => {}
            }
        }
    }

    fn look_up(&self, origin: &Origin) -> Addresses {
        let now = self.runtime.now().tick();
        let mut last = self.last_lookup.lock().unwrap_or_else(PoisonError::into_inner);
        last.take_if(|(asked, at, _)| asked != origin || now.since(*at) > BURST);
        let (.., addresses) = last.get_or_insert_with(|| {
            let name = (origin.host.clone(), origin.port);
            let found = off_executor(&*self.runtime, move || Ok(name.to_socket_addrs()?.collect()));
            (origin.clone(), now, found.map_err(Arc::new).boxed().shared())
        });
        addresses.clone()
    }
}

#[cfg(test)]
pub(super) mod tests {
    use std::{
        future::pending,
        task::{Context, Poll},
    };

    use mcp_engine::{
        runtime::{Deferred, System},
        transport::{ByteSink, ByteSource},
    };

    use super::*;

    const SILENT: u16 = 1;
    const REFUSES: u16 = 2;
    const ANSWERS: u16 = 3;

    pub(crate) struct Fake;

    impl Dialer {
        /// Has `origin` stand for these addresses, with no lookup.
        pub(in crate::client) fn pretend(&self, origin: &Origin, found: Vec<SocketAddr>) {
            let never = self.runtime.now().tick() + Duration::from_secs(3600);
            let lookup = (origin.clone(), never, async { Ok(found) }.boxed().shared());
            *self.last_lookup.lock().unwrap() = Some(lookup);
        }
    }

    impl ByteSource for Fake {
        fn poll_read(&mut self, _: &mut Context<'_>, _: &mut [u8]) -> Poll<io::Result<usize>> {
            Poll::Pending
        }
    }

    impl ByteSink for Fake {
        fn poll_write(&mut self, _: &mut Context<'_>, _: &[u8]) -> Poll<io::Result<usize>> {
            Poll::Pending
        }

        fn poll_flush(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
            Poll::Pending
        }
    }

    /// Dials a name that stands for these loopback `ports`. No socket is opened.
    fn dial(ports: &[u16], is_public_only: bool) -> Result<(), io::ErrorKind> {
        let dialer = Dialer::new(Arc::new(System::new()), |address| async move {
            match address.port() {
                SILENT => pending().await,
                REFUSES => Err(io::ErrorKind::ConnectionRefused.into()),
                _ => Ok(Fake),
            }
        });
        let origin = Origin { host: "localhost".into(), port: 0, is_secure: false, is_public_only };
        let found = Vec::from_iter(ports.iter().map(|&port| ([127, 0, 0, 1], port).into()));
        dialer.pretend(&origin, found);
        Deferred::new(async move { dialer.dial(&origin).await })
            .wait()
            .map(drop)
            .map_err(|it| it.kind())
    }

    #[test]
    fn an_address_that_is_silent_or_refuses_does_not_hide_the_next() {
        assert_eq!(dial(&[SILENT, REFUSES, ANSWERS], false), Ok(()));
        assert_eq!(dial(&[REFUSES, REFUSES], false), Err(io::ErrorKind::ConnectionRefused));
    }

    #[test]
    fn a_request_for_public_hosts_is_not_sent_to_a_name_with_a_private_address() {
        assert_eq!(dial(&[ANSWERS], true), Err(io::ErrorKind::PermissionDenied));
    }
}
