//! What is the same in both eras: each kind of question, and what its handler gets back.

use mcp_engine::wire::{CreateMessageParams, Role};

use super::*;

fn form() -> [Tool; 2] {
    asking(|cx| cx.elicit::<Who>("who", "Name?"))
}

fn url() -> [Tool; 2] {
    asking(|cx| cx.elicit_url("pay", "Pay", "https://shop.example/pay"))
}

fn said(content: Value) -> CreateMessageParams {
    CreateMessageParams::new([content::message(Role::USER, content)], 10)
}

fn sample(params: CreateMessageParams) -> [Tool; 2] {
    asking(move |cx| cx.sample("model", params.clone()))
}

fn sampled() -> Value {
    json!({"role": "assistant", "content": content::text("Paris"), "model": "m"})
}

fn roots() -> [Tool; 2] {
    asking(|cx| cx.roots("roots"))
}

#[test]
fn each_kind_of_question_is_answered_in_both_eras_for_both_kinds_of_handler() {
    for (tools, method, answer, shown) in [
        (form(), "elicitation/create", named("Ada"), r#"Accepted(Who { name: "Ada" })"#),
        (form(), "elicitation/create", json!({"action": "decline"}), "Declined"),
        (form(), "elicitation/create", json!({"action": "cancel"}), "Cancelled"),
        (url(), "elicitation/create", json!({"action": "accept"}), "Accepted(())"),
        (sample(said(content::text("Capital?"))), "sampling/createMessage", sampled(), "Paris"),
        (roots(), "roots/list", json!({"roots": [{"uri": "file:///a"}]}), "file:///a"),
    ] {
        for (tool, revision) in tools.iter().flat_map(|tool| ERAS.map(|it| (tool, it))) {
            let (asked, response) = converse(tool, revision, &answer);
            assert_eq!(only(asked)["method"], method);
            assert_mentions(text(&response), &[shown]);
        }
    }
}

#[test]
fn an_answer_that_does_not_fit_is_invalid_params() {
    for (tools, answer, fault) in [
        (form(), accept(json!({"name": 1})), "name"),
        (form(), json!({"action": "accept"}), "name"),
        (form(), json!({"action": "maybe"}), "action"),
        (sample(said(content::text(""))), json!({}), "role"),
        (roots(), json!({"roots": 1}), "roots"),
    ] {
        for revision in ERAS {
            assert_error(
                &converse(&tools[0], revision, &answer).1,
                -32602,
                &["does not fit", fault],
            );
        }
    }
}

#[test]
fn a_client_is_asked_only_what_it_has_declared() {
    let with_tools =
        said(content::text("")).tools([wire::Tool::new("t", json!({"type": "object"}))]);
    for (tools, declared, required) in [
        (form(), json!({}), json!({"elicitation": {"form": {}}})),
        (form(), json!({"elicitation": {"url": {}}}), json!({"elicitation": {"form": {}}})),
        (url(), json!({"elicitation": {}}), json!({"elicitation": {"url": {}}})),
        (sample(said(content::text(""))), json!({"roots": {}}), json!({"sampling": {}})),
        (sample(with_tools), json!({"sampling": {}}), json!({"sampling": {"tools": {}}})),
        (roots(), json!({"sampling": {}}), json!({"roots": {}})),
    ] {
        for revision in ERAS {
            let mut client =
                Client::declaring(&serve(tools[1].clone()), revision, declared.clone());
            let (_, response) = client.exchange(call(1, "t", json!({})));
            assert_error(&response, -32021, &[]);
            assert_eq!(response["error"]["data"]["requiredCapabilities"], required);
        }
    }
}

#[test]
fn a_revision_is_not_asked_what_it_lacks_whatever_its_client_declares() {
    for (tools, revision) in [(form(), BATCHING), (url(), Revision::V2025_06_18)] {
        assert_error(&converse(&tools[0], revision, &named("Ada")).1, -32021, &["elicitation"]);
    }
}

#[test]
fn a_handler_can_do_without_an_answer_that_it_cannot_have() {
    let server = serve(Tool::new(|cx: Context| greet(cx).unwrap_or("stranger".into())));
    for revision in ERAS {
        assert_eq!(text(&run_under(revision, &server, json!({}))), "stranger");
    }
}

#[test]
fn only_a_legacy_url_question_has_an_id() {
    for (revision, expected) in [
        (LEGACY, &["elicitationId", "message", "mode", "url"][..]),
        (MODERN, &["message", "mode", "url"]),
    ] {
        let (asked, _) = converse(&url()[0], revision, &json!({"action": "accept"}));
        assert_eq!(keys(&only(asked)["params"]), expected);
    }
}

#[test]
fn several_blocks_become_several_messages_for_an_older_client() {
    let [tool, _] = sample(said(json!([content::text("a"), content::text("b")])));
    for (revision, count) in [(BATCHING, 2), (LEGACY, 1)] {
        let question = only(converse(&tool, revision, &sampled()).0);
        assert_eq!(question["params"]["messages"].as_array().unwrap().len(), count);
    }
}

#[test]
fn questions_made_together_go_out_together_and_a_dropped_one_stays() {
    let server = serve(Tool::new(|cx: Context| {
        drop(cx.roots("dropped"));
        let [a, b] = ["a", "b"].map(|key| cx.elicit(key, key));
        Ok(name_of(a.wait()?) + &name_of(b.wait()?))
    }));
    let first = send(&server, opening());
    assert_eq!(keys(&first["result"]["inputRequests"]), ["a", "b"]);
    let answers = json!({"a": named("A"), "b": named("B")});
    assert_eq!(text(&send(&server, retry(opening(), &first, answers))), "AB");

    let mut client = Client::able(&server, LEGACY);
    client.send(call(1, "t", json!({})));
    let [a, b] = [client.next(), client.next()];
    for (question, name) in [(b, "B"), (a, "A")] {
        client.send(json!({"jsonrpc": "2.0", "id": question["id"], "result": named(name)}));
    }
    assert_eq!(text(&client.next()), "AB");
}

#[test]
fn prompts_and_resources_can_ask_even_through_middleware() {
    let server = empty().prompt("p", Prompt::new(greet)).middleware(|_, next: Next| next.run());
    #[cfg(feature = "resources")]
    let server = (server.resource("x:a", Resource::new(greet))).resource_template(
        "y:{a}",
        ResourceTemplate::new(async |cx: Context| cx.elicit("who", "Name?").await.map(name_of)),
    );
    let server = server.build().unwrap();
    for (request, pointer) in [
        (get_prompt("p", json!({})), "/result/messages/0/content/text"),
        #[cfg(feature = "resources")]
        (read("x:a"), "/result/contents/0/text"),
        #[cfg(feature = "resources")]
        (read("y:1"), "/result/contents/0/text"),
    ] {
        for revision in ERAS {
            let (_, response) =
                Client::able(&server, revision).converse(request.clone(), |_| named("Ada"));
            assert_eq!(response.pointer(pointer), Some(&json!("Ada")), "{response}");
        }
    }
}

#[test]
fn a_bad_key_or_a_method_that_cannot_ask_is_the_authors_fault_in_both_eras() {
    let (log, [tool, _]) = (Log::default(), asking(|cx| cx.roots("a#1")));
    let server = log.hook(builder(tool).method("x/own", |cx: Context| greet(cx).map(drop)));
    for revision in ERAS {
        for (request, fault) in
            [(call(1, "t", json!({})), "a#1"), (request(1, "x/own", json!({})), "can ask")]
        {
            let (asked, _) = Client::able(&server, revision).converse(request, |_| named("Ada"));
            assert_eq!(asked, [""; 0]);
            assert_mentions(only(log.take()), &[fault]);
        }
    }
}

#[test]
fn a_legacy_clients_error_is_shown_and_does_not_pass_for_ours() {
    let mut client = Client::able(&serve(Tool::new(greet)), LEGACY);
    let (_, question) = client.exchange(call(1, "t", json!({})));
    let error = json!({"code": -32601, "message": "No dialogs here"});
    client.send(json!({"jsonrpc": "2.0", "id": question["id"], "error": error}));
    assert_tool_error(&client.next(), &["No dialogs here"]);
}

#[test]
fn a_thread_that_waits_for_a_legacy_answer_is_freed_when_none_can_come() {
    let ends: [fn(&mut Client); 2] =
        [|it| it.send(cancel(1)), |it| it.connection.with(|world| world.ended = true)];
    for end in ends {
        let (sender, failed) = mpsc::channel();
        let tool = Tool::new(move |cx: Context| sender.send(greet(cx).is_err()).unwrap());
        let mut client = Client::able(&serve(tool), LEGACY);
        client.exchange(call(1, "t", json!({})));
        end(&mut client);
        assert_eq!(failed.recv_timeout(STUCK), Ok(true));
    }
}

#[test]
fn a_test_context_answers_by_key() {
    let call = |cx: TestContext| Tool::new(greet).call(json!({}), &cx.build()).wait();
    assert_eq!(call(TestContext::new().answer("who", named("Ada"))).unwrap().text(), "Ada");
    assert_mentions(call(TestContext::new()).unwrap_err(), &["`who`"]);
}
