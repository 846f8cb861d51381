//! Prompts, resources, completion, logs and changes fit the schema of the peer's revision.

use std::time::Duration;

use mcp_engine::{
    Context, HandlerError, Prompt, Resource, ResourceTemplate, Server, Tool,
    server::{CacheHint, Change, List},
    version::Era,
    wire::{self, GetPromptResult, LoggingLevel, Role, content, meta, method},
};
use serde_json::{Value, json};

use crate::{
    output::assert_complete,
    server::{META_KEY, annotations, blocks, icon},
    transcript::Peer,
};

const LISTS: [List; 3] = [List::Tools, List::Prompts, List::Resources];

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Topic {
    #[schemars(title = "Topic", description = "What it is about")]
    topic: Option<String>,
}

macro_rules! described {
    ($entry:expr) => {
        $entry.title("Title").description("Description").icon(icon()).meta(META_KEY, 1)
    };
}

fn messages(arguments: Topic) -> GetPromptResult {
    let messages = blocks().map(|block| content::message(Role::USER, block));
    GetPromptResult::new(messages).description(arguments.topic.unwrap_or_default())
}

fn change_everything(cx: Context) -> Result<(), HandlerError> {
    let mut changes = LISTS.map(Change::List).into_iter().chain([Change::Resource("x:a".into())]);
    Ok(changes.try_for_each(|change| cx.server().catalog().publish(change))?)
}

fn peers() -> impl Iterator<Item = Peer> {
    let many = || vec![String::new(); 101];
    let resource = described!(Resource::new(|| "text")).mime_type("text/plain").size(4);
    let template = described!(ResourceTemplate::new(|| vec![0_u8])).mime_type("image/png");
    let prompts = || vec![wire::Prompt::new("found").title("Found").icons([icon()])];
    let resources = || {
        let found = wire::Resource::new("x:found", "found").title("Found").icons([icon()]);
        wire::ListResourcesResult::new([found.annotations(annotations())]).next_cursor("more")
    };
    let server = (LISTS.into_iter().fold(crate::server::patient(), |it, list| it.changing(list)))
        .list_cache(CacheHint::public(Duration::from_secs(1)))
        .logging()
        .extension("com.example/extension", wire::Object::new())
        .tool("log", Tool::new(|cx: Context| cx.log(LoggingLevel::ERROR, json!({"a": 1}))))
        .tool("change", Tool::new(change_everything).inline())
        .prompt("essay", described!(Prompt::new(messages)).complete("topic", many))
        .prompt_source(prompts, || "found")
        .resource("x:a", resource.annotations(annotations()))
        .resource_template("x:t/{a}", template.annotations(annotations()))
        .resource_source(resources, || None::<String>);
    let server: Server = server.build().unwrap();
    Peer::in_every_revision().map(move |peer| Peer { server: server.clone(), ..peer })
}

#[test]
#[ignore = "needs MCP_SPEC_DIR"]
fn every_capability_fits_every_schema() {
    for peer in peers() {
        let result = match peer.revision.era() {
            Era::Legacy => peer.result(method::INITIALIZE, peer.initialize_params()),
            _ => peer.result(method::SERVER_DISCOVER, json!({})),
        };
        let unused = ["experimental", "tasks"];
        assert_complete(&peer, "ServerCapabilities", &result["capabilities"], &unused);
    }
}

#[test]
#[ignore = "needs MCP_SPEC_DIR"]
fn prompts_and_their_completion_fit_every_schema() {
    for peer in peers() {
        let prompts = peer.result(method::PROMPTS_LIST, json!({}))["prompts"].take();
        assert_complete(&peer, "Prompt", &prompts[0], &[]);
        assert_complete(&peer, "PromptArgument", &prompts[0]["arguments"][0], &[]);
        assert_eq!(prompts[1]["name"], "found");

        let result = peer.result(method::PROMPTS_GET, json!({"name": "essay"}));
        assert_complete(&peer, "GetPromptResult", &result, &["_meta"]);
        assert_eq!(result["messages"].as_array().unwrap().len(), blocks().len());

        let params =
            json!({"ref": wire::prompt_ref("essay"), "argument": {"name": "topic", "value": ""}});
        assert_eq!(peer.result(method::COMPLETION_COMPLETE, params)["completion"]["total"], 101);
    }
}

