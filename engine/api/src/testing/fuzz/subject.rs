//! What the fuzzer needs of a server, whether handlers serve it or a loop does.

use std::time::Duration;

use serde_json::Value;

use super::{Settings, menu::Menu};
use crate::{machine::Identity, testing::Violation};

/// A line from the server, and the connection that it came on.
pub(super) type Heard = (usize, String);

/// A new server, on a clock of its own.
pub(super) trait Subject {
    fn menu(&self, settings: &Settings) -> Menu;

    /// Opens another connection. They are numbered from 0.
    fn connect(&mut self, caller: Option<Identity>) -> Result<(), Violation>;

    fn send(&mut self, connection: usize, message: &Value);

    /// Lets it work until it waits. No time passes.
    fn settle(&mut self, heard: &mut Vec<Heard>) -> Result<(), Violation>;

    /// Fails if a call that is running can never end.
    fn check_alive(&mut self, heard: &mut Vec<Heard>) -> Result<(), Violation>;

    /// How often one wait may stop early. What is due after that happens late, at the wait's end.
    fn stops_in_a_wait(&self) -> usize;

    /// Lets time pass until it has work again, or by `most`. Says how much that was.
    fn pass_time(&mut self, most: Duration, stops_early: bool) -> Duration;

    /// How often its own code has been given a request.
    fn entered(&self) -> u64;

    fn is_busy(&self) -> bool;

    fn close(&mut self) -> Result<(), Violation>;
}
