//! Changes, over one pub/sub channel. Redis keeps nothing for a subscriber that is away, so every
//! connection starts by telling the server that it may have missed some.

use std::{thread, time::Duration};

use mcp_engine::{
    server::{ChangeBus, ChangeSink},
    tasks::StoreError,
};
use redis::RedisResult;

use crate::RedisStore;

const RETRY: Duration = Duration::from_millis(250);

impl ChangeBus for RedisStore {
    fn publish(&self, message: &str) -> Result<(), StoreError> {
        self.pool.run(|redis| redis::cmd("PUBLISH").arg(self.channel()).arg(message).exec(redis))
    }

    fn subscribe(&self, sink: ChangeSink) {
        let bus = self.clone();
        let listen = move || {
            while !sink.is_closed() && bus.listen(&sink).is_err() {
                thread::sleep(RETRY);
            }
        };
        let thread = thread::Builder::new().name("mcp-redis-changes".into());
        thread.spawn(listen).expect("the system has no thread to spare");
    }
}

impl RedisStore {
    /// Unlike a key, a channel belongs to no database.
    fn channel(&self) -> String {
        format!("{}:changes:{}", self.root, self.pool.database())
    }

    /// Returns when the sink is closed or the connection fails.
    fn listen(&self, sink: &ChangeSink) -> RedisResult<()> {
        let mut connection = self.pool.connect()?;
        // `PubSub::subscribe` would take a refusal for a success.
        redis::cmd("SUBSCRIBE").arg(self.channel()).exec(&mut connection)?;
        let mut channel = connection.as_pubsub();
        sink.resync();
        while !sink.is_closed() {
            match channel.get_message() {
                Ok(message) => sink.deliver(&String::from_utf8_lossy(message.get_payload_bytes())),
                // Only a question tells a quiet channel from a dead connection.
                Err(error) if error.is_timeout() => drop(channel.ping::<redis::Value>()?),
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}
