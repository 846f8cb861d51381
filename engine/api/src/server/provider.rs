//! Typed values that are made on first use, at most once per request.

use std::{
    any::{Any, TypeId, type_name},
    sync::Arc,
};

use super::{
    BuildError, Context, HandlerError,
    error::catch_async,
    error::discard,
    handler::{Asynchronous, Synchronous},
};
use crate::runtime::{BoxFuture, Cancellation, Deferred, lock};

type Shared = Arc<dyn Any + Send + Sync>;
type Made = Result<Shared, HandlerError>;

/// A function from a [`Context`] to a `Result<T, HandlerError>`, synchronous or async.
///
/// It runs on the thread of the handler that first asks for its value. `Marker` is inferred.
#[diagnostic::on_unimplemented(
    message = "this function cannot be a provider",
    note = "a provider takes `cx: Context`, and returns `Result<T, HandlerError>` or a future of that"
)]
pub trait Provider<T, Marker>: Provide<T, Marker> {}

#[diagnostic::do_not_recommend]
impl<F: Provide<T, Marker>, T, Marker> Provider<T, Marker> for F {}

/// Public only so that `Provider` can name it.
pub trait Provide<T, Marker>: Send + Sync + 'static {
    fn provide(&self, cx: Context) -> BoxFuture<'static, Result<T, HandlerError>>;
}

impl<F, T: Send + 'static> Provide<T, Synchronous> for F
where
    F: Fn(Context) -> Result<T, HandlerError> + Send + Sync + 'static,
{
    fn provide(&self, cx: Context) -> BoxFuture<'static, Result<T, HandlerError>> {
        Box::pin(std::future::ready(self(cx)))
    }
}

impl<F, R, T> Provide<T, Asynchronous> for F
where
    F: FnOnce(Context) -> R + Clone + Send + Sync + 'static,
    R: Future<Output = Result<T, HandlerError>> + Send + 'static,
{
    fn provide(&self, cx: Context) -> BoxFuture<'static, Result<T, HandlerError>> {
        Box::pin(self.clone()(cx))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Key {
    id: TypeId,
    pub(super) name: &'static str,
}

impl Key {
    pub(super) fn of<T: 'static>() -> Self {
        Self { id: TypeId::of::<T>(), name: type_name::<T>() }
    }

    pub(super) fn check_unique<V>(kind: &'static str, all: &[(Self, V)]) -> Result<(), BuildError> {
        for (at, (key, _)) in all.iter().enumerate() {
            if all[..at].iter().any(|(earlier, _)| earlier == key) {
                return Err(BuildError::Duplicate { kind, name: key.name.into() });
            }
        }
        Ok(())
    }
}

type Make = Arc<dyn Fn(Context) -> BoxFuture<'static, Made> + Send + Sync>;

/// The providers of one server.
#[derive(Clone, Default)]
pub(super) struct Providers(Vec<(Key, Make)>);

