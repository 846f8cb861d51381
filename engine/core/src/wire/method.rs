//! The name of every request and notification. Those of one era only say so.

/// Opens a session. Legacy.
pub const INITIALIZE: &str = "initialize";
/// Checks that the peer is alive. Legacy.
pub const PING: &str = "ping";
/// Asks for a server's revisions and capabilities. Modern.
pub const SERVER_DISCOVER: &str = "server/discover";
/// Lists tools.
pub const TOOLS_LIST: &str = "tools/list";
/// Calls a tool.
pub const TOOLS_CALL: &str = "tools/call";
/// Lists resources.
pub const RESOURCES_LIST: &str = "resources/list";
/// Lists resource templates.
pub const RESOURCES_TEMPLATES_LIST: &str = "resources/templates/list";
/// Reads a resource.
pub const RESOURCES_READ: &str = "resources/read";
/// Asks to hear when a resource changes. Legacy.
pub const RESOURCES_SUBSCRIBE: &str = "resources/subscribe";
/// Undoes [`RESOURCES_SUBSCRIBE`]. Legacy.
pub const RESOURCES_UNSUBSCRIBE: &str = "resources/unsubscribe";
/// Lists prompts.
pub const PROMPTS_LIST: &str = "prompts/list";
/// Fills in a prompt.
pub const PROMPTS_GET: &str = "prompts/get";
/// Suggests values for an argument.
pub const COMPLETION_COMPLETE: &str = "completion/complete";
/// Sets a session's log level. Legacy.
pub const LOGGING_SET_LEVEL: &str = "logging/setLevel";
/// Opens a stream of change notifications. Modern.
pub const SUBSCRIPTIONS_LISTEN: &str = "subscriptions/listen";
/// Asks the user, through the client.
pub const ELICITATION_CREATE: &str = "elicitation/create";
/// Asks the client's model.
pub const SAMPLING_CREATE_MESSAGE: &str = "sampling/createMessage";
/// Asks which folders the client works in.
pub const ROOTS_LIST: &str = "roots/list";
/// Reads a task.
pub const TASKS_GET: &str = "tasks/get";
/// Answers a task's questions. Modern.
pub const TASKS_UPDATE: &str = "tasks/update";
/// Cancels a task.
pub const TASKS_CANCEL: &str = "tasks/cancel";
/// Lists tasks. Only the experimental tasks of 2025-11-25 have it.
pub const TASKS_LIST: &str = "tasks/list";
/// Waits for a task's result. Only the experimental tasks of 2025-11-25 have it.
pub const TASKS_RESULT: &str = "tasks/result";

/// Ends the handshake. Legacy.
pub const NOTIFICATIONS_INITIALIZED: &str = "notifications/initialized";
/// Withdraws a request.
pub const NOTIFICATIONS_CANCELLED: &str = "notifications/cancelled";
/// Reports how far a request has come.
pub const NOTIFICATIONS_PROGRESS: &str = "notifications/progress";
/// Carries a log message.
pub const NOTIFICATIONS_MESSAGE: &str = "notifications/message";
/// The list of tools has changed.
pub const NOTIFICATIONS_TOOLS_LIST_CHANGED: &str = "notifications/tools/list_changed";
/// The list of prompts has changed.
pub const NOTIFICATIONS_PROMPTS_LIST_CHANGED: &str = "notifications/prompts/list_changed";
/// The list of resources has changed.
pub const NOTIFICATIONS_RESOURCES_LIST_CHANGED: &str = "notifications/resources/list_changed";
/// One resource has changed.
pub const NOTIFICATIONS_RESOURCES_UPDATED: &str = "notifications/resources/updated";
/// The client's roots have changed. Legacy.
pub const NOTIFICATIONS_ROOTS_LIST_CHANGED: &str = "notifications/roots/list_changed";
/// The user has finished at an elicitation's URL. Only 2025-11-25 has it.
pub const NOTIFICATIONS_ELICITATION_COMPLETE: &str = "notifications/elicitation/complete";
/// Opens a listen stream, and says what it will carry. Modern.
pub const NOTIFICATIONS_SUBSCRIPTIONS_ACKNOWLEDGED: &str =
    "notifications/subscriptions/acknowledged";
/// A task has changed. Modern.
pub const NOTIFICATIONS_TASKS: &str = "notifications/tasks";
/// A task has changed. Only the experimental tasks of 2025-11-25 have it.
pub const NOTIFICATIONS_TASKS_STATUS: &str = "notifications/tasks/status";

/// Whether `method` is a request that some revision or the tasks extension defines.
pub(crate) fn is_standard(method: &str) -> bool {
    [
        INITIALIZE,
        PING,
        SERVER_DISCOVER,
        TOOLS_LIST,
        TOOLS_CALL,
        RESOURCES_LIST,
        RESOURCES_TEMPLATES_LIST,
        RESOURCES_READ,
        RESOURCES_SUBSCRIBE,
        RESOURCES_UNSUBSCRIBE,
        PROMPTS_LIST,
        PROMPTS_GET,
        COMPLETION_COMPLETE,
        LOGGING_SET_LEVEL,
        SUBSCRIPTIONS_LISTEN,
        ELICITATION_CREATE,
        SAMPLING_CREATE_MESSAGE,
        ROOTS_LIST,
        TASKS_GET,
        TASKS_UPDATE,
        TASKS_CANCEL,
        TASKS_LIST,
        TASKS_RESULT,
    ]
    .contains(&method)
}

/// Whether a request may lead to questions (basic/patterns/mrtr, "Supported Requests").
pub(crate) fn allows_questions(method: &str) -> bool {
    matches!(method, TOOLS_CALL | PROMPTS_GET | RESOURCES_READ)
}

/// Whether a request only reads, so that sending it twice does no harm.
pub(crate) fn changes_nothing(method: &str) -> bool {
    let lists = [TOOLS_LIST, PROMPTS_LIST, RESOURCES_LIST, RESOURCES_TEMPLATES_LIST];
    let reads =
        [PING, SERVER_DISCOVER, PROMPTS_GET, RESOURCES_READ, COMPLETION_COMPLETE, TASKS_GET];
    lists.contains(&method) || reads.contains(&method)
}
