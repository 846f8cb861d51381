//! The ways to a server, as the driver sees them.

use std::{
    io,
    sync::Arc,
    task::{Context, Poll, ready},
};

use super::{ClientError, driver::Driver};
use crate::{
    Limits, Server,
    machine::Channel,
    runtime::{BoxFuture, Runtime, Taker, handoff},
    transport::{BytePump, Launcher, MessagePump, MessageTransport, Port, Pump, Streams},
};

/// What a client can [`connect`](super::ClientBuilder::connect) to: [`Streams`], any
/// [`MessageTransport`], any [`Launcher`], a [`Server`] in this process, or an `HttpRoute`.
/// `Marker` is inferred.
#[diagnostic::on_unimplemented(
    message = "a client cannot connect to `{Self}`",
    note = "use an adapter's `connect_child`, `connect_streams` or `connect_http`, or implement `MessageTransport`"
)]
pub trait ClientTransport<Marker>: Open<Marker> {}

#[diagnostic::do_not_recommend]
impl<T: Open<Marker>, Marker> ClientTransport<Marker> for T {}

/// Public only so that `ClientTransport` can name it.
pub trait Open<Marker>: Send + 'static {
    fn open(self, runtime: &Arc<dyn Runtime>, limits: &Limits) -> Result<Opened, ClientError>;
}

#[expect(missing_debug_implementations, reason = "no other crate can name it")]
pub struct Opened(pub(super) Box<dyn Link>);

pub(super) trait Link: Send {
    fn channel(&self) -> Channel;

    /// Moves messages both ways. Ready if there may be more to move.
    fn poll(&mut self, cx: &mut Context<'_>, driver: &mut Driver) -> Poll<()>;

    /// Takes leave of the server, in a bounded time.
    fn close(self: Box<Self>) -> BoxFuture<'static, ()>;
}

impl Open<Streams> for Streams {
    fn open(self, _: &Arc<dyn Runtime>, limits: &Limits) -> Result<Opened, ClientError> {
        Ok(Opened(Box::new(Pumped(BytePump::new(self, limits)))))
    }
}

impl<T: MessageTransport> Open<Box<dyn MessageTransport>> for T {
    fn open(self, _: &Arc<dyn Runtime>, _: &Limits) -> Result<Opened, ClientError> {
        Ok(Opened(Box::new(Pumped(MessagePump(self)))))
    }
}

impl<T: Launcher> Open<Box<dyn Launcher>> for T {
    fn open(mut self, _: &Arc<dyn Runtime>, limits: &Limits) -> Result<Opened, ClientError> {
        let state = State::Running(Box::new(BytePump::new(self.launch()?, limits)));
        Ok(Opened(Box::new(Launched { state, launcher: Box::new(self), limits: limits.clone() })))
    }
}

impl Open<Server> for Server {
    fn open(self, runtime: &Arc<dyn Runtime>, limits: &Limits) -> Result<Opened, ClientError> {
        InProcess { server: self, runtime: runtime.clone(), account: None }.open(runtime, limits)
    }
}

/// Ready if there may be more to move, or with the reason why the connection has ended.
fn exchange(
    pump: &mut impl Pump,
    cx: &mut Context<'_>,
    driver: &mut Driver,
) -> Poll<Result<(), String>> {
    let has_read = driver.wants_input()
        && pump.poll_input(cx, driver).map_err(|it| it.to_string())?.is_ready();
    if has_read {
        driver.machine.bytes_arrived(driver.now, None);
    }
    if std::mem::take(&mut driver.orders.input_ended) {
        return Poll::Ready(Err("the server closed the connection".into()));
    }
    // What a dying server has still written is read first.
    match pump.poll_output(cx, driver) {
        _ if has_read => Poll::Ready(Ok(())),
        Poll::Ready(Err(error)) => Poll::Ready(Err(error.to_string())),
        _ => Poll::Pending,
    }
}

struct Pumped<P>(P);

impl<P: Pump + Send + 'static> Link for Pumped<P> {
    fn channel(&self) -> Channel {
        Channel::Shared
    }

    fn poll(&mut self, cx: &mut Context<'_>, driver: &mut Driver) -> Poll<()> {
        if let Err(cause) = ready!(exchange(&mut self.0, cx, driver)) {
            driver.machine.disconnected(driver.now, ClientError::transport(cause));
        }
        Poll::Ready(())
    }

    fn close(self: Box<Self>) -> BoxFuture<'static, ()> {
        Box::pin(async {})
    }
}

struct Launched {
    state: State,
    launcher: Box<dyn Launcher>,
    limits: Limits,
}

enum State {
    Running(Box<BytePump>),
    /// With the reason why the connection ended, unless the machine asked for that.
    Stopping(BoxFuture<'static, String>, Option<String>),
    Stopped,
}

impl Launched {
    fn stop(&mut self, cause: Option<String>) {
        // The streams must be dropped first.
        self.state = State::Stopped;
        self.state = State::Stopping(self.launcher.stop(), cause);
    }
}

impl Link for Launched {
    fn channel(&self) -> Channel {
        Channel::Restartable
    }

    fn poll(&mut self, cx: &mut Context<'_>, driver: &mut Driver) -> Poll<()> {
        match &mut self.state {
            State::Running(_) if driver.orders.restart => self.stop(None),
            State::Running(pump) => {
                if let Err(cause) = ready!(exchange(&mut **pump, cx, driver)) {
                    self.stop(Some(cause).filter(|_| !driver.orders.restart));
                }
            }
            State::Stopping(stopped, cause) => {
                let account = ready!(stopped.as_mut().poll(cx));
                if let Some(cause) = cause.take().filter(|_| !driver.orders.restart) {
                    let message =
                        if account.is_empty() { cause } else { format!("{cause}; {account}") };
                    driver.machine.disconnected(driver.now, ClientError::transport(message));
                }
                self.state = State::Stopped;
            }
            State::Stopped if std::mem::take(&mut driver.orders.restart) => {
                match self.launcher.launch() {
                    Ok(streams) => {
                        self.state = State::Running(Box::new(BytePump::new(streams, &self.limits)))
                    }
                    Err(error) => driver.machine.disconnected(driver.now, error.into()),
                }
            }
            State::Stopped => return Poll::Pending,
        }
        Poll::Ready(())
    }

    fn close(mut self: Box<Self>) -> BoxFuture<'static, ()> {
        if matches!(self.state, State::Running(_)) {
            self.stop(None);
        }
        Box::pin(async move {
            if let State::Stopping(stopped, _) = &mut self.state {
                stopped.await;
            }
        })
    }
}

/// One of our servers, served over streams in memory.
struct InProcess {
    server: Server,
    runtime: Arc<dyn Runtime>,
    account: Option<Taker<String>>,
}

impl Launcher for InProcess {
    fn launch(&mut self) -> io::Result<Streams> {
        let ((ours, theirs), (ended, account)) = (Streams::pair(), handoff());
        let served = self.server.listen(theirs);
        self.runtime.spawn(Box::pin(async {
            ended.give(served.await.err().map(|it| it.to_string()).unwrap_or_default())
        }));
        self.account = Some(account);
        Ok(ours)
    }

    fn stop(&mut self) -> BoxFuture<'static, String> {
        let account = self.account.take();
        Box::pin(async { async { account?.await }.await.unwrap_or_default() })
    }
}
