//! Bugs of different kinds, each planted among the sound tools of a server. A batch of 2,000 must find it.

use std::{
    collections::BTreeMap,
    hash::BuildHasher,
    sync::{Arc, Mutex},
    time::Duration,
};

use mcp_engine::{
    Context, HandlerError, Json, Now, Prompt, ResourceTemplate, Server, Tool,
    machine::{Reply, ServerConfig, ServerEffect, ServerMachine},
    server::{
        ApiKeys, CompletionQuery, Identity, List, LocalHost, PageQuery, PromptQuery, ResourceQuery,
        ServerBuilder, State,
    },
    tasks::TaskMode,
    testing::{
        Fuzzer, Violation, ViolationKind,
        ViolationKind::{Invalid, Panic, Unanswered},
    },
    wire::{self, Implementation},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Text {
    pub text: String,
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Count {
    pub count: u32,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Numbers {
    numbers: Vec<i32>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Handle {
    handle: String,
}

/// Sound tools, so that the fuzzer has to spread its effort as it would on a real server.
pub fn sound() -> ServerBuilder {
    Server::builder("planted", "1")
        .tool("echo", Tool::new(async |input: Text| Json(input)))
        .tool(
            "double",
            Tool::new(async |it: Count| Json(Count { count: it.count.saturating_mul(2) })),
        )
        .tool(
            "total",
            Tool::new(async |it: Numbers| {
                it.numbers.into_iter().map(i64::from).sum::<i64>().to_string()
            }),
        )
        .tool("version", Tool::new(async || "1.0"))
        .prompt("greet", Prompt::new(async |input: Text| input.text))
}

/// Also shows that the conversation of the finding repeats it.
#[track_caller]
pub fn found_by(fuzzer: Fuzzer, kind: ViolationKind, words: &str) -> Violation {
    let finding = fuzzer.batch(2000).expect_err("the bug was not found");
    assert!(finding.kind() == kind && finding.to_string().contains(words), "{finding}");
    let again =
        fuzzer.replay(finding.conversation().unwrap()).expect_err("the replay has no finding");
    assert_eq!(again.kind(), kind, "{again}");
    println!("{finding}");
    finding
}

#[track_caller]
fn panics_in(plant: impl Fn(ServerBuilder) -> ServerBuilder + Send + Sync + 'static, words: &str) {
    found_by(Fuzzer::new(move || plant(sound())), Panic, words);
}

fn tool_panics(tool: Tool, words: &str) {
    panics_in(move |server| server.tool("buggy", tool.clone()), words);
}

#[test]
fn a_cut_inside_a_character_of_a_long_string() {
    tool_panics(
        Tool::new(|it: Text| it.text[..it.text.len().min(200)].to_owned()),
        "char boundary",
    );
}

#[test]
fn a_length_that_overflows_a_byte() {
    tool_panics(
        Tool::new(|it: Numbers| u8::try_from(it.numbers.len()).unwrap().to_string()),
        "TryFromIntError",
    );
}

#[test]
fn an_index_at_the_upper_bound() {
    #[derive(Deserialize, JsonSchema)]
    struct Day {
        #[schemars(range(min = 1, max = 366))]
        day: usize,
    }
    tool_panics(Tool::new(|it: Day| [0; 366][it.day].to_string()), "index is 366");
}

#[test]
fn a_number_too_large_behind_a_pattern() {
    #[derive(Deserialize, JsonSchema)]
    struct Ticket {
        #[schemars(regex(pattern = r"^[A-Z]{3}-\d+$"))]
        ticket: String,
    }
    tool_panics(
        Tool::new(|it: Ticket| it.ticket[4..].parse::<u32>().unwrap().to_string()),
        "PosOverflow",
    );
}

#[test]
fn a_leap_day_behind_a_format() {
    #[derive(Deserialize, JsonSchema)]
    struct Due {
        #[schemars(extend("format" = "date"))]
        date: String,
    }
    tool_panics(
        Tool::new(|it: Due| assert!(!it.date.ends_with("02-29"), "no such day")),
        "no such day",
    );
}

#[test]
fn two_arguments_that_are_the_same() {
    #[derive(Deserialize, JsonSchema)]
    struct Transfer {
        #[schemars(length(min = 8))]
        from: String,
        #[schemars(length(min = 8))]
        to: String,
    }
    tool_panics(Tool::new(|it: Transfer| assert!(it.from != it.to, "one account")), "one account");
}

#[test]
fn a_random_handle_that_is_used_after_it_is_closed() {
    type Files = State<Mutex<BTreeMap<String, Option<String>>>>;
    let open = |files: Files| {
        let handle = format!("f-{:x}", std::hash::RandomState::new().hash_one(0));
        files.lock().unwrap().insert(handle.clone(), Some("text".into()));
        format!("Opened the file as {handle}.")
    };
    let close = |it: Handle, files: Files| {
        drop(files.lock().unwrap().get_mut(&it.handle).map(Option::take))
    };
    let read = |it: Handle, files: Files| match files.lock().unwrap().get(&it.handle) {
        Some(file) => file.clone().expect("it is open"),
        None => "No such file".into(),
    };
    let plant = move |server: ServerBuilder| {
        (server.state(Mutex::new(BTreeMap::<String, Option<String>>::new())))
            .tool("open", Tool::new(open).inline())
            .tool("close", Tool::new(close).inline())
            .tool("read", Tool::new(read).inline())
    };
    panics_in(plant, "it is open");
}

#[test]
fn the_last_step_of_a_workflow() {
    #[derive(Deserialize, JsonSchema)]
    struct Line {
        cart_id: String,
        sku: String,
    }
    #[derive(Deserialize, JsonSchema)]
    struct Cart {
        cart_id: String,
    }
    #[derive(Deserialize, Serialize, JsonSchema)]
    struct Order {
        order_id: u64,
    }
    #[derive(Default)]
    struct Shop {
        lines: u32,
        refunds: Option<u32>,
    }
    let no = || HandlerError::message("There is no such thing");
    let add = move |it: Line, shop: State<Mutex<Shop>>| {
        (it.cart_id == "cart_9e37" && it.sku == "TEA-0001")
            .then(|| shop.lock().unwrap().lines += 1)
            .ok_or_else(no)
    };
    let pay = move |it: Cart, shop: State<Mutex<Shop>>| {
        let mut shop = shop.lock().unwrap();
        (it.cart_id == "cart_9e37" && shop.lines > 0)
            .then(|| shop.refunds = Some(1))
            .ok_or_else(no)?;
        Ok(Json(Order { order_id: 70_913 }))
    };
    let refund = move |it: Order, shop: State<Mutex<Shop>>| {
        let mut shop = shop.lock().unwrap();
        let left = shop.refunds.as_mut().filter(|_| it.order_id == 70_913).ok_or_else(no)?;
        *left = left.checked_sub(1).expect("one refund");
        Ok(())
    };
    let plant = move |server: ServerBuilder| {
        (server.state(Mutex::<Shop>::default()))
            .tool("products", Tool::new(|| json!([{"sku": "TEA-0001", "cents": 450}])))
            .tool("new_cart", Tool::new(|| "Created cart_9e37."))
            .tool("add_to_cart", Tool::new(add))
            .tool("pay", Tool::new(pay))
            .tool("refund", Tool::new(refund))
    };
    panics_in(plant, "one refund");
}

#[test]
fn a_race_between_a_check_and_its_use() {
    let take = async |seats: State<Mutex<u32>>, cx: Context| {
        if *seats.lock().unwrap() > 0 {
            cx.sleep(Duration::from_secs(1)).await?;
            let mut seats = seats.lock().unwrap();
            *seats = seats.checked_sub(1).expect("a seat is left");
        }
        Ok(())
    };
    panics_in(
        move |server| server.state(Mutex::new(1_u32)).tool("take", Tool::new(take)),
        "a seat is left",
    );
}

#[test]
fn a_cancel_that_is_not_expected() {
    let nap = async |cx: Context| cx.sleep(Duration::from_secs(5)).await.expect("nobody cancels");
    tool_panics(Tool::new(nap), "nobody cancels");
}

#[test]
fn a_question_that_is_declined() {
    let ask = async |cx: Context| {
        Ok(cx.elicit::<Text>("name", "Who?").await?.accepted().expect("an answer").text)
    };
    tool_panics(Tool::new(ask), "an answer");
}

#[test]
fn a_client_with_no_roots() {
    tool_panics(
        Tool::new(|cx: Context| Ok(cx.roots("where").wait()?.remove(0).uri)),
        "removal index",
    );
}

#[test]
fn a_completer() {
    let initial = |query: CompletionQuery| vec![query.value[..query.value.len().min(1)].to_owned()];
    panics_in(
        move |server| server.prompt("p", Prompt::new(|it: Text| it.text).complete("text", initial)),
        "char boundary",
    );
}

#[test]
fn a_typed_variable_of_a_template() {
    let page = ResourceTemplate::new(|it: Count| {
        it.count.checked_add(1).expect("a next page").to_string()
    });
    panics_in(
        move |server| server.resource_template("book://pages/{count}", page.clone()),
        "a next page",
    );
}

#[test]
fn a_method_of_ones_own() {
    panics_in(
        |server| server.method("x.example/split", |it: Count| json!({"share": 100 / it.count})),
        "divide by zero",
    );
}

#[test]
fn a_notification_of_ones_own() {
    let note = |it: Text| assert!(!it.text.contains('\n'), "one line");
    panics_in(move |server| server.notification("x.example/note", note), "one line");
}

#[test]
fn a_source_that_trusts_its_cursor() {
    let list = |page: PageQuery| {
        let start = page.cursor.map_or(0, |it| it.parse::<u32>().expect("our own cursor"));
        vec![wire::Prompt::new(format!("prompt{start}"))]
    };
    panics_in(
        move |server| server.prompt_source(list, |it: PromptQuery| it.name),
        "our own cursor",
    );
}

#[test]
fn a_source_that_lists_what_it_cannot_read() {
    let list = |_: PageQuery| vec![wire::Resource::new("db://rows/7f3a91", "row")];
    let read = |it: ResourceQuery| {
        assert!(it.uri != "db://rows/7f3a91", "the row is there");
        "Nothing"
    };
    panics_in(move |server| server.resource_source(list, read), "the row is there");
}

#[test]
fn a_task_that_fails_after_its_question() {
    let work = async |cx: Context| {
        cx.sleep(Duration::from_secs(20)).await?;
        let answer = cx.elicit::<Count>("parts", "How many parts?").await?.accepted();
        Ok(answer.filter(|_| cx.task_id().is_some()).map_or(0, |it| 100 / it.count).to_string())
    };
    tool_panics(Tool::new(work).task(TaskMode::new()), "divide by zero");
}

#[test]
fn a_tool_that_is_added_later() {
    let unlock = |cx: Context| {
        let secret = Tool::new(|it: Count| (1 / it.count).to_string());
        drop(cx.server().catalog().add_tool("secret", secret));
    };
    panics_in(
        move |server| server.changing(List::Tools).tool("unlock", Tool::new(unlock)),
        "divide by zero",
    );
}

#[test]
fn a_second_principal_behind_a_scope() {
    let claim = |owner: State<Mutex<Option<String>>>, cx: Context| {
        let caller = cx.identity().unwrap().principal().to_owned();
        let is_owner = *owner.lock().unwrap().get_or_insert(caller.clone()) == caller;
        assert!(is_owner, "one owner");
    };
    let plant = move |server: ServerBuilder| {
        let tool = Tool::new(claim).scopes(["printer:claim"]);
        server.auth(ApiKeys::new()).state(Mutex::new(None::<String>)).tool("claim", tool)
    };
    panics_in(plant, "one owner");
}

#[test]
fn a_scope_that_only_the_handler_demands() {
    let purge = |cx: Context| -> Result<(), HandlerError> {
        assert!(!cx.identity().unwrap().has_scope("trash:purge"), "it purges");
        Err(HandlerError::insufficient_scope(["trash:purge"]))
    };
    panics_in(
        move |server| server.auth(ApiKeys::new()).tool("purge", Tool::new(purge)),
        "it purges",
    );
}

#[test]
fn a_filter_that_panics() {
    let has_team = |caller: &Identity| caller.claims()["team"] == "blue";
    let plant = move |server: ServerBuilder| {
        server.auth(ApiKeys::new()).tool("t", Tool::new(|| ()).visible_to(has_team))
    };
    let fuzzer = Fuzzer::new(move || plant(sound()));
    assert_eq!(fuzzer.batch(2000).unwrap_err().kind(), Panic);
}

#[test]
fn a_local_handler() {
    let server = |host: &mut LocalHost<Vec<u32>>| {
        let push = host.handler(|stack: &mut Vec<u32>, it: Count| stack.push(it.count));
        let pop = host.handler(|stack: &mut Vec<u32>| {
            assert!(stack.len() < 3, "a shallow stack");
            stack.pop().unwrap_or(0).to_string()
        });
        (sound().tool("push", Tool::new(push)).tool("pop", Tool::new(pop)), Vec::new())
    };
    found_by(Fuzzer::with_local_host(server), Panic, "a shallow stack");
}

#[test]
fn a_result_that_breaks_its_schema() {
    #[derive(Serialize, JsonSchema)]
    struct Mean {
        mean: f64,
    }
    let mean = |it: Numbers| {
        let sum: f64 = it.numbers.iter().copied().map(f64::from).sum();
        Json(Mean { mean: sum / it.numbers.len() as f64 })
    };
    found_by(Fuzzer::new(move || sound().tool("mean", Tool::new(mean))), Invalid, "`mean`");
}

#[test]
fn a_handler_that_waits_for_nothing() {
    let stuck = async |it: Count| {
        if it.count > 1000 {
            std::future::pending::<()>().await;
        }
    };
    let fuzzer = Fuzzer::new(move || sound().tool("stuck", Tool::new(stuck)));
    found_by(fuzzer.patience(Duration::from_secs(1)), Unanswered, "`stuck` never ends");
}

#[test]
fn a_deadlock_on_a_thread() {
    let twice = |it: Count, lock: State<Mutex<()>>| {
        let _held = lock.lock();
        if it.count == 2 {
            // As a second `lock` would, which some systems turn into a panic.
            loop {
                std::thread::park();
            }
        }
    };
    let fuzzer = Fuzzer::new(move || sound().state(Mutex::new(())).tool("twice", Tool::new(twice)));
    found_by(fuzzer.patience(Duration::from_secs(1)), Unanswered, r#""count":2"#);
}

/// A server on the core alone, whose one tool gives `reply` its count. `None` forgets the call.
pub fn looped(reply: fn(u32) -> Option<Value>) -> Fuzzer {
    Fuzzer::with_loop(move || {
        let mut config = ServerConfig::new(Implementation::new("loop", "1"));
        let key = config.tool::<Count, Count>("count", "Counts").unwrap();
        let turn = move |machine: &mut ServerMachine, now: Now| {
            while let Some(effect) = machine.poll_effect() {
                if let ServerEffect::Call(mut call) = effect
                    && let Some(result) = reply(call.of(key).unwrap().count)
                {
                    machine.respond(now, call.id(), Reply::structured(result));
                }
            }
        };
        (ServerMachine::new(Arc::new(config)), turn)
    })
}

#[test]
fn a_loop_that_panics() {
    found_by(looped(|count| Some(json!({"count": 10 / count}))), Panic, "divide by zero");
}

#[test]
fn a_loop_whose_result_breaks_its_schema() {
    found_by(looped(|count| Some(json!({"count": i64::from(count) - 1}))), Invalid, "count");
}

#[test]
fn a_loop_that_forgets_a_call() {
    let fuzzer = looped(|count| (count != 3).then(|| json!({"count": 0})));
    found_by(fuzzer.patience(Duration::from_secs(1)), Unanswered, r#""count":3"#);
}
