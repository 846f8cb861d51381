//! What the store has dropped is in none of its files, even while it is open.

use std::{collections::BTreeSet, mem, process::Command};

use super::*;

/// Within a page, across two, and across many.
const SIZES: [usize; 5] = [40, 300, 1_500, 6_000, 50_000];

/// Data that can be told by any 20 bytes of it.
fn secret(number: usize, size: usize) -> Vec<u8> {
    format!("<{number:08}>").repeat(size / 10).into_bytes()
}

/// The numbers of the secrets that any file in the folder has a piece of.
fn secrets_in(folder: &TempDir) -> BTreeSet<usize> {
    let mut found = BTreeSet::new();
    for file in fs::read_dir(folder).unwrap() {
        let path = file.unwrap().path();
        // On Unix, closing a file here would drop SQLite's locks on it.
        let bytes = if cfg!(unix) {
            Command::new("cat").arg(path).output().unwrap().stdout
        } else {
            fs::read(path).unwrap()
        };
        for piece in bytes.windows(10).filter(|it| it[0] == b'<' && it[9] == b'>') {
            found.extend(String::from_utf8_lossy(&piece[1..9]).parse::<usize>());
        }
    }
    found
}

#[test]
fn a_replaced_or_removed_record_is_gone_when_the_write_returns() {
    let (folder, path) = new_path();
    let store = SqliteStore::open(path).unwrap();
    for size in SIZES {
        store.create("a", &Record::new(1, 10, secret(1, size))).unwrap();
        assert_eq!(secrets_in(&folder), [1].into());
        store.swap("a", 1, &Record::new(2, 10, secret(2, size / 2))).unwrap();
        assert_eq!(secrets_in(&folder), [2].into());
        store.remove("a", 2).unwrap();
        assert_eq!(secrets_in(&folder), [].into());
    }
}

#[test]
fn records_that_move_between_pages_under_load_leave_no_copy() {
    let (folder, path) = new_path();
    let store = &SqliteStore::open(path).unwrap();
    let churn = |numbers: std::ops::Range<usize>| {
        for n in numbers.clone() {
            store
                .create(&n.to_string(), &Record::new(1, 10, secret(n, 40 + n * 37 % 900)))
                .unwrap();
        }
        for n in numbers.clone() {
            let result = Record::new(2, 10, secret(1_000 + n, 40 + n * 101 % 5_000));
            store.swap(&n.to_string(), 1, &result).unwrap();
            assert_eq!(store.load(&n.to_string()), Ok(Some(result)));
        }
        for n in numbers.filter(|n| n % 3 != 0) {
            store.remove(&n.to_string(), 2).unwrap();
        }
    };
    thread::scope(|scope| {
        for first in (0..400).step_by(50) {
            scope.spawn(move || churn(first..first + 50));
        }
    });
    // On a busy machine, one of the reads may have outlasted the store's patience.
    store.due(0, 1).unwrap();
    assert_eq!(secrets_in(&folder), (1_000..1_400).step_by(3).collect());
}

#[test]
fn a_long_read_fails_no_write_and_what_it_kept_goes_at_the_next_sweep() {
    let (folder, path) = new_path();
    let store = SqliteStore::open(&path).unwrap();
    store.create("a", &Record::new(1, 10, secret(1, 6_000))).unwrap();
    let backup = Connection::open(&path).unwrap();
    backup.execute_batch("BEGIN; SELECT count(*) FROM tasks").unwrap();
    assert_eq!(store.remove("a", 1), Ok(true));
    assert_eq!(secrets_in(&folder), [1].into());

    backup.execute_batch("COMMIT").unwrap();
    store.due(0, 1).unwrap();
    assert_eq!(secrets_in(&folder), [].into());
}

#[test]
fn a_file_that_was_written_without_erasing_opens_whole_and_is_erased() {
    for has_crashed in [false, true] {
        let (folder, path) = new_path();
        let old = Connection::open(&path).unwrap();
        old.execute_batch(include_str!("../layout-1.sql")).unwrap();
        let insert = "INSERT INTO tasks VALUES (?, 1, 10, ?)";
        old.execute(insert, ("kept", secret(9, 6_000))).unwrap();
        for (n, size) in SIZES.into_iter().enumerate() {
            old.execute(insert, (format!("dropped {n}"), secret(n, size))).unwrap();
        }
        old.execute("DELETE FROM tasks WHERE id LIKE 'dropped %'", []).unwrap();
        if has_crashed {
            // Closing would empty the log.
            mem::forget(old);
        } else {
            drop(old);
        }
        assert!(secrets_in(&folder).len() > 2, "the old file holds too little to erase");

        let store = SqliteStore::open(&path).unwrap();
        assert_eq!(secrets_in(&folder), [9].into());
        assert_eq!(store.load("kept"), Ok(Some(Record::new(1, 10, secret(9, 6_000)))));
        assert_eq!(store.due(u64::MAX, usize::MAX).unwrap(), ["kept", "early", "late"]);
    }
}

#[test]
fn a_file_is_rebuilt_only_once() {
    let (_folder, path) = new_path();
    let other = Connection::open(&path).unwrap();
    other.execute_batch(include_str!("../layout-1.sql")).unwrap();
    // Each rebuild adds to it.
    let schema_version =
        || other.query_row("PRAGMA schema_version", [], |row| row.get::<_, i64>(0)).unwrap();
    let before = schema_version();
    SqliteStore::open(&path).unwrap();
    let rebuilt = schema_version();
    SqliteStore::open(&path).unwrap();
    assert!(before < rebuilt && rebuilt == schema_version());
}