impl Providers {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
    pub(super) fn add<T: Send + Sync + 'static, M>(&mut self, provider: impl Provider<T, M>) {
        let make: Make = Arc::new(move |cx| {
            let value = provider.provide(cx);
            Box::pin(async move { Ok(Arc::new(value.await?) as Shared) })
        });
        self.0.push((Key::of::<T>(), make));
    }

    pub(super) fn remove<T: 'static>(&mut self) {
        self.0.retain(|(key, _)| *key != Key::of::<T>());
    }

    pub(super) fn check(&self) -> Result<(), BuildError> {
        Key::check_unique("provider", &self.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct SlotId(usize);

/// The values of one request, and which provider has asked for which.
#[derive(Debug, Default)]
pub(super) struct Provided {
    slots: Vec<Slot>,
    ended: bool,
}

#[derive(Debug)]
struct Slot {
    key: Key,
    asked_by: Option<SlotId>,
    needs: Vec<SlotId>,
    made: Option<Made>,
    settled: Cancellation,
}

impl Provided {
    pub(super) fn preset<T: Send + Sync + 'static>(&mut self, value: T) {
        if let Ok((slot, _)) = self.claim(Key::of::<T>(), None) {
            self.settle(slot, Ok(Arc::new(value))).cancel();
        }
    }

    /// The `T` that is there already.
    pub(super) fn peek<T: 'static>(&self) -> Option<&T> {
        self.slots.iter().find_map(|slot| slot.made.as_ref()?.as_ref().ok()?.downcast_ref())
    }

    /// The slot of `key`, and whether it is new, so that the caller must make its value.
    /// Cycles are sought among all who wait, since two chains can also close one between them.
    fn claim(&mut self, key: Key, asker: Option<SlotId>) -> Result<(SlotId, bool), HandlerError> {
        if self.ended {
            return Err(ended());
        }
        let known = self.slots.iter().position(|slot| slot.key == key).map(SlotId);
        let slot = known.unwrap_or(SlotId(self.slots.len()));
        if known.is_none() {
            let (needs, made, settled) = Default::default();
            self.slots.push(Slot { key, asked_by: asker, needs, made, settled });
        }
        if let Some(asker) = asker {
            if let Some(path) = self.path(slot, asker) {
                let chain = self.names(path.into_iter().rev().chain([slot]));
                return Err(format!("the providers form a cycle: {chain}").into());
            }
            self.slots[asker.0].needs.push(slot);
        }
        Ok((slot, known.is_none()))
    }

    /// The unfinished providers through which `from` waits for `to`, last first.
    fn path(&self, from: SlotId, to: SlotId) -> Option<Vec<SlotId>> {
        let slot = Some(&self.slots[from.0]).filter(|slot| slot.made.is_none())?;
        let onward = || slot.needs.iter().find_map(|next| self.path(*next, to));
        let mut path = if from == to { Vec::new() } else { onward()? };
        path.push(from);
        Some(path)
    }

    fn missing(&self, slot: SlotId) -> HandlerError {
        let askers: Vec<_> =
            std::iter::successors(Some(slot), |it| self.slots[it.0].asked_by).collect();
        let chain = self.names(askers.into_iter().rev());
        format!("no provider for `{}`: {chain}", self.slots[slot.0].key.name).into()
    }

    fn names(&self, slots: impl Iterator<Item = SlotId>) -> String {
        slots.map(|slot| self.slots[slot.0].key.name).collect::<Vec<_>>().join(" -> ")
    }

    /// Returns the signal to give once the lock is released.
    fn settle(&mut self, slot: SlotId, made: Made) -> Cancellation {
        self.slots[slot.0].made = Some(made);
        self.slots[slot.0].settled.clone()
    }
}

fn ended() -> HandlerError {
    "the request has ended, and its provided values are gone".into()
}

/// Settles its slot when dropped, so that nobody waits for a provider that was abandoned.
struct Making<'a> {
    cx: &'a Context,
    slot: SlotId,
    made: Option<Made>,
}

impl Drop for Making<'_> {
    fn drop(&mut self) {
        let made = self.made.take().unwrap_or_else(|| Err("a provider was abandoned".into()));
        let mut provided = lock(&self.cx.call.provided);
        let kept = if provided.ended { Err(ended()) } else { made.clone() };
        let settled = provided.settle(self.slot, kept);
        drop(provided);
        settled.cancel();
    }
}

impl Context {
    /// This request's `T`, from the provider given to [`provide`](super::ServerBuilder::provide).
    ///
    /// The provider runs on first use and at most once per request, even if it fails. It may get
    /// other values. A cycle or a missing provider is an error that names the chain. The
    /// request lets go of its values when it ends.
    pub fn get<T: Send + Sync + 'static>(&self) -> Deferred<Result<Arc<T>, HandlerError>> {
        let cx = self.clone();
        Deferred::new(async move {
            let value = cx.resolve(Key::of::<T>()).await?;
            Ok(value.downcast().expect("a slot holds the type that it is keyed by"))
        })
    }

    /// A value may hold this context, and the two would then keep each other for ever.
    pub(super) fn drop_provided(&self) {
        let mut provided = lock(&self.call.provided);
        provided.ended = true;
        let made = provided.slots.iter_mut().filter_map(|slot| slot.made.as_mut());
        let values = Vec::from_iter(made.map(|made| std::mem::replace(made, Err(ended()))));
        drop(provided);
        values.into_iter().for_each(discard);
    }

    async fn resolve(&self, key: Key) -> Made {
        let (slot, is_new) = lock(&self.call.provided).claim(key, self.provider)?;
        if is_new {
            let mut making = Making { cx: self, slot, made: None };
            making.made = Some(self.make(key, slot).await);
        } else {
            let settled = lock(&self.call.provided).slots[slot.0].settled.listener();
            settled.await;
        }
        lock(&self.call.provided).slots[slot.0].made.clone().expect("the slot is settled")
    }

    async fn make(&self, key: Key, slot: SlotId) -> Made {
        let Some((_, make)) = self.server().shared.providers.0.iter().find(|it| it.0 == key) else {
            return Err(lock(&self.call.provided).missing(slot));
        };
        let cx = Self { call: self.call.clone(), provider: Some(slot) };
        catch_async(async { make(cx).await }).await?
    }
}
