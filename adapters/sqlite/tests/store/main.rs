//! The store on its own. `tests/tests/durability` kills servers that use it.

mod erasure;

use std::{fs, path::PathBuf, thread, time::Duration};

use mcp_engine::tasks::{Record, StoreError, TaskStore, check_store};
use mcp_engine_sqlite::{SqliteOptions, SqliteStore};
use rusqlite::Connection;
use tempfile::TempDir;

fn new_path() -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("tasks.db");
    (folder, path)
}

fn record() -> Record {
    Record::new(1, 10, "data")
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(outcome: Result<T, StoreError>, wanted: &str) {
    let error = outcome.unwrap_err().to_string();
    assert!(error.contains(wanted), "{error}");
}

#[test]
fn it_keeps_the_contract() {
    let (_folder, path) = new_path();
    assert_eq!(check_store(&SqliteStore::open(path).unwrap()), Ok(()));
}

#[test]
fn it_opens_the_sample_of_layout_1() {
    let (_folder, path) = new_path();
    Connection::open(&path).unwrap().execute_batch(include_str!("../layout-1.sql")).unwrap();
    let store = SqliteStore::open(path).unwrap();
    assert_eq!(store.load("early"), Ok(Some(Record::new(1, 1_700_000_000_000, [0, 255]))));
    assert_eq!(store.due(u64::MAX, usize::MAX).unwrap(), ["early", "late"]);
    assert_eq!(store.swap("late", 7, &record()), Ok(true));
    assert_eq!(store.due(u64::MAX, 1).unwrap(), ["late"]);
}

#[test]
fn the_first_new_task_moves_layout_1_to_layout_2_and_keeps_the_others() {
    let (_folder, path) = new_path();
    let other = Connection::open(&path).unwrap();
    other.execute_batch(include_str!("../layout-1.sql")).unwrap();
    let store = SqliteStore::open(path).unwrap();
    assert_eq!(store.create("new", &record().with_account(u64::MAX)), Ok(true));
    assert_eq!(other.query_row("PRAGMA user_version", [], |row| row.get(0)), Ok(2));
    assert_eq!(store.load("early"), Ok(Some(Record::new(1, 1_700_000_000_000, [0, 255]))));
    assert_eq!(store.swap("late", 7, &Record::new(8, 10, [0; 5_000])), Ok(true));
    assert_eq!(store.swap("new", 1, &Record::new(2, 10, [0; 5_000])), Ok(true));
    let charged = || other.query_row("SELECT sum(bytes) FROM accounts", [], |row| row.get(0));
    assert_eq!(charged(), Ok(Some(5_256)));
    for (id, version) in [("early", 1), ("late", 8), ("new", 2)] {
        assert_eq!(store.remove(id, version), Ok(true));
    }
    assert_eq!(charged(), Ok(None::<i64>));
}

#[test]
fn it_opens_the_sample_of_layout_2() {
    let (_folder, path) = new_path();
    Connection::open(&path).unwrap().execute_batch(include_str!("../layout-2.sql")).unwrap();
    let store = SqliteStore::open(path).unwrap();
    assert_eq!(store.load("early"), Ok(Some(Record::new(1, 1_700_000_000_000, [0, 255]))));
    assert_eq!(store.swap("late", 7, &record()), Ok(true));
    assert_eq!(store.create("new", &record().with_account(7)), Ok(true));
}

#[test]
fn one_account_leaves_room_for_another_also_after_a_restart() {
    let (_folder, path) = new_path();
    let open = || SqliteStore::open_with(&path, SqliteOptions::new().max_bytes(1 << 20)).unwrap();
    let sized = |version, size| Record::new(version, 10, vec![0; size]).with_account(1);
    let store = open();
    let count =
        (0..).take_while(|n| store.create(&n.to_string(), &sized(1, 20_000)).is_ok()).count();
    let grown = (0..count).filter(|n| store.swap(&n.to_string(), 1, &sized(2, 40_000)).is_ok());
    assert!((1..count).contains(&grown.count()));
    drop(store);

    let store = open();
    assert!(store.create("greedy", &sized(1, 10)).unwrap_err().is_full());
    assert_eq!(store.create("modest", &record().with_account(2)), Ok(true));
    assert_eq!(store.swap("modest", 1, &sized(2, 10_000)), Ok(true));
    assert!(store.swap("modest", 2, &sized(3, 1 << 20)).unwrap_err().is_too_large());
}

#[test]
fn a_file_past_max_bytes_takes_no_task_but_finishes_and_removes_its_own() {
    let (_folder, path) = new_path();
    let store = SqliteStore::open(&path).unwrap();
    store.create("large", &Record::new(1, 10, vec![0; 500_000])).unwrap();
    store.create("running", &record()).unwrap();
    drop(store);

    let store = SqliteStore::open_with(path, SqliteOptions::new().max_bytes(200_000)).unwrap();
    assert!(store.create("new", &record()).unwrap_err().is_full());
    assert_eq!(store.swap("running", 1, &Record::new(2, 10, vec![0; 50_000])), Ok(true));
    assert_eq!(store.remove("large", 1), Ok(true));
    assert_eq!(store.create("new", &record()), Ok(true));
}

#[test]
fn stores_that_open_a_new_file_together_share_it() {
    let (_folder, path) = new_path();
    let create = || SqliteStore::open(&path).unwrap().create("a", &record()).unwrap();
    let created = thread::scope(|scope| [(); 8].map(|()| scope.spawn(create)).map(|it| it.join()));
    assert_eq!(created.into_iter().filter(|it| *it.as_ref().unwrap()).count(), 1);
}

#[test]
fn a_newer_layout_is_refused_also_by_a_store_that_is_open() {
    let (_folder, path) = new_path();
    let (store, other) = (SqliteStore::open(&path).unwrap(), Connection::open(&path).unwrap());
    other.pragma_update(None, "user_version", 3).unwrap();
    assert_fails(
        SqliteStore::open(&path),
        "newer format than this server reads: the file has layout 3",
    );
    assert_fails(store.load("a"), "newer format");
    assert_fails(store.create("a", &record()), "newer format");

    other.pragma_update(None, "user_version", 2).unwrap();
    assert_eq!(store.create("a", &record()), Ok(true));
}

#[test]
fn a_file_that_is_something_else_is_left_as_it_is() {
    let (folder, path) = new_path();
    Connection::open(&path).unwrap().execute_batch("CREATE TABLE notes (text)").unwrap();
    let before = fs::read(&path).unwrap();
    assert_fails(SqliteStore::open(&path), "another application's database");
    assert_eq!(fs::read(&path).unwrap(), before);

    fs::write(&path, "Some notes, in plain text.").unwrap();
    assert_fails(SqliteStore::open(&path), "not a database");
    assert_fails(SqliteStore::open(folder.path().join("missing/tasks.db")), "missing/tasks.db");
}

#[test]
fn a_lock_fails_writes_while_it_is_held_and_spares_reads() {
    let (_folder, path) = new_path();
    let options = SqliteOptions::new().timeout(Duration::from_millis(20));
    let store = SqliteStore::open_with(&path, options).unwrap();
    store.create("a", &record()).unwrap();
    let other = Connection::open(&path).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert_fails(store.remove("a", 1), "is unavailable: database is locked");
    assert_eq!(store.load("a"), Ok(Some(record())));

    drop(other);
    assert_eq!(store.remove("a", 1), Ok(true));
}

#[test]
fn a_full_file_refuses_a_new_record_and_keeps_room_to_change_the_others() {
    let (_folder, path) = new_path();
    let store = SqliteStore::open_with(path, SqliteOptions::new().max_bytes(200_000)).unwrap();
    let large = Record::new(1, 10, vec![0; 80_000]);
    assert_eq!(store.create("a", &large), Ok(true));
    assert!(store.create("b", &large).unwrap_err().is_full());
    assert_eq!(store.load("b"), Ok(None));
    assert_eq!(store.swap("a", 1, &large), Ok(true));
    assert_eq!(store.remove("a", 1), Ok(true));
    assert_eq!(store.create("b", &large), Ok(true));
}

#[test]
fn a_write_that_does_not_fit_fails_none_of_those_beside_it() {
    let (_folder, path) = new_path();
    let store = &SqliteStore::open_with(path, SqliteOptions::new().max_bytes(200_000)).unwrap();
    let too_large = &Record::new(1, 10, vec![0; 300_000]);
    thread::scope(|scope| {
        for id in ["a", "b", "c", "d"] {
            scope.spawn(move || {
                for _ in 0..20 {
                    assert_eq!(store.create(id, &record()), Ok(true));
                    assert!(store.swap(id, 1, too_large).unwrap_err().is_full());
                    assert_eq!(store.remove(id, 1), Ok(true));
                }
            });
        }
    });
}

#[cfg(unix)]
#[test]
fn only_the_owner_can_read_the_file_its_log_and_its_reserve() {
    use std::os::unix::fs::PermissionsExt;

    let (folder, path) = new_path();
    let store = SqliteStore::open(path).unwrap();
    store.create("a", &record()).unwrap();
    let files = fs::read_dir(&folder).unwrap().map(|it| it.unwrap().metadata().unwrap());
    assert_eq!(Vec::from_iter(files.map(|it| it.permissions().mode() & 0o777)), [0o600; 4]);
}
