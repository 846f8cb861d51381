//! A sign-in whose redirect comes to a port on this machine (RFC 8252, 7.3).

use std::{
    fmt,
    io::{self, Write},
    net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener},
    sync::{Arc, mpsc},
    thread,
};

use mcp_engine::{
    BoxError,
    client::OAuth,
    oauth::{OAuthConfig, SignIn},
};
use url::{Host, Url};

use crate::listener::Listener;

type Opener = Arc<dyn Fn(&str) -> Result<(), BoxError> + Send + Sync>;

/// An [`OAuth`] that opens the user's browser when the server asks for a sign-in, and takes the
/// redirect on a free loopback port. The user is shown `client_name`.
///
/// # Errors
/// If there is no port to be had.
pub fn through_browser(client_name: impl Into<String>) -> Result<OAuth, LoopbackError> {
    let loopback = Loopback::new()?;
    let config = loopback.config(client_name);
    Ok(loopback.oauth(config))
}

/// What [`through_browser`] is made of, for a program that needs other settings.
///
/// ```
/// use mcp_engine::oauth::Credentials;
/// use mcp_engine_sign_in::Loopback;
///
/// let loopback = Loopback::at("http://localhost:8123/callback")?;
/// let config = loopback.config("My agent").credentials(Credentials::public("my-client-id"));
/// let oauth = loopback.oauth(config);
/// # Ok::<(), mcp_engine::BoxError>(())
/// ```
#[must_use]
pub struct Loopback {
    redirect_uri: String,
    port: Port,
    opener: Opener,
}

enum Port {
    /// Held from the start, since the redirect URI has to name it.
    Picked(TcpListener),
    /// Held only during a sign-in, so that other processes can use it too.
    Fixed(SocketAddr),
}

/// Why the browser's redirect cannot be taken.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoopbackError {
    /// The URI does not lead to this machine.
    #[error("{0:?} must be a redirect URI on loopback, such as http://127.0.0.1:8123/callback")]
    NotLoopback(String),
    /// The port cannot be had.
    #[error(
        "cannot listen on {0} for the redirect; end what uses the port, or choose another: {1}"
    )]
    Listen(SocketAddr, #[source] io::Error),
    /// The user did not finish.
    #[error("the browser did not come back; sign in again, in a browser on this machine")]
    TimedOut,
}

impl Loopback {
    /// On a free port of `127.0.0.1`.
    ///
    /// # Errors
    /// If there is none.
    pub fn new() -> Result<Self, LoopbackError> {
        let any = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
        let listener = bind(any)?;
        let address = listener.local_addr().map_err(|error| LoopbackError::Listen(any, error))?;
        Ok(Self::on(format!("http://{address}/callback"), Port::Picked(listener)))
    }

    /// At a redirect URI that was registered beforehand. Its port is taken only during a sign-in.
    ///
    /// # Errors
    /// If it is not plain HTTP on `localhost` or a loopback address.
    pub fn at(redirect_uri: impl Into<String>) -> Result<Self, LoopbackError> {
        let redirect_uri = redirect_uri.into();
        match loopback_address(&redirect_uri) {
            Some(address) => Ok(Self::on(redirect_uri, Port::Fixed(address))),
            None => Err(LoopbackError::NotLoopback(redirect_uri)),
        }
    }

    fn on(redirect_uri: String, port: Port) -> Self {
        Self { redirect_uri, port, opener: Arc::new(open_in_browser) }
    }

    /// Shows the user the sign-in page's URL. It runs on a thread of its own, and its error ends
    /// the sign-in. The default writes the URL to standard error, and opens the system's browser.
    pub fn opener(
        mut self,
        opener: impl Fn(&str) -> Result<(), BoxError> + Send + Sync + 'static,
    ) -> Self {
        self.opener = Arc::new(opener);
        self
    }

    /// Where the browser is sent back to.
    pub fn redirect_uri(&self) -> &str {
        &self.redirect_uri
    }

    /// [`OAuthConfig::authorization_code`], with this redirect URI.
    pub fn config(&self, client_name: impl Into<String>) -> OAuthConfig {
        OAuthConfig::authorization_code(client_name, &self.redirect_uri)
    }

    /// An [`OAuth`] that signs in here. Its `config` starts from [`config`](Self::config).
    pub fn oauth(self, config: OAuthConfig) -> OAuth {
        OAuth::new(config).browser(move |sign_in| self.sign_in(&sign_in))
    }

    /// Opens the page, and blocks until the browser is back. It returns the URL that it came to.
    ///
    /// # Errors
    /// If the port is taken, the opener fails, or five minutes pass.
    pub fn sign_in(&self, sign_in: &SignIn) -> Result<String, BoxError> {
        let mut listener = Listener::new(match &self.port {
            Port::Picked(listener) => listener.try_clone()?,
            Port::Fixed(address) => bind(*address)?,
        })?;
        // Some browsers do not return until they are closed.
        let (failure, failures) = mpsc::channel();
        let waker = listener.waker();
        let opener = self.opener.clone();
        let page = sign_in.url().to_owned();
        thread::Builder::new().name("mcp-sign-in".into()).spawn(move || {
            if let Err(error) = opener(&page) {
                _ = failure.send(error);
                _ = waker.wake();
            }
        })?;
        match listener.wait_for(|target| sign_in.is_answered_by(target))? {
            Some(target) => Ok(target),
            None => Err(failures.try_recv().unwrap_or_else(|_| LoopbackError::TimedOut.into())),
        }
    }
}

impl fmt::Debug for Loopback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loopback").field("redirect_uri", &self.redirect_uri).finish_non_exhaustive()
    }
}

fn bind(address: SocketAddr) -> Result<TcpListener, LoopbackError> {
    TcpListener::bind(address).map_err(|error| LoopbackError::Listen(address, error))
}

fn loopback_address(redirect_uri: &str) -> Option<SocketAddr> {
    let url = Url::parse(redirect_uri).ok().filter(|url| url.scheme() == "http")?;
    let address: IpAddr = match url.host()? {
        Host::Domain("localhost") => Ipv4Addr::LOCALHOST.into(),
        Host::Domain(_) => return None,
        Host::Ipv4(address) => address.into(),
        Host::Ipv6(address) => address.into(),
    };
    let port = url.port_or_known_default().filter(|&port| port != 0)?;
    address.is_loopback().then_some(SocketAddr::new(address, port))
}

/// With no browser to open, the user can still follow the link.
fn open_in_browser(page: &str) -> Result<(), BoxError> {
    _ = writeln!(io::stderr(), "Sign in at {page}");
    if let Err(error) = webbrowser::open(page) {
        _ = writeln!(io::stderr(), "Open that link yourself, since no browser started: {error}");
    }
    Ok(())
}
