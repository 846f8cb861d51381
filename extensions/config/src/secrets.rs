//! Keeps an entry's values out of text that may quote them.

use std::{cmp::Reverse, collections::BTreeSet, path::Path};

use crate::Transport;

/// Shorter values, such as `true` or a port, would match all over a message.
const MIN_BYTES: usize = 6;

/// The longest is first, so that hiding a part of one does not leave its rest in view.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Secrets(BTreeSet<(Reverse<usize>, String)>);

impl Secrets {
    /// A server may quote just the token of `Bearer TOKEN` or `--key=TOKEN`.
    pub(crate) fn add(&mut self, value: &str) {
        let parts = value.split(|it: char| it.is_whitespace() || matches!(it, '=' | '&'));
        for part in parts.chain([value]).filter(|it| it.len() >= MIN_BYTES) {
            self.0.insert((Reverse(part.len()), part.into()));
        }
    }

    pub(crate) fn add_all_of(&mut self, transport: &Transport) {
        match transport {
            Transport::Stdio(launch) => {
                // A path among the arguments is most often the cause of the failure.
                let args = launch.args.iter().filter(|it| !Path::new(it).is_absolute());
                for value in args.chain(launch.env.values().flatten()) {
                    self.add(value);
                }
                // Some write the whole command line as the command.
                let command = launch.command.to_string_lossy();
                let separator = if launch.command.is_absolute() { " -" } else { " " };
                if let Some((_, rest)) = command.split_once(separator) {
                    self.add(rest);
                }
            }
            Transport::Http(endpoint) => {
                let query = endpoint.url.split_once('?').map(|(_, query)| query);
                for value in endpoint.headers.values().map(String::as_str).chain(query) {
                    self.add(value);
                }
            }
        }
    }

    pub(crate) fn redact(&self, text: &str) -> String {
        self.0.iter().fold(text.into(), |text: String, (_, secret)| text.replace(secret, "***"))
    }
}
