//! The ways to a server, as the driver sees them.

use std::{
    io,
    sync::Arc,
    task::{Context, Poll, ready},
};

use futures_channel::oneshot;

use super::{ClientError, ClientErrorKind, Diagnostic, driver::Driver};
use crate::{
    Limits, Server, Tick,
    codec::Frame,
    machine::{Channel, ClientConfig, ClientMachine},
    runtime::{BoxFuture, Runtime},
    transport::{BytePump, Launcher, MessagePump, MessageTransport, Port, Pump, Streams},
    wire::Message,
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
    fn open(self, runtime: &Arc<dyn Runtime>, config: ClientConfig) -> Result<Opened, ClientError>;
}

#[expect(missing_debug_implementations, reason = "no other crate can name it")]
pub struct Opened(pub(super) Box<dyn Link>);

/// A machine, with whatever carries its messages.
pub(super) trait Link: Send {
    fn machine(&mut self) -> &mut ClientMachine;

    fn poll_timeout(&mut self) -> Option<Tick> {
        self.machine().poll_timeout()
    }

    fn handle_timeout(&mut self, now: Tick) {
        self.machine().handle_timeout(now);
    }

    /// Moves messages both ways. Ready if there may be more to move.
    fn poll(&mut self, cx: &mut Context<'_>, driver: &mut Driver) -> Poll<()>;

    /// Takes leave of the server, in a bounded time.
    fn close(self: Box<Self>) -> BoxFuture<'static, ()> {
        Box::pin(async {})
    }
}

impl Open<Streams> for Streams {
    fn open(self, runtime: &Arc<dyn Runtime>, config: ClientConfig) -> Result<Opened, ClientError> {
        let pump = BytePump::new(self, config.get_limits());
        let machine = ClientMachine::new(Arc::new(config), runtime.now());
        Ok(Opened(Box::new(Pumped { machine, pump })))
    }
}

impl<T: MessageTransport> Open<Box<dyn MessageTransport>> for T {
    fn open(self, runtime: &Arc<dyn Runtime>, config: ClientConfig) -> Result<Opened, ClientError> {
        let machine = ClientMachine::new(Arc::new(config), runtime.now());
        Ok(Opened(Box::new(Pumped { machine, pump: MessagePump(self) })))
    }
}

impl<T: Launcher> Open<Box<dyn Launcher>> for T {
    fn open(self, runtime: &Arc<dyn Runtime>, config: ClientConfig) -> Result<Opened, ClientError> {
        let limits = config.get_limits().clone();
        let config = Arc::new(config.channel(Channel::Restartable));
        let machine = ClientMachine::new(config, runtime.now());
        Ok(Opened(Box::new(Launched {
            machine,
            state: State::New,
            launcher: Box::new(self),
            limits,
        })))
    }
}

impl Open<Server> for Server {
    fn open(self, runtime: &Arc<dyn Runtime>, config: ClientConfig) -> Result<Opened, ClientError> {
        InProcess { server: self, runtime: runtime.clone(), account: None }.open(runtime, config)
    }
}

/// What a pump sees of the client.
struct ClientPort<'a> {
    machine: &'a mut ClientMachine,
    driver: &'a mut Driver,
    has_input_ended: bool,
}

impl Port for ClientPort<'_> {
    fn wants_input(&self) -> bool {
        !self.has_input_ended && !self.driver.wants_restart
    }

    fn receive(&mut self, frame: Frame<'_>) {
        self.machine.receive(self.driver.now, frame);
        self.driver.act(self.machine);
    }

    fn end_of_input(&mut self) {
        self.has_input_ended = true;
    }

    fn diagnose(&mut self, diagnostic: Diagnostic) {
        self.driver.diagnose(diagnostic);
    }

    fn transmit_line(&mut self, out: &mut Vec<u8>) -> bool {
        !self.driver.wants_restart && self.machine.poll_transmit(out).is_some()
    }

    fn transmit_message(&mut self) -> Option<Message> {
        loop {
            let mut line = Vec::new();
            let sent = self.machine.poll_transmit(&mut line)?;
            match (serde_json::from_slice(&line), sent.request) {
                (Ok(message), _) => return Some(message),
                (Err(cause), Some(request)) => {
                    let error = ClientError::new(ClientErrorKind::Protocol, cause.to_string());
                    self.machine.request_failed(self.driver.now, &request, error);
                }
                (Err(_), None) => {}
            }
        }
    }
}

