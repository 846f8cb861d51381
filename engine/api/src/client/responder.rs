//! Lets a plain function answer a server's questions.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Serialize, de::DeserializeOwned};

use crate::{
    runtime::{BoxFuture, Pool, Runtime},
    server::{Asynchronous, HandlerError, Synchronous, catch, catch_async},
    wire::{
        ClientCapabilities, CreateMessageParams, CreateMessageResult, ElicitParams, ElicitResult,
        InputRequest, ListRootsParams, ListRootsResult, Object, Root, RootsCapability, RpcError,
        excerpt, method, to_object,
    },
};

/// A function from a question's `Params` to a `Result<Answer, HandlerError>`, synchronous or async.
///
/// A synchronous one gets a thread, so it may wait for the user. An async one is dropped if the
/// question is withdrawn. The server is told an [`RpcError`] or a [`HandlerError::message`]; the
/// cause of any other failure stays here, as a diagnostic. `Marker` is inferred.
#[diagnostic::on_unimplemented(
    message = "this function cannot answer a question",
    note = "it takes `{Params}`, with the type written out, and returns `Result<{Answer}, HandlerError>` or a future of that"
)]
pub trait Responder<Params, Answer, Marker>: Respond<Params, Answer, Marker> {}

#[diagnostic::do_not_recommend]
impl<F: Respond<P, A, M>, P, A, M> Responder<P, A, M> for F {}

/// Public only so that `Responder` can name it.
pub trait Respond<P, A, Marker>: Send + Sync + 'static {
    fn respond(
        self: Arc<Self>,
        params: P,
        threads: &Threads,
    ) -> BoxFuture<'static, Result<A, HandlerError>>;
}

#[derive(Clone)]
#[expect(missing_debug_implementations, reason = "no other crate can name it")]
pub struct Threads {
    pub(super) pool: Arc<Pool>,
    pub(super) runtime: Arc<dyn Runtime>,
}

impl<F, P: Send + 'static, A: Send + 'static> Respond<P, A, Synchronous> for F
where
    F: Fn(P) -> Result<A, HandlerError> + Send + Sync + 'static,
{
    fn respond(
        self: Arc<Self>,
        params: P,
        threads: &Threads,
    ) -> BoxFuture<'static, Result<A, HandlerError>> {
        Box::pin(threads.pool.run(&threads.runtime, move || catch(|| self(params))?))
    }
}

impl<F, P: Send + 'static, A, R> Respond<P, A, Asynchronous> for F
where
    F: FnOnce(P) -> R + Clone + Send + Sync + 'static,
    R: Future<Output = Result<A, HandlerError>> + Send + 'static,
{
    fn respond(
        self: Arc<Self>,
        params: P,
        _: &Threads,
    ) -> BoxFuture<'static, Result<A, HandlerError>> {
        Box::pin(async move { catch_async(async { F::clone(&self)(params).await }).await? })
    }
}

/// The handlers of a client or of one call, with the capabilities that they amount to.
#[derive(Clone, Default)]
pub(super) struct Responders {
    pub(super) capabilities: ClientCapabilities,
    handlers: BTreeMap<Kind, Erased>,
}

impl Responders {
    pub(super) fn declaring(capabilities: ClientCapabilities) -> Self {
        Self { capabilities, handlers: BTreeMap::new() }
    }

    pub(super) fn add_form<M>(&mut self, handler: impl Responder<ElicitParams, ElicitResult, M>) {
        self.capabilities.elicitation.get_or_insert_default().form = Some(Object::new());
        self.handlers.insert(Kind::Form, erase(handler, |result| result));
    }

    pub(super) fn add_url<M>(&mut self, handler: impl Responder<ElicitParams, ElicitResult, M>) {
        self.capabilities.elicitation.get_or_insert_default().url = Some(Object::new());
        self.handlers.insert(Kind::Url, erase(handler, |result| result));
    }

    pub(super) fn add_sampling<M>(
        &mut self,
        handler: impl Responder<CreateMessageParams, CreateMessageResult, M>,
    ) {
        self.capabilities.sampling.get_or_insert_default();
        self.handlers.insert(Kind::Sampling, erase(handler, |result| result));
    }

    pub(super) fn add_roots<M>(&mut self, handler: impl Responder<ListRootsParams, Vec<Root>, M>) {
        self.capabilities.roots = Some(RootsCapability::new().list_changed(true));
        self.handlers.insert(Kind::Roots, erase(handler, ListRootsResult::new));
    }

    pub(super) fn find(&self, question: &InputRequest) -> Option<&Erased> {
        self.handlers.get(&Kind::of(question))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Form,
    Url,
    Sampling,
    Roots,
}

impl Kind {
    fn of(question: &InputRequest) -> Self {
        let is_url =
            question.params.as_ref().and_then(|it| it.get("mode")).is_some_and(|it| it == "url");
        match question.method.as_str() {
            method::ELICITATION_CREATE if is_url => Self::Url,
            method::ELICITATION_CREATE => Self::Form,
            method::SAMPLING_CREATE_MESSAGE => Self::Sampling,
            _ => Self::Roots,
        }
    }
}

pub(super) type Erased =
    Arc<dyn Fn(Object, Threads) -> BoxFuture<'static, Result<Object, HandlerError>> + Send + Sync>;

fn erase<P: DeserializeOwned + Send, A: 'static, R: Serialize + 'static, M>(
    handler: impl Responder<P, A, M>,
    to_result: fn(A) -> R,
) -> Erased {
    let handler = Arc::new(handler);
    Arc::new(move |params, threads| {
        let malformed =
            |cause: serde_json::Error| RpcError::invalid_params(excerpt(&cause.to_string()));
        let running =
            crate::wire::from_peer(params).map(|it| handler.clone().respond(it, &threads));
        Box::pin(async move { Ok(to_object(to_result(running.map_err(malformed)?.await?))?) })
    })
}
