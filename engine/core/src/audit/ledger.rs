//! The requests that one side has received, and what it still owes or may send for each.

use std::collections::BTreeMap;

use super::{
    Violation,
    ViolationKind::{Invalid, Stray, Unanswered},
};
use crate::{
    version::{Era, Revision},
    wire::{RequestId, method},
};

#[derive(Clone, Debug)]
pub(super) struct Asked {
    pub(super) method: String,
    pub(super) era: Era,
    /// None if it is not settled, as while `initialize` is unanswered.
    pub(super) revision: Option<Revision>,
    pub(super) token: Option<RequestId>,
    pub(super) is_batched: bool,
}

/// All the requests with one id. If a peer uses an id twice, the responses cannot be told apart.
#[derive(Debug, Default)]
struct Account {
    asked: Vec<Asked>,
    responses: usize,
    /// How many of them need no response.
    excused: usize,
    /// Its only request has been cancelled.
    is_silenced: bool,
    progress: Option<f64>,
}

#[derive(Debug, Default)]
pub(super) struct Ledger(BTreeMap<RequestId, Account>);

impl Asked {
    /// Any other result may have been written on arrival, before a cancel could be read.
    fn can_be_silenced(&self) -> bool {
        let calls = [
            method::TOOLS_CALL,
            method::PROMPTS_GET,
            method::RESOURCES_READ,
            method::COMPLETION_COMPLETE,
            method::SUBSCRIPTIONS_LISTEN,
        ];
        calls.contains(&&*self.method) && !self.is_batched
    }
}

impl Ledger {
    pub(super) fn open(&mut self, id: RequestId, asked: Asked) {
        let account = self.0.entry(id).or_default();
        account.asked.push(asked);
        account.is_silenced = false;
    }

    /// A cancel that came in a batch may have been refused with it, so it is not `certain`.
    pub(super) fn cancel(&mut self, id: &RequestId, certain: bool) {
        let Some(account) = self.0.get_mut(id) else { return };
        account.excused += 1;
        account.is_silenced |=
            certain && matches!(&account.asked[..], [it] if it.can_be_silenced());
    }

    /// A batch is refused as a whole, by an error that names none of its members.
    pub(super) fn excuse_batches(&mut self) {
        for account in self.0.values_mut() {
            account.excused += account.asked.iter().filter(|it| it.is_batched).count();
        }
    }

    pub(super) fn is_asked(&self, method: &str) -> bool {
        self.0.values().flat_map(|account| &account.asked).any(|it| it.method == method)
    }

    /// The requests that this response may be for.
    pub(super) fn respond(&mut self, id: &RequestId, is_ok: bool) -> Result<Vec<Asked>, Violation> {
        let Some(account) = self.0.get_mut(id) else {
            return Err(Stray.because(format_args!("no request {id} awaits a response")));
        };
        if account.is_silenced && is_ok {
            return Err(Stray.because(format_args!("a result follows the cancel of {id}")));
        }
        account.responses += 1;
        let asked = account.asked.clone();
        if account.responses == asked.len() {
            self.0.remove(id);
        }
        Ok(asked)
    }

    pub(super) fn progress(&mut self, token: &RequestId, done: f64) -> Result<(), Violation> {
        let has_token =
            |it: &&mut Account| it.asked.iter().any(|it| it.token.as_ref() == Some(token));
        let mut holders = Vec::from_iter(self.0.values_mut().filter(has_token));
        if holders.iter().all(|it| it.is_silenced) {
            return Err(Stray.because(format_args!("no open request has the token {token}")));
        }
        if let [account] = &mut holders[..]
            && account.asked.len() == 1
            && account.progress.replace(done).is_some_and(|earlier| done <= earlier)
        {
            return Err(Invalid.because(format_args!("the progress of {token} has not grown")));
        }
        Ok(())
    }

    pub(super) fn check_listening(&self, id: &RequestId) -> Result<(), Violation> {
        let asked =
            self.0.get(id).filter(|it| !it.is_silenced).into_iter().flat_map(|it| &it.asked);
        match asked.into_iter().any(|it| it.method == method::SUBSCRIPTIONS_LISTEN) {
            true => Ok(()),
            false => Err(Stray.because(format_args!("no listen stream {id} is open"))),
        }
    }

    pub(super) fn check_settled(&self) -> Result<(), Violation> {
        match self.0.iter().find(|(_, it)| it.responses + it.excused < it.asked.len()) {
            Some((id, Account { asked, .. })) => {
                Err(Unanswered.because(format_args!("the request {id}, `{}`", asked[0].method)))
            }
            None => Ok(()),
        }
    }
}
