//! Every bound on what a peer can make this side hold or wait for.

use std::time::Duration;

const MIB: usize = 1 << 20;

/// Declares each limit once: its documentation, its default and the values it can take.
macro_rules! limits {
    ($($(#[$doc:meta])* $name:ident: $type:ty = $default:expr, within $min:expr, $max:expr;)*) => {
        /// The bounds that keep one peer from using up memory, threads or time.
        ///
        /// An error caused by a limit names the method that sets it. A value that could not
        /// work, such as no running calls at all, is moved to the nearest one that can.
        ///
        /// ```
        /// let limits = mcp_engine_core::Limits::default().message_bytes(64 << 20).running_calls(8);
        /// assert_ne!(limits, mcp_engine_core::Limits::default());
        /// ```
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub struct Limits {
            $(pub(crate) $name: $type,)*
        }

        impl Default for Limits {
            fn default() -> Self {
                Self { $($name: $default,)* }
            }
        }

        impl Limits {
            $(
                $(#[$doc])*
                #[must_use]
                pub fn $name(mut self, limit: $type) -> Self {
                    self.$name = limit.clamp($min, $max);
                    self
                }
            )*
        }
    };
}

limits! {
    /// The size of one incoming message. Default: 16 MiB.
    message_bytes: usize = 16 * MIB, within 1, usize::MAX;
    /// How deeply a message's arrays and objects may nest. Default: 100. `serde_json` goes no
    /// deeper than 127.
    message_depth: usize = 100, within 1, 127;
    /// How many JSON values one message may hold, since a parsed value takes many times the room
    /// of its text. Default: 500,000.
    message_values: usize = 500_000, within 1, usize::MAX;
    /// How many messages one batch may hold. Default: 1,024.
    batch_messages: usize = 1024, within 1, usize::MAX;
    /// How many calls of one connection or session run at once. Default: 1,024.
    running_calls: usize = 1024, within 1, usize::MAX;
    /// How many more calls wait for their turn. Default: 1,024.
    queued_calls: usize = 1024, within 1, usize::MAX;
    /// The total size of the running calls' requests, and again of the queued ones'. A request
    /// counts as its text and what that takes once parsed. One call is always let in. Default: 32 MiB.
    call_bytes: usize = 32 * MIB, within 1, usize::MAX;
    /// How long input pauses for a full queue when no call finishes. After that it is read again,
    /// so that cancellations get through, and excess calls are refused. Default: 500 ms.
    queue_stall: Duration = Duration::from_millis(500), within Duration::ZERO, Duration::MAX;
    /// How much output may wait for a slow reader before input pauses. Default: 1 MiB.
    unsent_bytes: usize = MIB, within 1, usize::MAX;
    /// The total size of the output that is held for the peers of one connection or HTTP endpoint, and of
    /// the room set aside for results in the making. Past it, calls wait. Callers who hold little may
    /// take as much again. Default: 64 MiB.
    output_bytes: usize = 64 * MIB, within 1, usize::MAX;
    /// How long a call may run; `Duration::MAX` is for ever. Default: 10 minutes.
    call_timeout: Duration = Duration::from_secs(600), within Duration::ZERO, Duration::MAX;
    /// How long calls may go on once input has ended. Default: 2 s.
    shutdown_grace: Duration = Duration::from_secs(2), within Duration::ZERO, Duration::MAX;
    /// The length of a URI that is read or subscribed to. Default: 8 KiB.
    uri_bytes: usize = 8192, within 1, usize::MAX;
    /// The total size of one connection's or session's subscriptions, each counted as its URI and
    /// 384 bytes. Default: 1 MiB.
    subscription_bytes: usize = MIB, within 0, usize::MAX;
    /// How many rounds of questions one modern call may take. Default: 32.
    input_rounds: usize = 32, within 0, usize::MAX;
    /// The size of the answers and values that one modern call carries between rounds.
    /// Default: 1 MiB.
    state_bytes: usize = MIB, within 0, usize::MAX;
    /// How long a modern client may take over one round of questions. Default: 30 minutes.
    state_lifetime: Duration = Duration::from_secs(1800), within Duration::ZERO, Duration::MAX;
    /// How many entries one page of a list holds. It is high because some hosts read only the
    /// first page. Default: 1,000.
    page_size: usize = 1000, within 1, usize::MAX;
    /// How long a client waits for a server to agree on a revision. Default: 60 s.
    connect_timeout: Duration = Duration::from_secs(60), within Duration::ZERO, Duration::MAX;
    /// How long a client waits for a server on a stream to answer its probe, before it tries
    /// `initialize` too. Default: 3 s.
    probe_timeout: Duration = Duration::from_secs(3), within Duration::ZERO, Duration::MAX;
    /// How long a client lets a stream of notifications carry no bytes, before it reopens or checks
    /// it, and again how long that may take. `Duration::MAX` is for ever. Default: 90 s.
    stream_silence: Duration = Duration::from_secs(90), within Duration::from_millis(1), Duration::MAX;
    /// How many pages of one list a client follows. Together they may fill one message.
    /// Default: 1,000.
    list_pages: usize = 1000, within 1, usize::MAX;
    /// How many of a server's questions a client holds at once, and takes in one round. Default: 64.
    open_questions: usize = 64, within 0, usize::MAX;
    /// The size of the results that a client keeps for their cache hints. Default: 16 MiB.
    cache_bytes: usize = 16 * MIB, within 0, usize::MAX;
    /// How many threads of one server or client run synchronous handlers. A cancelled handler keeps
    /// its thread until it returns. Default: 256.
    threads: usize = 256, within 1, usize::MAX;
}

impl Limits {
    /// What [`message_bytes`](Self::message_bytes) has set.
    pub fn get_message_bytes(&self) -> usize {
        self.message_bytes
    }

    /// What [`shutdown_grace`](Self::shutdown_grace) has set.
    pub fn get_shutdown_grace(&self) -> Duration {
        self.shutdown_grace
    }

    /// What [`state_bytes`](Self::state_bytes) has set.
    pub fn get_state_bytes(&self) -> usize {
        self.state_bytes
    }

    /// What [`threads`](Self::threads) has set.
    pub fn get_threads(&self) -> usize {
        self.threads
    }
}
