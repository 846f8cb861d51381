//! Paging through the tools.

use super::*;

fn listing(names: &[&str], page_size: usize) -> ServerConfig {
    let mut config = ServerConfig::new(Implementation::new("shop", "1"));
    config.set_limits(Limits::default().page_size(page_size));
    names.iter().for_each(|name| config.add_tool(tool(name)).unwrap());
    config
}

fn page(config: &ServerConfig, revision: Revision, cursor: &Value) -> Value {
    let request = under(revision, request(1, "tools/list", json!({"cursor": cursor})));
    Peer::of(config.clone(), revision).ask(request)
}

#[test]
fn pages_hold_every_tool_once_in_order_and_cursors_outlive_the_machine() {
    let names = ["e", "a", "d", "b"];
    for (revision, size) in Revision::all().zip([1, 2, 3, 4, usize::MAX]) {
        let (config, mut cursor) = (listing(&names, size), Some(Value::Null));
        for expected in names.chunks(size) {
            let result = page(&config, revision, &cursor.unwrap())["result"].take();
            assert_eq!(result["tools"], json!(Vec::from_iter(expected.iter().map(|it| tool(it)))));
            cursor = result.get("nextCursor").cloned();
        }
        assert_eq!(cursor, None);
    }
}

#[test]
fn an_unknown_cursor_is_refused_and_an_empty_one_is_the_start() {
    let config = listing(&["a", "b"], 1);
    assert_error(&page(&config, LEGACY, &json!("stale")), -32602, &["stale"]);
    assert_eq!(page(&config, LEGACY, &json!("")), page(&config, LEGACY, &Value::Null));
}
