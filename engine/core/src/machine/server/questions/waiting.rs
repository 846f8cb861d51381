//! Sends a call's open questions in the way of its era, and keeps a legacy call until they have answers.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{
    Now,
    machine::{
        Diagnostic,
        server::{Call, CallId, QuestionId, ServerEffect, ServerMachine},
    },
    version::Era,
    wire::RpcError,
};

#[derive(Debug)]
pub(crate) struct Waiting {
    pub(crate) call: Call,
    /// The wire key of each question that is out.
    keys: BTreeMap<QuestionId, String>,
}

impl ServerMachine {
    pub(crate) fn ask_open_questions(&mut self, now: Now, mut call: Call) {
        let id = call.id();
        let outcome = match call.request.revision().era() {
            Era::Modern => {
                std::mem::take(call.conversation()).seal(now, &self.config, &call).map(Some)
            }
            Era::Legacy => self.ask_live(call).map(|()| None),
        };
        match outcome {
            Ok(None) => {}
            Ok(Some(questions)) => self.respond(now, id, questions),
            Err(error) => {
                self.diagnose(Diagnostic::Handler(error.message.clone()));
                self.respond(now, id, error);
            }
        }
    }

    fn ask_live(&mut self, mut call: Call) -> Result<(), RpcError> {
        // It needs no secret, but a server that lacks one should fail alike for every client.
        self.config.secrets.check()?;
        call.conversation().end_run(&self.config.limits)?;
        let mut keys = BTreeMap::new();
        for (key, question) in std::mem::take(&mut call.conversation().open) {
            keys.insert(self.ask(call.id(), question)?, key);
        }
        if keys.is_empty() {
            return Err(RpcError::internal("The call waits for an answer, but has asked nothing"));
        }
        self.waiting.insert(call.id(), Box::new(Waiting { call, keys }));
        Ok(())
    }

    pub(crate) fn resume_waiting(
        &mut self,
        id: CallId,
        question: QuestionId,
        outcome: Result<Value, RpcError>,
    ) {
        let Some(mut waiting) = self.waiting.remove(&id) else { return };
        let key = waiting.keys.remove(&question);
        let mut answer = match outcome {
            Ok(answer) => Some(answer),
            Err(error) => return self.send_reply(id, super::AskError::Refused(error).into()),
        };
        let journal = &mut waiting.call.conversation().journal;
        journal.absorb(|asked| answer.take_if(|_| Some(asked) == key.as_deref()));
        if let Err(error) = journal.check_size(&self.config.limits) {
            self.send_reply(id, error.into());
        } else if waiting.keys.is_empty() {
            self.effects.push_back(ServerEffect::Call(waiting.call));
        } else {
            self.waiting.insert(id, waiting);
        }
    }
}
