//! Tools that do something with their stream before they answer.

use std::time::Duration;

use mcp_engine::{
    Context, HandlerError, Tool,
    server::{Progress, ServerBuilder},
    wire::LoggingLevel,
};

const PAUSE: Duration = Duration::from_millis(50);

fn log(cx: Context) -> Result<&'static str, HandlerError> {
    for line in ["Tool execution started", "Tool processing data", "Tool execution completed"] {
        cx.log(LoggingLevel::INFO, line);
        cx.sleep(PAUSE).wait()?;
    }
    Ok("done")
}

async fn progress(cx: Context) -> Result<&'static str, HandlerError> {
    for done in [0, 50, 100] {
        cx.progress(Progress::new(done).total(100));
        cx.sleep(PAUSE).await?;
    }
    Ok("done")
}

async fn release(cx: Context) -> Result<&'static str, HandlerError> {
    cx.release_connection();
    cx.sleep(PAUSE).await?;
    Ok("done")
}

pub(crate) fn add_to(server: ServerBuilder) -> ServerBuilder {
    let log = Tool::new(log).description("Logs three lines");
    server
        .logging()
        .tool("test_tool_with_logging", log.clone())
        .tool("test_logging_tool", log)
        .tool("test_tool_with_progress", Tool::new(progress).description("Reports three steps"))
        .tool("test_reconnection", Tool::new(release).description("Makes the client come back"))
}
