//! The sealed state that a modern client carries from one round to the next.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};

use super::*;

const OLD: [u8; 32] = [1; 32];
const NEW: [u8; 32] = [2; 32];

fn answered(request: Value, first: &Value) -> Value {
    retry(request, first, json!({"who": named("Ada")}))
}

fn state_of(response: &Value) -> Vec<u8> {
    BASE64_URL_SAFE_NO_PAD.decode(response["result"]["requestState"].as_str().unwrap()).unwrap()
}

#[track_caller]
fn assert_refused(response: &Value, fault: &str) {
    assert_error(response, -32602, &["requestState", fault]);
}

#[test]
fn state_that_is_changed_anywhere_is_refused_before_the_handler_runs() {
    let log = Log::default();
    let its_log = log.clone();
    let server = serve(Tool::new(move |cx: Context| {
        its_log.push("ran");
        greet(cx)
    }));
    let first = send(&server, opening());
    let state = state_of(&first);
    let flipped =
        (0..state.len()).map(|at| [&state[..at], &[state[at] ^ 1], &state[at + 1..]].concat());
    let cut = (0..state.len()).map(|at| state[..at].to_vec());
    let altered = flipped.chain(cut).map(|it| BASE64_URL_SAFE_NO_PAD.encode(it));
    for state in altered.chain(["not base64!".into()]) {
        let mut request = answered(opening(), &first);
        request["params"]["requestState"] = state.into();
        assert_refused(&send(&server, request), "without it");
    }
    assert_eq!(log.take(), ["ran"]);
}

#[test]
fn state_cannot_be_read_and_never_repeats_its_nonce() {
    let tool = Tool::new(|cx: Context| cx.once("a", || Ok("hunter2".to_owned())).and(greet(cx)));
    let server = serve(tool);
    let [one, other] = [(); 2].map(|()| state_of(&send(&server, opening())));
    assert!(!String::from_utf8_lossy(&one).contains("hunter2"));
    assert_ne!(one[5..29], other[5..29]);
}

#[test]
fn state_expires_at_the_end_of_its_lifetime() {
    let limits = Limits::default().state_lifetime(Duration::from_secs(60));
    let mut client =
        Client::able(&builder(Tool::new(greet)).limits(limits).build().unwrap(), MODERN);
    let request = answered(opening(), &client.exchange(opening()).1);
    client.connection.advance(Duration::from_millis(59_999));
    assert_eq!(text(&client.exchange(request.clone()).1), "Ada");
    client.connection.advance(Duration::from_millis(1));
    assert_refused(&client.exchange(request).1, "expired");
}

#[test]
fn state_is_bound_to_the_principal_and_not_to_its_token() {
    let server = builder(Tool::new(greet)).auth(Trusting).build().unwrap();
    let request = answered(opening(), &ask_as(&server, "ada", opening()));
    assert_refused(&ask_as(&server, "bob", request.clone()), "another caller");
    assert_eq!(text(&ask_as(&server, "ada+renewed", request)), "Ada");
}

#[test]
fn state_is_bound_to_the_method_the_name_and_the_arguments() {
    let server =
        builder(Tool::new(greet)).tool("u", Tool::new(greet)).prompt("t", Prompt::new(greet));
    let server = server.build().unwrap();
    let mut request = opening();
    request["params"]["arguments"] = json!({"n": u64::MAX, "list": ["a", "b"]});
    let request = answered(request.clone(), &send(&server, request));
    assert_eq!(text(&send(&server, request.clone())), "Ada");
    for (pointer, value) in [
        ("/method", json!("prompts/get")),
        ("/params/name", json!("u")),
        ("/params/arguments", json!({})),
        ("/params/arguments/n", json!(u64::MAX - 1)),
        ("/params/arguments/n", json!(u64::MAX.to_string())),
        ("/params/arguments/list", json!(["b", "a"])),
        ("/params/arguments/list", json!(["ab"])),
    ] {
        let mut other = request.clone();
        *other.pointer_mut(pointer).unwrap() = value;
        assert_refused(&send(&server, other), "another caller or request");
    }
}

