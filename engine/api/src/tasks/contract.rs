//! The one test that every store must pass.

use std::fmt::Debug;

use super::{Record, StoreError, TaskStore};

const LARGEST: u64 = (1 << 53) - 1;
const RACERS: u64 = 8;
const RACES: u64 = 25;

/// What [`check_store`] has found wrong with a store.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct BrokenPromise(String);

/// Tests that an empty `store` keeps the promises of [`TaskStore`], and leaves it empty. It uses
/// several threads. It cannot see whether writes are durable.
///
/// ```
/// use mcp_engine::tasks::{MemoryStore, check_store};
///
/// assert_eq!(check_store(&MemoryStore::default()), Ok(()));
/// ```
///
/// # Errors
/// Names the first promise that is broken.
pub fn check_store(store: &dyn TaskStore) -> Result<(), BrokenPromise> {
    let checked = [versions, contents, due_times, races].into_iter().try_for_each(|check| {
        expect("the store is empty", store.due(LARGEST, 1), Vec::new())?;
        check(store)
    });
    checked.map_err(BrokenPromise)
}

fn expect<T: Debug + PartialEq>(
    promise: &str,
    got: Result<T, StoreError>,
    wanted: T,
) -> Result<(), String> {
    match got {
        Ok(got) if got == wanted => Ok(()),
        Ok(got) => Err(crate::wire::excerpt(&format!("{promise}: got {got:?}, not {wanted:?}"))),
        Err(error) => Err(format!("{promise}: {error}")),
    }
}

fn versions(store: &dyn TaskStore) -> Result<(), String> {
    let (first, second) = (Record::new(1, 10, "first"), Record::new(2, 20, "second"));
    expect("an unknown id has no record", store.load("a"), None)?;
    expect("a swap creates nothing", store.swap("a", 1, &second), false)?;
    expect("an unknown id is not removed", store.remove("a", 1), false)?;
    expect("a free id is created", store.create("a", &first), true)?;
    expect("a taken id is not created", store.create("a", &second), false)?;
    expect("a swap needs the stored version", store.swap("a", 2, &second), false)?;
    expect("a removal needs the stored version", store.remove("a", 2), false)?;
    expect("a refused write changes nothing", store.load("a"), Some(first))?;
    expect("a swap takes the stored version", store.swap("a", 1, &second), true)?;
    expect("a swap replaces the record", store.load("a"), Some(second))?;
    expect("a removal takes the stored version", store.remove("a", 2), true)?;
    expect("a removed record is gone", store.load("a"), None)
}

fn contents(store: &dyn TaskStore) -> Result<(), String> {
    let every_byte = Vec::from_iter((0..=u8::MAX).cycle().take(1 << 20));
    let records = [
        ("a", Record::new(LARGEST, LARGEST, every_byte)),
        ("A", Record::new(0, 0, "")),
        ("'\" *%é", Record::new(1, 1, "{}")),
    ];
    records.iter().try_for_each(|(id, record)| {
        expect("ids are exact text", store.create(id, record), true)
    })?;
    records.into_iter().try_for_each(|(id, record)| {
        let version = record.version;
        expect("a record comes back as it was written", store.load(id), Some(record))?;
        expect("any record can be removed", store.remove(id, version), true)
    })
}

fn due_times(store: &dyn TaskStore) -> Result<(), String> {
    let ids = |ids: &[&str]| Vec::from_iter(ids.iter().map(|id| id.to_string()));
    for (id, due) in [("a", 100), ("b", 9), ("c", 20)] {
        expect("a free id is created", store.create(id, &Record::new(1, due, "")), true)?;
    }
    expect("nothing is due early", store.due(8, 10), ids(&[]))?;
    expect("a record is due at its time", store.due(20, 10), ids(&["b", "c"]))?;
    expect("the earliest are listed, up to the limit", store.due(100, 2), ids(&["b", "c"]))?;
    expect("a swap takes the stored version", store.swap("b", 1, &Record::new(2, 200, "")), true)?;
    expect("a swap moves the due time", store.due(150, 10), ids(&["c", "a"]))?;
    [("a", 1), ("b", 2), ("c", 1)]
        .into_iter()
        .try_for_each(|(id, it)| expect("a record is removed", store.remove(id, it), true))
}

#[expect(clippy::disallowed_methods, reason = "only real threads can race")]
fn races(store: &dyn TaskStore) -> Result<(), String> {
    for version in 0..RACES {
        let start = std::sync::Barrier::new(RACERS as usize);
        let write = |racer| {
            start.wait();
            let record = Record::new(version + 1, racer, "");
            if version == 0 {
                store.create("a", &record)
            } else {
                store.swap("a", version, &record)
            }
        };
        let winners = std::thread::scope(|scope| {
            let racers = Vec::from_iter((0..RACERS).map(|racer| scope.spawn(move || write(racer))));
            let joined = racers.into_iter().map(|it| {
                it.join().unwrap_or_else(|_| Err(StoreError::unavailable("it panicked")))
            });
            joined.map(|won| won.map(u64::from)).sum()
        });
        expect("exactly one of several writers wins", winners, 1)?;
    }
    expect("a record is removed", store.remove("a", RACES), true)
}
