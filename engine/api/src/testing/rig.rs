//! Watches a server under test, on whichever runtime: its handlers for panics, and its traffic for faults.

use std::sync::{Arc, OnceLock};

use super::{
    Invariants, Violation,
    ViolationKind::{Panic, Setup},
};
use crate::{
    Client, Server,
    client::ClientBuilder,
    runtime::Runtime,
    server::{Panicked, ServeError, ServerBuilder},
    transport::Streams,
};

pub(super) struct Rig {
    runtime: Box<dyn Runtime>,
    invariants: Invariants,
    /// The first handler's panic, or why the server would not serve.
    fault: Arc<OnceLock<Violation>>,
}

impl Rig {
    pub(super) fn start(
        builder: &ServerBuilder,
        runtime: impl Runtime + Clone,
    ) -> Result<(Server, Self), Violation> {
        let fault = Arc::new(OnceLock::new());
        let (noted, hook) = (fault.clone(), builder.on_error.clone());
        let server = builder.clone().on_error(move |cause, details| {
            if cause.is::<Panicked>() {
                let name = details.request.name().unwrap_or(details.request.method());
                _ = noted.set(Panic.because(format_args!("`{name}` {cause}")));
            }
            hook.iter().for_each(|hook| hook(cause, details));
        });
        let server = server.build().map_err(|cause| Setup.because(cause))?;
        let invariants = Invariants::of_server()
            .revisions(builder.revisions.iter().copied())
            .limits(builder.config.limits().clone());
        Ok((
            server.with_runtime(runtime.clone()),
            Self { runtime: Box::new(runtime), invariants, fault },
        ))
    }

    pub(super) fn connect(
        &self,
        server: &Server,
        client: ClientBuilder,
    ) -> impl Future<Output = Result<Client, Violation>> + use<> {
        let (near, far) = Streams::pair();
        let (serving, fault) = (server.listen(self.invariants.watch(far)), self.fault.clone());
        self.runtime.spawn(Box::pin(async move {
            if let Err(refusal @ ServeError::UnauthenticatedTransport) = serving.await {
                _ = fault.set(Setup.because(refusal));
            }
        }));
        let connecting = client.connect(near);
        async { connecting.await.map_err(|cause| Setup.because(cause)) }
    }

    pub(super) fn check(&self) -> Result<(), Violation> {
        self.fault.get().cloned().map_or(Ok(()), Err)?;
        self.invariants.check()
    }

    pub(super) fn finish(&self) -> Result<(), Violation> {
        self.invariants.finish()
    }
}