#[test]
fn arguments_may_be_spelled_differently_in_the_retry() {
    let mut client = Client::able(&serve(Tool::new(greet)), MODERN);
    let mut send = |request: Value, arguments: &str| {
        let spelled = format!(r#""arguments":{arguments}"#);
        client.connection.send(request.to_string().replace(r#""arguments":{}"#, &spelled));
        client.next()
    };
    let first = send(opening(), r#"{"a":1,"b":"é","c":0.5}"#);
    let last = send(answered(opening(), &first), r#"{ "c": 5e-1, "b": "\u00e9", "a": 1.0 }"#);
    assert_eq!(text(&last), "Ada");
}

#[test]
fn another_server_finishes_a_call_only_if_it_has_the_key() {
    let keyed = |current, others: &[[u8; 32]]| {
        builder(Tool::new(greet)).state_keys(current, others.to_vec()).build().unwrap()
    };
    let finish = |asker: &Server, finisher: &Server| {
        send(finisher, answered(opening(), &send(asker, opening())))
    };
    let rotation = [keyed(OLD, &[]), keyed(OLD, &[NEW]), keyed(NEW, &[OLD]), keyed(NEW, &[])];
    for step in rotation.windows(2) {
        assert_eq!(text(&finish(&step[0], &step[1])), "Ada");
        assert_eq!(text(&finish(&step[1], &step[0])), "Ada");
    }
    assert_refused(&finish(&rotation[1], &rotation[3]), "key");
    assert_refused(&finish(&serve(Tool::new(greet)), &serve(Tool::new(greet))), "key");
}

/// Sealed at Unix time 0 with the key [`OLD`], for `ada`, in the second round of the call below.
/// Never replace it: in a rolling upgrade, one release finishes the calls of another.
const FORMAT_1: &str = "\
    AUz_BYYAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAABuc_KtMAgnmwpmVtPhWZEyHrGQyOgZc0j7Dql1TfAyo8oBSBg2pPdR\
    TSYNZAK3_r5l46hU2E4KRRmTRcUFpYbaC9XkrATLO5NAnJu0MKrsfJVWC1J1TN_7QAH7iVKVU3g4GTneXX0Dawmowv_7\
    eaP64IrP-xPfxpI5ZmsgY3Kn7cOlWcSaQEyrscI0QCvApqLEHRh65G6Hj1ZGJSi6OYOpvwW_2GQ5tV4paXELSonp_sta\
    6NWSKxKcki7oVD_WhQcc5FGdpo_65DS1d1MoRM9uJ0SgBwnqAsI4dl8S19iN8t0C6bVyrc2nyMN8d9Iib3GM7vtamZ_2\
    JP4ViuOaeviFIrOX40N4gy1AV0cahDRpoLvB3hidoSlYdLaIMx1AWaNAeAanK1zrHaDfR8_3SLWEebGPdub7_dOc96kO\
    BBBhJ6u_RgNKeEZ4RDFCIu6m5AdNXb3vwG2XgLPh3ILL36zs9YSLz1VWj6A";

#[test]
fn a_stored_sample_of_format_1_still_opens() {
    let tool = Tool::new(|cx: Context| {
        let order = cx.once("order", || Ok(0))?;
        let schema = json!({"type": "object", "properties": {"name": {"type": "string"}}});
        let who = name_of(cx.elicit_with("who", "Name?", schema).wait()?);
        let roots = cx.roots("where").wait()?;
        Ok(format!("{order} {who} {} {}", roots[0].uri, cx.idempotency_key()?))
    });
    let server = builder(tool).state_keys(NEW, [OLD]).auth(Trusting).build().unwrap();
    let mut request = opening();
    request["params"]["arguments"] = json!({"b": [null, true, -1, 0.5, "é"], "a": {}});
    request["params"]["requestState"] = FORMAT_1.into();
    request["params"]["inputResponses"] = json!({"where": {"roots": [{"uri": "file:///a"}]}});
    let response = ask_as(&server.with_runtime(Outside::default()), "ada", request);
    assert_eq!(text(&response), "17 Ada file:///a 1d4ca9abb27855bda85029f1d994222c");
}
