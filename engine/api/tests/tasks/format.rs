//! Records that an earlier release has stored. Never edit the sample: add one for a new format.

use crate::*;

/// Ada's tasks, one a line: working, input required, completed, failed, cancelled and suspect.
const FORMAT_1: &str = include_str!("format-1.jsonl");

fn restored() -> (Replica, Vec<String>) {
    let pair = Tool::new(async |cx: Context| {
        let n = cx.once("n", || Ok(0))?;
        let (one, two) = (cx.elicit::<Who>("one", "Who?"), cx.elicit::<Who>("two", "Who?"));
        let names = [one.await?, two.await?].map(|it| it.accepted().unwrap().name);
        Ok(format!("{} {n} {}", names.join(" "), &cx.idempotency_key()?[..4]))
    });
    let a = Replica::with("pair", pair.task(TaskMode::new().restartable()));
    let restore = |(n, line): (usize, &str)| {
        let id = format!("{n:032x}");
        assert_eq!(a.store.create(&id, &Record::new(1, 0, line)), Ok(true));
        id
    };
    let ids = FORMAT_1.lines().enumerate().map(restore).collect();
    (a, ids)
}

#[test]
fn format_1_opens_in_each_state_for_its_owner_alone() {
    let (a, ids) = restored();
    let tasks = Vec::from_iter(ids.iter().map(|id| a.task(id)));
    let statuses =
        json!(["working", "input_required", "completed", "failed", "cancelled", "working"]);
    assert_eq!(column(&tasks, "/status"), statuses);
    assert_eq!(tasks[0]["ttlMs"], 200_000);
    assert_eq!(keys(&tasks[1]["inputRequests"]), ["two"]);
    assert_eq!(text(&tasks[2]), "a");
    assert_error(&tasks[3], -7, &["No"]);
    ids.iter().for_each(|id| assert_error(&a.by("bob").get(id), -32602, &["Unknown task"]));
}

#[test]
fn unfinished_tasks_of_format_1_go_on_with_their_journals() {
    let (a, ids) = restored();
    a.update(&ids[1], json!({"two": named("Eve")}));
    a.wait(3 * LEASE);
    assert_eq!(a.result(&ids[5]), "Ada Bob 7 0202");
    assert_eq!([a.result(&ids[0]), a.result(&ids[1])], ["Ada Bob 7 0202", "Ada Eve 7 0404"]);
}

#[test]
fn format_2_opens_with_the_name_of_its_tool() {
    let a = Replica::new();
    let ids = [0, 1].map(|n| format!("{n:032x}"));
    for (id, line) in ids.iter().zip(include_str!("format-2.jsonl").lines()) {
        assert_eq!(a.store.create(id, &Record::new(1, 0, line)), Ok(true));
    }
    // The caller lacks a scope that the owner had, and the tool needs none.
    assert_eq!(a.result(&ids[0]), "a");
    a.update(&ids[1], json!({"who": named("Eve")}));
    assert_eq!(a.result(&ids[1]), "Eve");
}
