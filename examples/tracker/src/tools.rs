//! What the model can do with issues.

use mcp_engine::{
    Context, Json, State, Tool,
    server::{Group, Identity, fallible},
    wire::ToolAnnotations,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    error::TrackerError,
    store::{Issue, Store},
    tenant::Tenant,
};

pub const READ: &str = "issues:read";
pub const WRITE: &str = "issues:write";

#[derive(Deserialize, JsonSchema)]
struct Report {
    /// What is wrong, in one line.
    #[schemars(length(min = 1, max = 200))]
    title: String,
}

#[derive(Deserialize, JsonSchema)]
struct Which {
    number: u32,
}

#[derive(Deserialize, JsonSchema)]
struct Position {
    /// The number of the last issue that you have seen.
    after: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
struct Page {
    issues: Vec<Issue>,
}

pub fn issues() -> Group {
    let list = Tool::new(fallible(list)).annotations(ToolAnnotations::new().read_only_hint(true));
    Group::new()
        .tool("list", list.description("Lists the next 100 issues").scopes([READ]))
        .tool("open", Tool::new(fallible(open)).description("Opens an issue").scopes([WRITE]))
        .tool("close", Tool::new(fallible(close)).description("Closes an issue").scopes([WRITE]))
}

fn list(from: Position, store: State<Store>, cx: Context) -> Result<Json<Page>, TrackerError> {
    Ok(Json(Page { issues: store.page(&Tenant::of(&cx)?, from.after.unwrap_or(0))? }))
}

fn open(report: Report, store: State<Store>, cx: Context) -> Result<Json<Issue>, TrackerError> {
    let (tenant, author) = (Tenant::of(&cx)?, cx.identity().map_or("", Identity::principal));
    let issue = store.add(&tenant, &report.title, author)?;
    tracing::info!(tenant = tenant.name(), author, "opened an issue");
    Ok(Json(issue))
}

fn close(which: Which, store: State<Store>, cx: Context) -> Result<Json<Issue>, TrackerError> {
    store.close(&Tenant::of(&cx)?, which.number).map(Json)
}
