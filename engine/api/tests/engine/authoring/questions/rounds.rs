//! A modern call runs once for each round of questions, and remembers in between.

use super::*;

#[track_caller]
fn open(response: &Value) -> Vec<&str> {
    assert_eq!(response["result"]["resultType"], "input_required", "{response}");
    keys(&response["result"]["inputRequests"])
}

fn answer(server: &Server, response: &Value, answers: Value) -> Value {
    send(server, retry(opening(), response, answers))
}

/// Asks under each key in turn, and returns all the names.
fn one_by_one(keys: &'static [&str]) -> Tool {
    let name = |cx: &Context, key| cx.elicit(key, "Name?").wait().map(name_of);
    Tool::new(move |cx: Context| {
        keys.iter().map(|key| name(&cx, key)).collect::<Result<String, _>>()
    })
}

#[test]
fn earlier_answers_are_remembered_and_cannot_be_replaced() {
    let server = serve(one_by_one(&["a", "b"]));
    let second = answer(&server, &send(&server, opening()), json!({"a": named("A")}));
    assert_eq!(open(&second), ["b"]);
    assert_eq!(text(&answer(&server, &second, json!({"a": named("X"), "b": named("B")}))), "AB");
}

#[test]
fn a_question_that_is_left_unanswered_is_asked_again() {
    let server = serve(Tool::new(greet));
    let second = answer(&server, &send(&server, opening()), json!({"unknown": named("X")}));
    assert_eq!(open(&second), ["who"]);
    assert_eq!(text(&answer(&server, &second, json!({"who": named("Ada")}))), "Ada");
}

#[test]
fn a_key_that_is_used_twice_is_two_questions() {
    let server = serve(one_by_one(&["a", "a"]));
    let second = answer(&server, &send(&server, opening()), json!({"a": named("1")}));
    assert_eq!(open(&second), ["a#1"]);
    assert_eq!(text(&answer(&server, &second, json!({"a#1": named("2")}))), "12");
}

#[test]
fn a_question_whose_words_have_changed_is_asked_anew_under_a_fresh_key() {
    let prices = Mutex::new(["$5", "$9", "$5", "$5"].into_iter());
    let server = serve(Tool::new(move |cx: Context| {
        let price = prices.lock().unwrap().next().unwrap();
        cx.elicit("pay", price).accept_early_answer().wait().map(name_of)
    }));
    let mut response = send(&server, opening());
    for key in ["pay", "pay#1", "pay#2"] {
        assert_eq!(open(&response), [key]);
        response = answer(&server, &response, json!({"pay": named("pay"), key: named(key)}));
    }
    assert_eq!(text(&response), "pay#2");
}

#[test]
fn an_early_answer_counts_only_for_a_question_that_accepts_one() {
    let mut early = opening();
    early["params"]["inputResponses"] = json!({"who": named("Ada")});
    assert_eq!(open(&send(&serve(Tool::new(greet)), early.clone())), ["who"]);
    for tool in asking(|cx| cx.elicit::<Who>("who", "Name?").accept_early_answer()) {
        assert_mentions(text(&send(&serve(tool), early.clone())), &["Ada"]);
    }
    let server = serve(one_by_one(&["a", "b"]));
    let both = json!({"a": named("A"), "b": named("B")});
    assert_eq!(open(&answer(&server, &send(&server, opening()), both)), ["b"]);
}

#[test]
fn a_handler_cannot_swallow_a_pending_question_and_the_hook_hears_nothing() {
    let log = Log::default();
    let its_log = log.clone();
    for tool in [
        Tool::new(greet),
        Tool::new(|cx: Context| greet(cx).unwrap_or_default()),
        Tool::new(|cx: Context| async move {
            drop(cx.elicit::<Who>("who", "Name?").await);
            its_log.push("went on");
        }),
    ] {
        assert_eq!(open(&send(&log.hook(builder(tool)), opening())), ["who"]);
        assert_eq!(log.take(), [""; 0]);
    }
}

