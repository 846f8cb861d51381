//! Tools that change the lists while the server serves.

use mcp_engine::{
    Context, HandlerError, Prompt, Tool,
    server::{List, ServerBuilder},
};

const TRANSIENT: &str = "transient";

fn toggle_tool(cx: Context) -> Result<&'static str, HandlerError> {
    let catalog = cx.server().catalog();
    if catalog.remove_tool(TRANSIENT)? {
        return Ok("removed");
    }
    catalog.add_tool(TRANSIENT, Tool::new(|| "ok").description("Comes and goes"))?;
    Ok("added")
}

fn toggle_prompt(cx: Context) -> Result<&'static str, HandlerError> {
    let catalog = cx.server().catalog();
    if catalog.remove_prompt(TRANSIENT)? {
        return Ok("removed");
    }
    catalog.add_prompt(TRANSIENT, Prompt::new(|| "Be quick.").description("Comes and goes"))?;
    Ok("added")
}

pub(crate) fn add_to(server: ServerBuilder) -> ServerBuilder {
    let tool = Tool::new(toggle_tool).description("Adds or removes the tool `transient`");
    let prompt = Tool::new(toggle_prompt).description("Adds or removes the prompt `transient`");
    server
        .changing(List::Tools)
        .changing(List::Prompts)
        .tool("test_trigger_tool_change", tool)
        .tool("test_trigger_prompt_change", prompt)
}
