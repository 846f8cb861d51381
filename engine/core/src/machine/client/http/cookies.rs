//! The cookies by which a load balancer finds a session's replica (RFC 6265).
//!
//! All of a client's requests go to one origin, so `Domain` is ignored, and no cookie can reach another.

use std::time::Duration;

use cookie::Cookie;
use http::{HeaderMap, HeaderValue, Request, Uri, header};

use crate::Tick;

/// Servers refuse a much longer header.
const JAR_BYTES: usize = 8000;
const MAX_COOKIES: usize = 50;

/// The newest is last.
#[derive(Default)]
pub(super) struct Jar(Vec<Kept>);

struct Kept {
    name: String,
    value: String,
    path: String,
    expiry: Option<Tick>,
}

impl Jar {
    pub(super) fn take_from(&mut self, now: Tick, url: &Uri, response: &HeaderMap) {
        let texts = response.get_all(header::SET_COOKIE).iter().filter_map(|it| it.to_str().ok());
        for cookie in texts.filter_map(|text| Cookie::parse(text).ok()) {
            let path = cookie.path().filter(|it| it.starts_with('/')).unwrap_or(folder_of(url));
            self.0.retain(|kept| kept.name != cookie.name() || kept.path != path);
            let new = Kept {
                name: cookie.name().into(),
                value: cookie.value().into(),
                path: path.into(),
                expiry: lifetime(&cookie, response).map(|lifetime| now + lifetime),
            };
            self.0.extend((new.bytes() <= JAR_BYTES).then_some(new));
            self.0.retain(|kept| kept.is_alive(now));
            while self.0.len() > MAX_COOKIES
                || self.0.iter().map(Kept::bytes).sum::<usize>() > JAR_BYTES
            {
                self.0.remove(0);
            }
        }
    }

    /// Adds them after any that the caller has set.
    pub(super) fn add_to<Body>(&self, now: Tick, request: &mut Request<Body>) {
        let due = self.0.iter().filter(|it| it.is_alive(now) && it.covers(request.uri().path()));
        let mut pairs = Vec::from_iter(due.map(|it| format!("{}={}", it.name, it.value)));
        if pairs.is_empty() {
            return;
        }
        let own =
            request.headers().get_all(header::COOKIE).iter().filter_map(|it| it.to_str().ok());
        pairs.splice(0..0, own.map(str::to_owned));
        if let Ok(mut value) = HeaderValue::try_from(pairs.join("; ")) {
            value.set_sensitive(true);
            request.headers_mut().insert(header::COOKIE, value);
        }
    }
}

impl Kept {
    fn bytes(&self) -> usize {
        self.name.len() + self.value.len() + self.path.len()
    }

    fn is_alive(&self, now: Tick) -> bool {
        self.expiry.is_none_or(|expiry| expiry > now)
    }

    fn covers(&self, path: &str) -> bool {
        let rest = path.strip_prefix(self.path.as_str());
        rest.is_some_and(|rest| {
            rest.is_empty() || rest.starts_with('/') || self.path.ends_with('/')
        })
    }
}

fn folder_of(url: &Uri) -> &str {
    url.path().rsplit_once('/').map(|(folder, _)| folder).filter(|it| !it.is_empty()).unwrap_or("/")
}

/// The machine has no wall clock, so `Expires` counts from the response's `Date`. Without that, only a
/// date in 1970 is known to be past.
fn lifetime(cookie: &Cookie<'_>, response: &HeaderMap) -> Option<Duration> {
    if let Some(max_age) = cookie.max_age() {
        return Some(max_age.try_into().unwrap_or_default());
    }
    let expiry = cookie.expires_datetime()?;
    let date = response.get(header::DATE).and_then(|it| it.to_str().ok());
    // `Date` is written as `Expires` is.
    match date
        .and_then(|date| Cookie::parse(format!("a=; Expires={date}")).ok()?.expires_datetime())
    {
        Some(date) => Some((expiry - date).try_into().unwrap_or_default()),
        None => (expiry.year() <= 1970).then_some(Duration::ZERO),
    }
}
