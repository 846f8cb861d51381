//! A queue from any number of senders to one task.

use std::{
    sync::Mutex,
    task::{Context, Waker},
};

use super::lock;

pub(crate) struct Mailbox<T>(Mutex<State<T>>);

struct State<T> {
    /// `None` once nobody will look again.
    letters: Option<Vec<T>>,
    reader: Option<Waker>,
}

impl<T> Default for Mailbox<T> {
    fn default() -> Self {
        Self(Mutex::new(State { letters: Some(Vec::new()), reader: None }))
    }
}

impl<T> Mailbox<T> {
    /// A letter that comes too late is dropped.
    pub(crate) fn post(&self, letter: T) {
        let mut state = lock(&self.0);
        let Some(letters) = &mut state.letters else { return drop(state) };
        letters.push(letter);
        let reader = state.reader.take();
        drop(state);
        reader.into_iter().for_each(Waker::wake);
    }

    /// All that has come. The task is woken when more does.
    pub(crate) fn take(&self, cx: &Context<'_>) -> Vec<T> {
        let mut state = lock(&self.0);
        state.reader = Some(cx.waker().clone());
        state.letters.as_mut().map(std::mem::take).unwrap_or_default()
    }

    pub(crate) fn close(&self) {
        let state = std::mem::replace(&mut *lock(&self.0), State { letters: None, reader: None });
        drop(state);
    }
}
