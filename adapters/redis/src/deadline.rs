//! Gives all the commands of one operation a single deadline.

use std::{
    io,
    time::{Duration, Instant},
};

use redis::{Connection, ConnectionLike, RedisResult, Value};

/// A connection whose every command gets only the time that is left.
pub(crate) struct Timed<'a> {
    pub(crate) connection: &'a mut Connection,
    pub(crate) deadline: Instant,
}

/// The time until `deadline`, or a timeout if there is none.
pub(crate) fn time_left(deadline: Instant) -> io::Result<Duration> {
    let left = deadline.saturating_duration_since(Instant::now());
    if left.is_zero() { Err(io::ErrorKind::TimedOut.into()) } else { Ok(left) }
}

impl Timed<'_> {
    fn armed(&mut self) -> RedisResult<&mut Connection> {
        let left = Some(time_left(self.deadline)?);
        self.connection.set_read_timeout(left)?;
        self.connection.set_write_timeout(left)?;
        Ok(self.connection)
    }
}

impl ConnectionLike for Timed<'_> {
    fn req_packed_command(&mut self, command: &[u8]) -> RedisResult<Value> {
        self.armed()?.req_packed_command(command)
    }

    fn req_packed_commands(
        &mut self,
        commands: &[u8],
        offset: usize,
        count: usize,
    ) -> RedisResult<Vec<Value>> {
        self.armed()?.req_packed_commands(commands, offset, count)
    }

    fn get_db(&self) -> i64 {
        self.connection.get_db()
    }

    fn check_connection(&mut self) -> bool {
        redis::cmd("PING").exec(self).is_ok()
    }

    fn is_open(&self) -> bool {
        self.connection.is_open()
    }
}
