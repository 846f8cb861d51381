//! A store that is slow, and writes that land late.

use crate::*;

/// The default of `TaskStore::timeout`, in seconds.
const TIMEOUT: u64 = 10;

#[test]
fn a_new_task_that_lands_after_its_deadline_is_refused_in_time_and_never_run() {
    let a = Replica::new();
    a.store.stall(Access::Write, &a.clock, 3 * LEASE);
    let refusal = a.send(call(1, "restartable", json!({})));
    a.wait(TIMEOUT);
    assert_error(&response(refusal), -32603, &["unavailable"]);
    assert_mentions(&a.diagnostics.take()[0], &["no answer within 10s"]);
    a.wait(6 * LEASE);
    assert_eq!((a.store.ids(), a.log.take()), (vec![], vec![]));
}

#[test]
fn a_refused_task_is_removed_once_the_store_is_back() {
    let a = Replica::new();
    a.store.set(Fault::AmbiguousThenDown);
    assert_error(&a.call("restartable", json!({})), -32603, &["unavailable"]);
    a.wait(2 * LEASE);
    a.store.set(Fault::None);
    a.wait(4 * LEASE);
    assert_eq!((a.store.ids(), a.log.take()), (vec![], vec![]));
}

#[test]
fn a_refused_task_is_removed_though_its_first_removal_overtakes_it() {
    let a = Replica::new();
    a.store.set(Fault::Delays);
    assert_error(&a.call("restartable", json!({})), -32603, &["unavailable"]);
    a.wait(LEASE / 3);
    a.store.land();
    a.wait(4 * LEASE);
    assert_eq!((a.store.ids(), a.log.take()), (vec![], vec![]));
}

#[test]
fn an_answer_that_lands_after_its_deadline_still_starts_its_run() {
    let a = Replica::new();
    let id = a.start("greet", json!({}));
    a.store.stall(Access::Write, &a.clock, TIMEOUT + 1);
    let params = json!({"taskId": id, "inputResponses": {"who": named("Ada")}});
    let refusal = a.send(request(1, "tasks/update", params));
    a.wait(TIMEOUT);
    assert_error(&response(refusal), -32603, &["unavailable"]);
    a.wait(1);
    assert_eq!(a.result(&id), "Ada");
}

#[test]
fn a_read_that_stalls_fails_at_its_deadline() {
    let a = Replica::new();
    let id = a.start("work", json!({}));
    a.store.stall(Access::Load, &a.clock, TTL);
    // Only under the clock's own `run` can the store's thread wait.
    let get = modern(request(1, "tasks/get", json!({"taskId": id})));
    let get = with_meta(get, meta::CLIENT_CAPABILITIES, json!({"extensions": {EXTENSION: {}}}));
    let get = post(get)
        .set("authorization", "Bearer secret-ada")
        .set("mcp-protocol-version", MODERN.as_str())
        .set("mcp-method", "tasks/get")
        .set("mcp-name", &id);
    assert!(a.clock.run(seconds(TIMEOUT), a.service.respond(get.0)).is_some());
    assert_mentions(&a.diagnostics.take()[0], &["no answer within 10s"]);
}

#[test]
fn a_sweep_lists_what_it_must_put_off_only_a_few_times() {
    const COUNT: usize = 2_000;
    let a = Replica::new();
    for n in 0..COUNT {
        a.store.create(&format!("{UNLOADABLE}{n}"), &Record::new(1, 0, "")).unwrap();
    }
    a.wait(LEASE / 4 + 1);
    let listed = *a.store.listed.lock().unwrap();
    assert!((COUNT..=3 * a.store.loads.take().len()).contains(&listed), "{listed}");
}

#[test]
fn a_bus_that_stays_down_is_tried_ever_less_often() {
    let bus = Bus::default();
    *bus.is_down.lock().unwrap() = true;
    let a = World { bus: Some(bus), ..World::default() }.replica("a");
    a.start("work", json!({}));
    a.wait(60);
    let reports = a.diagnostics.take();
    assert_mentions(&reports[0], &["change bus", "the bus is down"]);
    assert!((16..32).contains(&reports.len()), "{}", reports.len());
}