/// Ready if there may be more to move, or with the reason why the connection has ended.
fn exchange(
    pump: &mut impl Pump,
    cx: &mut Context<'_>,
    machine: &mut ClientMachine,
    driver: &mut Driver,
) -> Poll<io::Result<()>> {
    let mut port = ClientPort { machine, driver, has_input_ended: false };
    let has_read = port.wants_input() && pump.poll_input(cx, &mut port)?.is_ready();
    if has_read {
        port.machine.bytes_arrived(port.driver.now, None);
    }
    if port.has_input_ended {
        return Poll::Ready(Err(io::Error::other("the server closed the connection")));
    }
    // What a dying server has still written is read first.
    match pump.poll_output(cx, &mut port) {
        _ if has_read => Poll::Ready(Ok(())),
        Poll::Ready(Err(error)) => Poll::Ready(Err(error)),
        _ => Poll::Pending,
    }
}

struct Pumped<P> {
    machine: ClientMachine,
    pump: P,
}

impl<P: Pump + Send + 'static> Link for Pumped<P> {
    fn machine(&mut self) -> &mut ClientMachine {
        &mut self.machine
    }

    fn poll(&mut self, cx: &mut Context<'_>, driver: &mut Driver) -> Poll<()> {
        if let Err(cause) = ready!(exchange(&mut self.pump, cx, &mut self.machine, driver)) {
            self.machine.disconnected(driver.now, cause.into());
        }
        Poll::Ready(())
    }
}

struct Launched {
    machine: ClientMachine,
    state: State,
    launcher: Box<dyn Launcher>,
    limits: Limits,
}

enum State {
    New,
    Running(Box<BytePump>),
    /// With the reason why the connection ended, unless the machine asked for that.
    Stopping(BoxFuture<'static, String>, Option<String>),
    Stopped,
}

impl Launched {
    fn launch(&mut self, driver: &mut Driver) {
        self.state = State::Stopped;
        match self.launcher.launch() {
            Ok(streams) => {
                self.state = State::Running(Box::new(BytePump::new(streams, &self.limits)));
                driver.set_process_id(self.launcher.process_id());
            }
            Err(error) => self.machine.unreachable(driver.now, error.into()),
        }
    }
    fn stop(&mut self, cause: Option<String>) {
        // The streams must be dropped first.
        self.state = State::Stopped;
        self.state = State::Stopping(self.launcher.stop(), cause);
    }
}

impl Link for Launched {
    fn machine(&mut self) -> &mut ClientMachine {
        &mut self.machine
    }

    fn poll(&mut self, cx: &mut Context<'_>, driver: &mut Driver) -> Poll<()> {
        match &mut self.state {
            State::New => self.launch(driver),
            State::Running(_) if driver.wants_restart => self.stop(None),
            State::Running(pump) => {
                if let Err(cause) = ready!(exchange(&mut **pump, cx, &mut self.machine, driver)) {
                    self.stop(Some(cause.to_string()).filter(|_| !driver.wants_restart));
                }
            }
            State::Stopping(stopped, cause) => {
                let account = ready!(stopped.as_mut().poll(cx));
                driver.set_process_id(None);
                if let Some(cause) = cause.take().filter(|_| !driver.wants_restart) {
                    let message =
                        if account.is_empty() { cause } else { format!("{cause}; {account}") };
                    self.machine.disconnected(driver.now, io::Error::other(message).into());
                }
                self.state = State::Stopped;
            }
            State::Stopped if std::mem::take(&mut driver.wants_restart) => self.launch(driver),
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
    account: Option<oneshot::Receiver<String>>,
}

impl Launcher for InProcess {
    fn launch(&mut self) -> io::Result<Streams> {
        let (ours, theirs) = Streams::pair();
        let (ended, account) = oneshot::channel();
        let served = self.server.listen(theirs);
        self.runtime.spawn(Box::pin(async {
            _ = ended.send(served.await.err().map(|it| it.to_string()).unwrap_or_default());
        }));
        self.account = Some(account);
        Ok(ours)
    }

    fn stop(&mut self) -> BoxFuture<'static, String> {
        let account = self.account.take();
        Box::pin(async { async { account?.await.ok() }.await.unwrap_or_default() })
    }
}