#[test]
fn code_before_a_question_repeats_in_modern_calls_unless_it_runs_once() {
    let log = Log::default();
    let its_log = log.clone();
    let tool = Tool::new(|cx: Context| async move {
        its_log.push("top");
        let make = |n| {
            its_log.push(n);
            Ok(Count { n })
        };
        let a = cx.once("a", || make(1))?;
        let b = cx.once_async("b", async { make(2) }).await?;
        cx.roots("roots").await?;
        Ok(format!("{} {}", a.n, b.n))
    });
    for (revision, runs) in [(LEGACY, &["top", "1", "2"][..]), (MODERN, &["top", "1", "2", "top"])]
    {
        assert_eq!(text(&converse(&tool, revision, &json!({"roots": []})).1), "1 2");
        assert_eq!(log.take(), runs);
    }
}

#[test]
fn once_records_neither_a_failure_nor_a_value_that_json_would_spoil() {
    let cx = TestContext::new().build();
    assert!(cx.once::<i32>("a", || Err("down".into())).is_err());
    assert_eq!([1, 2].map(|n| cx.once("a", || Ok(n)).unwrap()), [1, 1]);
    assert!(cx.once("b", || Ok(f64::NAN)).is_err());
    assert_eq!(cx.once("b", || Ok(0.5)).unwrap(), 0.5);
}

#[test]
fn the_idempotency_key_holds_through_a_replayed_round_and_differs_between_calls() {
    let server =
        serve(Tool::new(|cx: Context| greet(cx.clone()).and_then(|_| cx.idempotency_key())));
    let key = |first: &Value| text(&answer(&server, first, json!({"who": named("")}))).to_owned();
    let [one, other] = [(); 2].map(|()| send(&server, opening()));
    assert_eq!(key(&one), key(&one));
    assert_ne!(key(&one), key(&other));
}

#[test]
fn rounds_and_the_size_of_the_state_are_limited() {
    let finish = |limits, name: &str| {
        let server = builder(one_by_one(&["a", "b"])).limits(limits).build().unwrap();
        Client::able(&server, MODERN).converse(opening(), |_| named(name)).1
    };
    assert_eq!(text(&finish(Limits::default().input_rounds(2).state_bytes(1000), "A")), "AA");
    assert_error(&finish(Limits::default().input_rounds(1), "A"), -32603, &["input_rounds"]);
    let long = "A".repeat(1000);
    assert_error(&finish(Limits::default().state_bytes(1000), &long), -32603, &["state_bytes"]);
}

#[test]
fn waiting_in_an_async_or_inline_handler_fails_in_both_eras_and_says_to_await() {
    let tools = [Tool::new(async |cx: Context| greet(cx)), Tool::new(greet).inline()];
    for (tool, revision) in tools.iter().flat_map(|tool| ERAS.map(|revision| (tool, revision))) {
        let log = Log::default();
        let mut client = Client::able(&log.hook(builder(tool.clone())), revision);
        let (asked, response) = client.converse(call(1, "t", json!({})), |_| named("Ada"));
        assert_eq!((asked.len(), text(&response)), (0, UNEXPECTED));
        assert_mentions(only(log.take()), &["`.await`"]);
    }
}

#[test]
fn a_question_that_changes_in_each_round_is_stopped_early_and_once_is_named() {
    static TIME: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(0);
    let time = || TIME.fetch_add(1, std::sync::atomic::Ordering::SeqCst);
    let new_words = Tool::new(move |cx: Context| {
        cx.elicit("who", format!("Name, at {}?", time())).wait().map(name_of)
    });
    let new_key = Tool::new(move |cx: Context| {
        cx.elicit(&format!("who{}", time()), "Name?").wait().map(name_of)
    });
    for tool in [new_words, new_key] {
        let log = Log::default();
        let noted = log.clone();
        let server = builder(tool).on_diagnostic(move |it| noted.push(it)).build().unwrap();
        let (asked, response) =
            Client::able(&server, MODERN).converse(call(1, "t", json!({})), |_| named("Ada"));
        assert_eq!(asked.len(), 3);
        assert_error(&response, -32603, &["changes in each round"]);
        assert_mentions(only(log.take()), &["`who", "Context::once"]);
    }
}
