//! Progress, cancellation, logging and listen streams.

use serde_json::{Number, Value};

use super::{Object, ProgressToken, RequestId};

open_strings! {
    /// The severity of a log message, as in syslog.
    LoggingLevel {
        /// Detail for debugging.
        DEBUG = "debug",
        /// Ordinary operation.
        INFO = "info",
        /// Normal but worth noting.
        NOTICE = "notice",
        /// Something may be wrong.
        WARNING = "warning",
        /// An operation failed.
        ERROR = "error",
        /// A component failed.
        CRITICAL = "critical",
        /// Someone must act at once.
        ALERT = "alert",
        /// The system is unusable.
        EMERGENCY = "emergency",
    }
}

impl LoggingLevel {
    /// From 0 for debug to 7 for emergency; `None` for a level that the specification lacks.
    pub fn severity(&self) -> Option<u8> {
        ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"]
            .into_iter()
            .zip(0..)
            .find_map(|(level, severity)| (level == self.as_str()).then_some(severity))
    }
}

objects! {
    /// The parameters of `notifications/progress`.
    ProgressParams {
        /// The token that the request gave.
        progress_token: ProgressToken,
        /// How much is done. It grows with each notification.
        progress: Number,
    } optional {
        /// How much there is to do.
        total: Number,
        /// What is happening, for people to read.
        message: String,
        /// Metadata.
        #[serde(rename = "_meta")]
        meta: Object,
    }

    /// The parameters of `notifications/cancelled`.
    CancelledParams {
        /// The request that is withdrawn.
        request_id: RequestId,
    } optional {
        /// Why, for a log.
        reason: String,
        /// Metadata.
        #[serde(rename = "_meta")]
        meta: Object,
    }

    /// The parameters of `notifications/message`.
    LoggingMessageParams {
        /// How severe it is.
        level: LoggingLevel,
        /// The message: a string, or any other JSON.
        data: Value,
    } optional {
        /// Where it comes from.
        logger: String,
        /// Metadata.
        #[serde(rename = "_meta")]
        meta: Object,
    }

    /// The parameters of `subscriptions/listen`, and of the notification that acknowledges it.
    ListenParams {
        /// What the client asks for, or the part of it that the server grants.
        notifications: SubscriptionFilter,
    } optional {
        /// Metadata.
        #[serde(rename = "_meta")]
        meta: Object,
    }

    /// The notifications that a listen stream carries.
    #[derive(Default)]
    SubscriptionFilter {} optional {
        /// Changes to the list of tools.
        tools_list_changed: bool,
        /// Changes to the list of prompts.
        prompts_list_changed: bool,
        /// Changes to the list of resources.
        resources_list_changed: bool,
        /// Updates of the resources with these URIs.
        resource_subscriptions: Vec<String>,
        /// Changes to the tasks with these ids.
        task_ids: Vec<String>,
    }
}
