//! A task is only for a caller who could call its tool.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::*;

fn payroll() -> Tool {
    Tool::new(async || "secret").task(TaskMode::new())
}

#[test]
fn a_token_without_the_tools_scopes_neither_reads_nor_changes_nor_hears_a_task() {
    let a = Replica::with("payroll", payroll().scopes(["staff"]));
    let id = a.by("ada+staff").start("payroll", json!({}));
    for refusal in [a.get(&id), a.cancel(&id), a.update(&id, json!({}))] {
        assert_eq!(refusal["error"]["data"], json!({"requiredScopes": ["staff"]}));
    }
    assert_eq!(heard(&mut a.listen(&id)), json!([]));
    assert_eq!(heard(&mut a.by("ada+staff").listen(&id)), json!(["completed"]));
    assert_eq!(a.by("ada+staff").result(&id), "secret");
}

#[test]
fn a_task_whose_tool_is_now_hidden_does_not_exist() {
    static IS_EMPLOYED: AtomicBool = AtomicBool::new(true);
    let a = Replica::with("payroll", payroll().visible_to(|_| IS_EMPLOYED.load(Ordering::SeqCst)));
    let id = a.start("payroll", json!({}));
    assert_eq!(a.result(&id), "secret");
    IS_EMPLOYED.store(false, Ordering::SeqCst);
    assert_error(&a.get(&id), -32602, &["Unknown task"]);
    assert_eq!(heard(&mut a.listen(&id)), json!([]));
}

#[test]
fn a_task_whose_tool_is_gone_needs_the_scopes_that_made_it() {
    let a = World::default().build("a", |it| it.changing(List::Tools).tool("payroll", payroll()));
    let id = a.by("ada+staff").start("payroll", json!({}));
    assert_eq!(a.result(&id), "secret");
    assert_eq!(a.server.catalog().remove_tool("payroll"), Ok(true));
    assert_error(&a.get(&id), -32600, &["staff"]);
    assert_eq!(a.by("ada+staff").result(&id), "secret");
}

#[test]
fn a_finished_task_of_format_1_needs_the_scopes_that_made_it() {
    let a = Replica::new();
    let completed = include_str!("format-1.jsonl").lines().nth(2).unwrap();
    let id = format!("{:032x}", 0);
    let record = Record::new(1, 0, completed.replace(r#"["read"]"#, r#"["staff"]"#));
    assert_eq!(a.store.create(&id, &record), Ok(true));
    assert_error(&a.get(&id), -32600, &["staff"]);
    assert_eq!(a.by("ada+staff").result(&id), "a");
}

#[test]
fn a_task_neither_stores_nor_sees_its_request() {
    let has_head = Tool::new(|cx: Context| cx.http().is_some().to_string()).task(TaskMode::new());
    let replica = Replica::with("head", has_head);
    let id = replica.start("head", json!({}));
    assert_eq!(replica.result(&id), "false");
    let stored = format!("{:?}", String::from_utf8_lossy(&replica.store.record(&id).data));
    assert!(stored.contains("false") && !stored.contains("secret-"), "{stored}");
}
