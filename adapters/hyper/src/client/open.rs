//! Makes a new connection to an origin: directly or through a proxy, with or without TLS.

use std::{io, net::SocketAddr, time::Duration};

use futures_util::future::{Either, select};

use super::{Duplex, Shared, link::Link, origin::Origin, proxy::ProxyServer};

/// How long the lookup, the connection, a proxy's tunnel and TLS may take together.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// How many of a name's addresses a proxy is asked for.
const TUNNEL_ATTEMPTS: usize = 4;

impl Shared {
    pub(super) async fn open(
        &self,
        origin: &Origin,
        proxy: Option<&ProxyServer>,
    ) -> io::Result<Link> {
        let open = Box::pin(async {
            let stream = match proxy {
                None => self.reach(origin).await?,
                Some(proxy) if origin.needs_tunnel() => self.tunnel(origin, proxy).await?,
                Some(proxy) => self.reach(&proxy.origin).await?,
            };
            Link::new(stream, self.runtime.clone()).await
        });
        let outcome = match select(open, self.runtime.sleep(CONNECT_TIMEOUT)).await {
            Either::Left((link, _)) => link,
            Either::Right(_) => Err(io::ErrorKind::TimedOut.into()),
        };
        outcome.map_err(|error| {
            let way =
                proxy.map(|it| format!(" through the proxy {}", it.origin)).unwrap_or_default();
            io::Error::new(error.kind(), format!("cannot connect to {origin}{way}: {error}"))
        })
    }

    async fn reach(&self, origin: &Origin) -> io::Result<Box<dyn Duplex>> {
        let stream = self.dialer.dial(origin).await?;
        self.secure(origin, stream).await
    }

    async fn secure(
        &self,
        origin: &Origin,
        stream: Box<dyn Duplex>,
    ) -> io::Result<Box<dyn Duplex>> {
        if !origin.is_secure {
            return Ok(stream);
        }
        self.tls.secure(&*self.runtime, &origin.host, stream).await
    }

    async fn tunnel(&self, origin: &Origin, proxy: &ProxyServer) -> io::Result<Box<dyn Duplex>> {
        let mut failure = io::Error::from(io::ErrorKind::NotFound);
        for end in self.tunnel_ends(origin).await? {
            let stream = self.reach(&proxy.origin).await?;
            match proxy.tunnel(stream, &end, self.runtime.clone()).await {
                Ok(stream) => return self.secure(origin, stream).await,
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }

    /// What a proxy is asked to connect to, in turn. Given a name, it might find a private address
    /// where we found a public one, so a request for public hosts names the address that was checked.
    async fn tunnel_ends(&self, origin: &Origin) -> io::Result<Vec<String>> {
        if !origin.is_public_only {
            return Ok(vec![origin.to_string()]);
        }
        let mut addresses = self.dialer.addresses(origin).await.map_err(|error| {
            let advice = "if you trust this host, let the policy on discovered URLs allow it";
            io::Error::new(error.kind(), format!("{error}; {advice}"))
        })?;
        // Many proxies have no route for IPv6.
        addresses.sort_by_key(SocketAddr::is_ipv6);
        Ok(addresses.iter().take(TUNNEL_ATTEMPTS).map(ToString::to_string).collect())
    }
}

#[cfg(test)]
mod tests {
    use mcp_engine::runtime::{Deferred, System};

    use super::*;
    use crate::client::{Fetcher, dial::tests::Fake};

    /// For a name with a private address and two public ones. No socket is opened.
    fn tunnel_ends(is_public_only: bool) -> Vec<String> {
        let Fetcher(shared) = Fetcher::new(System::new(), |_| async { Ok(Fake) });
        let origin = Origin { host: "a.test".into(), port: 443, is_secure: true, is_public_only };
        let found = ["10.0.0.1:443", "[2001:db8::1]:443", "192.0.2.1:443"];
        shared.dialer.pretend(&origin, found.iter().map(|it| it.parse().unwrap()).collect());
        Deferred::new(async move { shared.tunnel_ends(&origin).await }).wait().unwrap()
    }

    #[test]
    fn a_proxy_is_given_the_name_unless_the_address_must_be_public() {
        assert_eq!(tunnel_ends(false), ["a.test:443"]);
        assert_eq!(tunnel_ends(true), ["192.0.2.1:443", "[2001:db8::1]:443"]);
    }
}
