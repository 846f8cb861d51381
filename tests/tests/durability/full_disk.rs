//! The SQLite store on a disk of 16 MiB, which is a tmpfs that only the test can see.
#![cfg(target_os = "linux")]

use std::{
    env, fs,
    io::Write,
    path::{Path, PathBuf},
    process::Command,
    thread,
};

use mcp_engine::tasks::{Record, TaskStore};
use mcp_engine_sqlite::SqliteStore;
use rusqlite::Connection;
use tempfile::TempDir;

const DISK: &str = "MCP_SMALL_DISK";

/// Runs the calling test again, in a process that has the disk, and there gives it the store's path.
fn on_small_disk(test: impl FnOnce(&Path)) {
    if let Some(disk) = env::var_os(DISK) {
        return test(&PathBuf::from(disk).join("tasks.db"));
    }
    let disk = TempDir::new().unwrap();
    let script = format!(r#"mount -t tmpfs -o size=16m tmpfs "${DISK}" && exec "$@""#);
    let output = Command::new("unshare")
        .args(["--map-root-user", "--mount", "sh", "-c", &script, "sh"])
        .arg(env::current_exe().unwrap())
        .args(["--ignored", "--exact", thread::current().name().unwrap()])
        .env(DISK, disk.path())
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(said.contains("1 passed"), "{said}");
}

/// Takes all of the disk but `spared` bytes, as another program might. Gives the file that does.
fn fill_disk(store: &Path, spared: u64) -> PathBuf {
    let path = store.with_file_name("filler");
    let mut filler = fs::File::options().create(true).append(true).open(&path).unwrap();
    while filler.write_all(&[0; 4096]).is_ok() {}
    filler.set_len(filler.metadata().unwrap().len() - spared).unwrap();
    path
}

fn sized(version: u64, size: usize) -> Record {
    Record::new(version, 10, vec![b'x'; size])
}

fn remove_all(store: &SqliteStore) {
    for id in store.due(10, 10_000).unwrap() {
        let version = store.load(&id).unwrap().unwrap().version;
        assert_eq!(store.remove(&id, version), Ok(true));
    }
    assert_eq!(store.due(10, 1), Ok(vec![]));
}

#[test]
#[ignore = "needs unshare: .ci/run durability"]
fn a_store_that_takes_all_that_it_can_still_makes_room_after_a_restart() {
    on_small_disk(|path| {
        let store = SqliteStore::open(path).unwrap();
        for size in [2_000_000, 100_000, 1_000] {
            // Each is a new account, so that it gets at the reserve for modest callers.
            let create = |n| store.create(&format!("{size} {n}"), &sized(1, size).with_account(n));
            assert!((size as u64..).find_map(|n| create(n).err()).unwrap().is_full());
        }
        drop(store);
        let store = SqliteStore::open(path).unwrap();
        remove_all(&store);
        assert_eq!(store.create("new", &sized(1, 2_000_000)), Ok(true));
    });
}

#[test]
#[ignore = "needs unshare: .ci/run durability"]
fn tasks_end_and_expire_on_a_disk_that_something_else_has_filled() {
    on_small_disk(|path| {
        let store = SqliteStore::open(path).unwrap();
        store.create("large", &sized(1, 3_000_000)).unwrap();
        store.create("small", &sized(1, 500)).unwrap();
        drop(store);
        let filler = fill_disk(path, 0);

        let store = SqliteStore::open(path).unwrap();
        for version in 1..50 {
            fill_disk(path, 0);
            assert_eq!(store.swap("small", version, &sized(version + 1, 700)), Ok(true));
        }
        let refusal = store.swap("small", 50, &sized(51, 2_000_000)).unwrap_err();
        assert!(refusal.is_full() && !refusal.is_too_large(), "{refusal}");
        assert!(store.create("new", &sized(1, 500)).unwrap_err().is_full());
        assert_eq!(store.remove("large", 1), Ok(true));

        // The next sweep erases it, and gives its room back to the disk.
        store.due(0, 1).unwrap();
        assert!(fs::metadata(path).unwrap().len() < 100_000);
        assert_eq!(store.create("new", &sized(1, 500)), Ok(true));
        fs::remove_file(filler).unwrap();
        assert_eq!(store.swap("small", 50, &sized(51, 2_000_000)), Ok(true));
    });
}

#[test]
#[ignore = "needs unshare: .ci/run durability"]
fn a_file_of_layout_1_opens_and_recovers_with_no_room_to_rebuild_it() {
    on_small_disk(|path| {
        let old = Connection::open(path).unwrap();
        old.execute_batch(include_str!("../../../adapters/sqlite/tests/layout-1.sql")).unwrap();
        for n in 0..10 {
            let row = (n.to_string(), sized(1, 1_000_000).data);
            old.execute("INSERT INTO tasks VALUES (?, 1, 10, ?)", row).unwrap();
        }
        drop(old);
        fill_disk(path, 0);
        let store = SqliteStore::open(path).unwrap();

        fill_disk(path, 200_000);
        assert_eq!(store.load("9"), Ok(Some(sized(1, 1_000_000))));
        remove_all(&store);
        assert_eq!(store.create("new", &sized(1, 1_000_000)), Ok(true));
        assert_eq!(store.load("late").unwrap().unwrap().version, 7);
    });
}
