//! Changes, over one pub/sub channel. Redis keeps nothing for a subscriber that is away, so every
//! connection starts by telling the server that it may have missed some.

use std::{
    thread,
    time::{Duration, Instant},
};

use mcp_engine::{
    server::{ChangeBus, ChangeSink},
    tasks::StoreError,
};
use redis::RedisResult;

use crate::RedisStore;

/// The pause after a failure, which doubles with each further one.
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);

impl ChangeBus for RedisStore {
    fn publish(&self, message: &str) -> Result<(), StoreError> {
        self.pool.run(|redis| redis::cmd("PUBLISH").arg(self.channel()).arg(message).exec(redis))
    }

    fn subscribe(&self, sink: ChangeSink) {
        let bus = self.clone();
        let thread = thread::Builder::new().name("mcp-redis-changes".into());
        thread.spawn(move || bus.keep_listening(&sink)).expect("the system has no thread to spare");
    }
}

impl RedisStore {
    /// Unlike a key, a channel belongs to no database.
    fn channel(&self) -> String {
        format!("{}:changes:{}", self.root, self.pool.database())
    }

    fn keep_listening(&self, sink: &ChangeSink) {
        let mut pause = FIRST_PAUSE;
        while !sink.is_closed() {
            let mut subscribed = None;
            let Err(cause) = self.listen(sink, &mut subscribed) else { return };
            // A connection that is lost as soon as it is made is no recovery.
            if subscribed.is_some_and(|since| since.elapsed() > LONGEST_PAUSE) {
                pause = FIRST_PAUSE;
            }
            sink.report(format_args!(
                "it hears nothing on the channel {}, and tries again in {pause:?}: {}",
                self.channel(),
                self.pool.failure(&cause)
            ));
            thread::sleep(pause);
            pause = (2 * pause).min(LONGEST_PAUSE);
        }
    }

    /// Returns when the sink is closed or the connection fails.
    fn listen(&self, sink: &ChangeSink, subscribed: &mut Option<Instant>) -> RedisResult<()> {
        let mut connection = self.pool.connect()?;
        // `PubSub::subscribe` would take a refusal for a success.
        redis::cmd("SUBSCRIBE").arg(self.channel()).exec(&mut connection)?;
        *subscribed = Some(Instant::now());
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
