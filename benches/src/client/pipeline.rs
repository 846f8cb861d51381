//! The load on a client, and its measurement. rmcp's client in `benches/compare/` is built from
//! this file too, so both do the same work.

use std::{
    error::Error,
    fs,
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering::Relaxed},
    },
    time::Duration,
};

use serde_json::Value;
use tokio::{task::JoinSet, time};

pub type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// As many calls as `mcp-load` keeps outstanding.
const WINDOW: usize = 64;
const WARM_UP: Duration = Duration::from_millis(500);
/// Long enough for the 10 ms ticks of `/proc` to be a small error.
const MEASURE: Duration = Duration::from_secs(3);

/// Keeps [`WINDOW`] calls of `add` in flight, checks the structured content of each, and prints
/// how many were answered and how many clock ticks of CPU this process spent on them.
pub async fn run<F>(add: impl Fn(i64, i64) -> F + Clone + Send + 'static) -> Result<()>
where
    F: Future<Output = Result<Option<Value>>> + Send,
{
    let answered = Arc::new(AtomicI64::new(0));
    let mut callers = JoinSet::new();
    for first in 0..WINDOW as i64 {
        let (add, answered) = (add.clone(), answered.clone());
        callers.spawn(async move {
            for a in (first..).step_by(WINDOW) {
                let b = a % 1000 - 500;
                match add(a, b).await? {
                    Some(content) if content["sum"] == a + b => answered.fetch_add(1, Relaxed),
                    other => return Err(format!("add({a}, {b}) gave {other:?}").into()),
                };
            }
            Ok(())
        });
    }

    keep_calling(&mut callers, WARM_UP).await?;
    let (calls_before, ticks_before) = (answered.load(Relaxed), cpu_ticks()?);
    keep_calling(&mut callers, MEASURE).await?;
    let (calls, ticks) = (answered.load(Relaxed) - calls_before, cpu_ticks()? - ticks_before);
    callers.shutdown().await;
    println!(r#"{{"calls":{calls},"cpu_ticks":{ticks}}}"#);
    Ok(())
}

/// A caller ends only if it fails.
async fn keep_calling(callers: &mut JoinSet<Result<()>>, duration: Duration) -> Result<()> {
    match time::timeout(duration, callers.join_next()).await {
        Ok(Some(ended)) => ended?,
        _ => Ok(()),
    }
}

/// User plus system time of all this process's threads, not counting its children.
fn cpu_ticks() -> Result<u64> {
    let stat = fs::read_to_string("/proc/self/stat")?;
    let (_, fields) = stat.rsplit_once(')').ok_or("cannot read /proc/self/stat")?;
    fields.split_whitespace().skip(11).take(2).map(|it| Ok(it.parse::<u64>()?)).sum()
}
