//! A request that stands alone, on a driver of its own: a modern one, or a legacy one without a
//! session.

use std::{
    future::poll_fn,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use bytes::Bytes;
use http::{Response, StatusCode};

use super::{
    Endpoint, HttpBody,
    body::{self, Events},
    post::Admission,
};
use crate::{
    codec::sse,
    machine::{Lane, TransmitKind},
    runtime::{Listener, take_turns, within},
    server::driver::Driver,
    transport::Port,
    version::Era,
};

/// Not the main lane, where a listen stream ends as it does on a shared channel.
pub(super) const LANE: Lane = Lane::new(1);

struct Open {
    driver: Box<Driver>,
    shutdown: Option<Listener>,
    _admission: Arc<Admission>,
}

/// Dropping it cancels a modern call, and leaves a legacy one to finish unheard.
struct Exchange {
    open: Option<Open>,
    era: Era,
}

/// Holds back the status until the first output, which may be an error that has its own.
pub(super) async fn respond(
    endpoint: &Endpoint,
    driver: Box<Driver>,
    era: Era,
    admission: Arc<Admission>,
) -> Response<HttpBody> {
    let shutdown = Some(endpoint.options.shutdown.listener());
    let mut exchange =
        Exchange { open: Some(Open { driver, shutdown, _admission: admission }), era };
    let first = poll_fn(|cx| exchange.poll_line(cx));
    let first = match within(&*endpoint.runtime, endpoint.options.keep_alive, first).await {
        Some(None) => return body::empty(StatusCode::ACCEPTED),
        Some(Some((TransmitKind::Notification | TransmitKind::Request, line))) => {
            sse::message(None, &line).into()
        }
        Some(Some((kind, line))) => return endpoint.lone(kind, era, line),
        None => Bytes::from_static(sse::KEEP_ALIVE),
    };
    body::stream(endpoint, first, exchange)
}

/// Lets the handler of a notification, or of a call that nobody waits for, run to its end.
pub(super) fn finish_unheard(endpoint: &Endpoint, driver: Box<Driver>, admission: Arc<Admission>) {
    let shutdown = Some(endpoint.options.shutdown.listener());
    Open { driver, shutdown, _admission: admission }.detach();
}

impl Open {
    /// If nobody hears it, it ends only once a handler that runs on after a cancel has.
    fn poll_line(
        &mut self,
        cx: &mut Context<'_>,
        is_heard: bool,
    ) -> Poll<Option<(TransmitKind, Vec<u8>)>> {
        let Self { driver, shutdown, .. } = self;
        take_turns(cx, |cx| {
            let mut line = Vec::new();
            if let Some(transmit) = driver.machine.poll_transmit(LANE, &mut line) {
                return Poll::Ready(Some(Some((transmit.kind, line))));
            }
            let is_done =
                if is_heard { driver.machine.is_lane_idle(LANE) } else { driver.machine.is_idle() };
            if is_done {
                return Poll::Ready(Some(None));
            }
            if driver.poll_due(cx).is_ready() {
                driver.turn();
            } else if shutdown.take_if(|signal| Pin::new(signal).poll(cx).is_ready()).is_some() {
                driver.turn();
                driver.end_of_input();
            } else {
                return Poll::Pending;
            }
            Poll::Ready(None)
        })
    }

    fn detach(mut self) {
        if !self.driver.machine.is_idle() {
            self.driver.runtime.clone().spawn(Box::pin(async move {
                while poll_fn(|cx| self.poll_line(cx, false)).await.is_some() {}
            }));
        }
    }
}

impl Exchange {
    fn poll_line(&mut self, cx: &mut Context<'_>) -> Poll<Option<(TransmitKind, Vec<u8>)>> {
        self.open.as_mut().map_or(Poll::Ready(None), |open| open.poll_line(cx, true))
    }
}

impl Events for Exchange {
    fn poll_event(&mut self, cx: &mut Context<'_>) -> Poll<Option<Bytes>> {
        self.poll_line(cx).map(|line| Some(sse::message(None, &line?.1).into()))
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        let Some(mut open) = self.open.take() else { return };
        if self.era == Era::Modern {
            open.driver.lane_closed(LANE);
        }
        open.detach();
    }
}
