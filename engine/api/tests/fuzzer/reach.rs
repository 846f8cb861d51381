//! What the fuzzer sends, and what it says of the handlers that it could not get to.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex},
};

use mcp_engine::{
    Context, Server, Tool,
    server::{ApiKeys, Identity, LocalHost, Next},
    testing::{Fuzzer, ViolationKind::Unreached},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::planted::sound;

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code, reason = "only the schema matters")]
struct Tree {
    #[schemars(length(min = 2, max = 5))]
    name: String,
    #[schemars(range(min = 3, max = 9))]
    size: u32,
    #[schemars(email)]
    owner: String,
    #[schemars(regex(pattern = r"^[a-f]+\d\d$"), length(min = 6, max = 12))]
    code: String,
    pair: (bool, Option<i16>),
    weight: Result<f64, String>,
    tags: BTreeSet<u8>,
    ages: BTreeMap<u16, f32>,
    #[schemars(length(max = 2))]
    branches: Vec<Tree>,
}

/// The arguments that were sent to `tool`, and how many of them passed the checks.
fn sent_to(
    conversations: usize,
    tool: impl FnOnce(Arc<Mutex<usize>>) -> Tool,
) -> (Vec<Value>, usize) {
    let (sent, passed) = (Arc::new(Mutex::new(Vec::new())), Arc::default());
    let noted = sent.clone();
    let note = async move |_: Context, next: Next| {
        noted.lock().unwrap().push(serde_json::from_str(next.arguments()).unwrap());
        next.run().await
    };
    let server = Server::builder("s", "1").tool("t", tool(Arc::clone(&passed))).middleware(note);
    Fuzzer::new(move || server.clone()).batch(conversations).unwrap();
    (sent.lock().unwrap().clone(), *passed.lock().unwrap())
}

#[test]
fn most_arguments_pass_a_recursive_schema_with_each_kind_of_rule() {
    let (sent, passed) =
        sent_to(60, |passed| Tool::new(async move |_: Tree| *passed.lock().unwrap() += 1));
    assert!(passed * 2 > sent.len(), "{passed} of {}", sent.len());
}

#[test]
fn arguments_lie_on_both_sides_of_each_bound() {
    #[derive(Deserialize, JsonSchema)]
    #[expect(dead_code, reason = "only the schema matters")]
    struct Leaf {
        #[schemars(length(min = 2, max = 5))]
        name: String,
        #[schemars(range(min = 3, max = 9))]
        size: u32,
    }
    let (sent, _) = sent_to(40, |_| Tool::new(async |_: Leaf| ()));
    let sizes = BTreeSet::from_iter(sent.iter().filter_map(|it| it["size"].as_u64()));
    let lengths = BTreeSet::from_iter(
        sent.iter().filter_map(|it| Some(it["name"].as_str()?.chars().count())),
    );
    assert_eq!(sizes, (2..=10).collect());
    assert_eq!(lengths, (1..=6).collect());
}

#[test]
fn each_format_that_is_checked_is_satisfied() {
    for format in FORMATS {
        let schema = json!({"type": "object", "properties": {"a": {"type": "string", "format": format}}, "required": ["a"]});
        let checks = mcp_engine::schema::Schema::input::<Formats>();
        let (sent, _) = sent_to(20, |_| Tool::new(async |_: Value| ()).input_schema(schema));
        let passed = sent
            .iter()
            .filter(|it| checks.check(&json!({format: it["a"]}).to_string()).is_ok())
            .count();
        assert!(passed * 4 > sent.len() * 3, "{format}: {passed} of {}", sent.len());
    }
}

/// An object with a field for each format, of the format's name.
struct Formats;

impl JsonSchema for Formats {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Formats".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let fields = FORMATS.map(|format| (format, json!({"type": "string", "format": format})));
        schemars::json_schema!({"type": "object", "properties": Value::from_iter(fields)})
    }
}

const FORMATS: [&str; 9] =
    ["date", "date-time", "email", "ip", "ipv4", "ipv6", "time", "uri", "uuid"];

#[track_caller]
fn assert_unreached(fuzzer: &Fuzzer, words: [&str; 2]) {
    let report = fuzzer.batch(40).unwrap_err();
    assert!(
        report.kind() == Unreached && words.iter().all(|it| report.to_string().contains(it)),
        "{report}"
    );
}

#[test]
fn a_tool_that_no_caller_sees_is_reported_until_one_is_added_or_it_is_skipped() {
    let hidden = Tool::new(|| ()).visible_to(|caller| caller.principal() == "grace");
    let fuzzer = Fuzzer::new(move || sound().auth(ApiKeys::new()).tool("hidden", hidden.clone()));
    assert_unreached(&fuzzer, ["the tool `hidden`", "Fuzzer::caller"]);
    fuzzer.clone().caller(Identity::new("grace")).batch(40).unwrap();
    fuzzer.skip("hidden").batch(40).unwrap();
}

#[test]
fn a_local_handler_with_no_host_is_reported() {
    let fuzzer = Fuzzer::new(|| sound().tool("local", Tool::new(LocalHost::new().handler(|| ()))));
    assert_unreached(&fuzzer, ["the tool `local`", "with_local_host"]);
}

#[test]
fn a_tool_whose_checks_no_request_passes_is_reported() {
    let field = json!({"type": "string", "not": {"pattern": "^(?!open sesame$)"}});
    let schema = json!({"type": "object", "properties": {"word": field}, "required": ["word"]});
    let cave = Tool::new(|_: Value| ()).input_schema(schema);
    assert_unreached(
        &Fuzzer::new(move || sound().tool("cave", cave.clone())),
        ["the tool `cave`", "`examples`"],
    );
}

#[test]
fn a_skipped_tool_never_runs_even_once_it_has_been_listed() {
    let server = || {
        sound()
            .changing(mcp_engine::server::List::Tools)
            .tool("erase", Tool::new(|| -> () { panic!("it ran") }))
    };
    Fuzzer::new(server).skip("erase").batch(40).unwrap();
}

#[test]
fn a_name_to_skip_that_the_server_lacks_is_refused() {
    let fault = Fuzzer::new(sound).skip("ehco").batch(1).unwrap_err();
    assert!(fault.to_string().starts_with("Setup: the fuzzer's settings name `ehco`"), "{fault}");
}

#[test]
fn a_handler_behind_middleware_that_waits_counts_as_reached() {
    let pause = async |cx: Context, next: Next| {
        cx.sleep(std::time::Duration::from_secs(1)).await?;
        next.run().await
    };
    Fuzzer::new(move || sound().middleware(pause)).batch(20).unwrap();
}
