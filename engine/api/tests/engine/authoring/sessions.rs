//! Values that last as long as a legacy client's connection.

use super::*;

#[derive(Default)]
struct Cart(Mutex<Vec<i32>>);

fn add(item: Count, cx: Context) -> Result<String, HandlerError> {
    let cart = cx.session::<Cart>()?;
    let mut items = cart.0.lock().unwrap();
    items.push(item.n);
    Ok(format!("{items:?}"))
}

fn open(server: &Server) -> Connection {
    let mut connection = Connection::to(server);
    connection.send(initialize(LEGACY));
    connection.receive(1);
    connection
}

fn put(connection: &mut Connection, n: i32) -> String {
    connection.send(call(1, "t", json!({"n": n})));
    text(&only(connection.receive(1))).to_owned()
}

#[test]
fn each_connection_has_its_own() {
    let server = serve(Tool::new(add));
    let (mut first, mut second) = (open(&server), open(&server));
    assert_eq!(
        [put(&mut first, 1), put(&mut second, 2), put(&mut first, 3)],
        ["[1]", "[2]", "[1, 3]"]
    );
}

#[test]
fn a_modern_request_does_not_borrow_its_connections_session() {
    let mut connection = open(&serve(Tool::new(add)));
    connection.send(modern(call(1, "t", json!({"n": 1}))));
    assert_tool_error(&only(connection.receive(1)), &["session", "has none"]);
}

#[test]
fn they_are_dropped_with_the_connection_even_if_a_context_is_kept() {
    let (kept, taken) = mpsc::channel();
    let keep = Tool::new(move |cx: Context| {
        kept.send((Arc::downgrade(&cx.session::<Cart>()?), cx)).unwrap();
        Ok("")
    });
    let mut connection = open(&serve(keep));
    put(&mut connection, 0);
    let (cart, cx) = taken.recv().unwrap();
    assert!(cart.upgrade().is_some());

    drop(connection);
    assert!(cart.upgrade().is_none());
    assert!(cx.session::<Cart>().is_err());
}

#[test]
fn a_test_can_give_a_handler_a_session() {
    let cx = TestContext::new().session().build();
    add(Count { n: 1 }, cx.clone()).unwrap();
    assert_eq!(add(Count { n: 2 }, cx).unwrap(), "[1, 2]");
    assert!(!TestContext::new().build().has_session());
}