#[test]
#[ignore = "needs MCP_SPEC_DIR"]
fn resources_and_templates_fit_every_schema() {
    for peer in peers() {
        let page = peer.result(method::RESOURCES_LIST, json!({}));
        assert_complete(&peer, "ListResourcesResult", &page, &["_meta"]);
        assert_complete(&peer, "Resource", &page["resources"][0], &[]);
        assert_eq!(page["resources"][1]["name"], "found");
        let page = peer.result(method::RESOURCES_TEMPLATES_LIST, json!({}));
        assert_complete(&peer, "ResourceTemplate", &page["resourceTemplates"][0], &[]);

        for (uri, kind) in [("x:a", "TextResourceContents"), ("x:t/1", "BlobResourceContents")] {
            let result = peer.result(method::RESOURCES_READ, json!({"uri": uri}));
            assert_complete(&peer, "ReadResourceResult", &result, &["_meta"]);
            assert_complete(&peer, kind, &result["contents"][0], &["_meta"]);
        }
        let missing = peer.error(method::RESOURCES_READ, json!({"uri": "x:missing"}));
        assert_eq!(missing["data"]["uri"], "x:missing");
    }
}

#[test]
#[ignore = "needs MCP_SPEC_DIR"]
fn logs_fit_every_schema() {
    for peer in peers() {
        if peer.revision.era() == Era::Legacy {
            assert_eq!(
                peer.result(method::LOGGING_SET_LEVEL, json!({"level": "debug"})),
                json!({})
            );
        }
        let params = json!({"name": "log", "_meta": {meta::LOG_LEVEL: "debug"}});
        let sent = peer.exchange(&peer.request(1, method::TOOLS_CALL, params));
        assert_eq!(sent[0]["method"], method::NOTIFICATIONS_MESSAGE);
    }
}

#[test]
#[ignore = "needs MCP_SPEC_DIR"]
fn subscriptions_and_changes_fit_every_schema() {
    let filter = json!({
        "toolsListChanged": true,
        "promptsListChanged": true,
        "resourcesListChanged": true,
        "resourceSubscriptions": ["x:a"],
    });
    let changes = [
        method::NOTIFICATIONS_TOOLS_LIST_CHANGED,
        method::NOTIFICATIONS_PROMPTS_LIST_CHANGED,
        method::NOTIFICATIONS_RESOURCES_LIST_CHANGED,
        method::NOTIFICATIONS_RESOURCES_UPDATED,
    ];
    for peer in peers() {
        let (subscribe, expected) = if peer.revision.era() == Era::Legacy {
            assert_eq!(
                peer.result(method::RESOURCES_UNSUBSCRIBE, json!({"uri": "x:a"})),
                json!({})
            );
            (peer.request(1, method::RESOURCES_SUBSCRIBE, json!({"uri": "x:a"})), changes.to_vec())
        } else {
            let first = [method::NOTIFICATIONS_SUBSCRIPTIONS_ACKNOWLEDGED];
            let all = [&first[..], &changes, &[method::NOTIFICATIONS_CANCELLED]].concat();
            (peer.request(1, method::SUBSCRIPTIONS_LISTEN, json!({"notifications": filter})), all)
        };
        let change = peer.request(2, method::TOOLS_CALL, json!({"name": "change"}));
        let sent = peer.exchange_all(&[subscribe, change]);
        let methods = sent.iter().filter_map(|it| it.get("method")).filter_map(Value::as_str);
        assert_eq!(Vec::from_iter(methods), expected);
        assert_eq!(sent.iter().filter(|it| it.get("result").is_some()).count(), 2);
    }
}
