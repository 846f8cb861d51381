//! Carries a client's HTTP requests to a service, with no socket.

use std::{
    collections::VecDeque,
    io::{self, Read},
    pin::Pin,
    sync::{Arc, Mutex},
    task::{Context, Poll, ready},
    time::Duration,
};

use bytes::Bytes;
use http::{Request, Response};
use http_body::Body;
use mcp_engine::{
    runtime::{BoxFuture, Runtime},
    server::{HttpBody, HttpService},
    testing::Clock,
    transport::{ByteSource, Fetch},
};

use crate::{
    faults::{Fault, gzip, read_response},
    text,
};

#[derive(Clone)]
pub struct Web {
    clock: Clock,
    /// A restart replaces it.
    pub service: Arc<Mutex<HttpService>>,
    /// Each meets one exchange, unless it is `None`.
    pub faults: Arc<Mutex<VecDeque<Option<Fault>>>>,
}

struct Download {
    body: Option<HttpBody>,
    ready: VecDeque<u8>,
    fault: Option<Fault>,
    stall: Option<BoxFuture<'static, ()>>,
}

impl Web {
    pub fn new(clock: &Clock, service: HttpService) -> Self {
        Self {
            clock: clock.clone(),
            service: Arc::new(Mutex::new(service)),
            faults: Arc::default(),
        }
    }
}

impl Fetch for Web {
    fn fetch(
        &self,
        request: Request<Bytes>,
    ) -> BoxFuture<'static, io::Result<Response<Box<dyn ByteSource>>>> {
        assert_eq!(request.uri().host(), Some("localhost"), "the client has left its origin");
        let (this, fault) = (self.clone(), self.faults.lock().unwrap().pop_front().flatten());
        let mut request = request.map(|body| text(&body));
        Box::pin(async move {
            let broken = || io::Error::from(io::ErrorKind::ConnectionReset);
            let mut download =
                Download { body: None, ready: VecDeque::new(), fault: None, stall: None };
            match &fault {
                Some(Fault::Unreachable) => return Err(io::ErrorKind::ConnectionRefused.into()),
                Some(Fault::Response(bytes)) => {
                    let response = read_response(bytes).ok_or_else(broken)?;
                    return Ok(response
                        .map(|body| Box::new(Download { ready: body.into(), ..download }) as _));
                }
                Some(Fault::Stalled { .. }) => {
                    download.stall = Some(this.clock.sleep(Duration::from_secs(200)))
                }
                Some(fault) => fault.change_request(&mut request),
                None => {}
            }
            let responding = this.service.lock().unwrap().respond(request);
            let mut response = responding.await;
            assert_ne!(response.status(), 500);
            match &fault {
                Some(Fault::LostResponse) => return Err(broken()),
                Some(fault) => fault.change_headers(response.headers_mut()),
                None => {}
            }
            Ok(response.map(|body| Box::new(Download { body: Some(body), fault, ..download }) as _))
        })
    }
}

impl ByteSource for Download {
    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        while let (true, Some(body)) = (self.ready.is_empty(), &mut self.body) {
            match &mut self.fault {
                Some(Fault::CutBody { pieces: 0, is_clean }) => {
                    self.body = None;
                    return Poll::Ready(if *is_clean {
                        Ok(0)
                    } else {
                        Err(io::ErrorKind::ConnectionReset.into())
                    });
                }
                Some(Fault::Stalled { pieces: 0 }) => {
                    ready!(
                        self.stall
                            .as_mut()
                            .map_or(Poll::Ready(()), |stall| stall.as_mut().poll(cx))
                    );
                    self.fault = None;
                }
                fault => match (ready!(Pin::new(body).poll_frame(cx)), fault) {
                    (None, _) => self.body = None,
                    (Some(frame), fault) => {
                        let piece = frame.unwrap().into_data().unwrap();
                        match fault {
                            Some(Fault::Compressed) => self.ready.extend(gzip(&piece)),
                            _ => self.ready.extend(&piece[..]),
                        }
                        if let Some(Fault::CutBody { pieces, .. } | Fault::Stalled { pieces }) =
                            fault
                        {
                            *pieces -= 1;
                        }
                    }
                },
            }
        }
        Poll::Ready(self.ready.read(buffer))
    }
}
