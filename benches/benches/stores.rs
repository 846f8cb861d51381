//! Tasks per second on each store beside its bare writes, and what a task costs as the store grows.
//! It needs `redis-server`, and fails if ten times the tasks cost over 1.5 times as much.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
    thread,
    time::{Duration, Instant},
};

use mcp_engine::{
    Server, Tool,
    server::HandleOptions,
    tasks::{MemoryStore, Record, StoreError, TaskMode, TaskOptions, TaskStore},
    wire::{self, Request, meta, method},
};
use mcp_engine_redis::RedisStore;
use mcp_engine_sqlite::SqliteStore;
use mcp_engine_tests::{services::Redis, tools};
use serde_json::{Value, json};
use tempfile::TempDir;

/// As many as the engine has for its store.
const THREADS: u64 = 16;
const ROUNDS: usize = 5;
/// In each round of throughput.
const TASKS: u64 = 1_600;
const SIZES: [u64; 2] = [10_000, 100_000];
/// Of a creation and of a read, at each size.
const SAMPLES: usize = 1_000;
const MAX_GROWTH: f64 = 1.5;

#[derive(Clone, Copy, Debug)]
enum Kind {
    Memory,
    Sqlite,
    Redis,
}

/// Counts the tasks that have ended, so that nobody has to poll for them.
struct Counting {
    store: Arc<dyn TaskStore>,
    ended: Arc<AtomicU64>,
}

impl TaskStore for Counting {
    fn create(&self, id: &str, record: &Record) -> Result<bool, StoreError> {
        self.store.create(id, record)
    }

    fn load(&self, id: &str) -> Result<Option<Record>, StoreError> {
        self.store.load(id)
    }

    fn swap(&self, id: &str, version: u64, record: &Record) -> Result<bool, StoreError> {
        let swapped = self.store.swap(id, version, record)?;
        self.ended.fetch_add(swapped.into(), SeqCst);
        Ok(swapped)
    }

    fn remove(&self, id: &str, version: u64) -> Result<bool, StoreError> {
        self.store.remove(id, version)
    }

    fn due(&self, now: u64, limit: usize) -> Result<Vec<String>, StoreError> {
        self.store.due(now, limit)
    }

    fn may_block(&self) -> bool {
        self.store.may_block()
    }
}

/// A server on a new store.
struct Rig {
    server: Server,
    store: Arc<dyn TaskStore>,
    started: AtomicU64,
    ended: Arc<AtomicU64>,
    _folder: Option<TempDir>,
    redis: Option<Redis>,
}

impl Rig {
    fn new(kind: Kind) -> Self {
        let (mut folder, mut redis) = (None, None);
        let store: Arc<dyn TaskStore> = match kind {
            Kind::Memory => Arc::new(MemoryStore::new(1 << 30)),
            Kind::Sqlite => {
                let folder = folder.insert(TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
                Arc::new(SqliteStore::open(folder.path().join("tasks.db")).unwrap())
            }
            Kind::Redis => Arc::new(RedisStore::open(&redis.insert(Redis::start()).url()).unwrap()),
        };
        let ended = Arc::<AtomicU64>::default();
        // No lease is renewed within an hour, so each swap is the end of a task.
        let tasks = TaskOptions::new().lease(Duration::from_secs(3 * 60 * 60));
        let server = Server::builder("bench", "1")
            .tasks(tasks.store(Counting { store: store.clone(), ended: ended.clone() }))
            .tool("add", Tool::new(tools::add).inline().task(TaskMode::new()));
        Self {
            server: server.build().unwrap(),
            store,
            started: 0.into(),
            ended,
            _folder: folder,
            redis,
        }
    }

    fn ask(&self, method: &str, mut params: Value) -> Value {
        params["_meta"] = json!({
            meta::PROTOCOL_VERSION: wire::LATEST_MODERN_VERSION,
            meta::CLIENT_CAPABILITIES: {"extensions": {"io.modelcontextprotocol/tasks": {}}},
        });
        let request = Request::new(1, method).params(params).unwrap();
        let response = self.server.handle(request, HandleOptions::new()).wait();
        json!(response.unwrap().unwrap().outcome.unwrap())
    }

    fn start(&self) -> String {
        self.started.fetch_add(1, SeqCst);
        let call = json!({"name": "add", "arguments": {"a": 20, "b": 22}});
        self.ask(method::TOOLS_CALL, call)["taskId"].as_str().unwrap().into()
    }

    fn settle(&self) {
        while self.ended.load(SeqCst) < self.started.load(SeqCst) {
            thread::sleep(Duration::from_micros(50));
        }
    }

    fn read(&self, id: &str) {
        let task = self.ask(method::TASKS_GET, json!({"taskId": id}));
        assert_eq!(task["result"]["structuredContent"]["sum"], 42, "{task}");
    }

    /// Waits for a task's end, and takes its record out of the store.
    fn take(&self, id: &str) -> Record {
        self.settle();
        let record = self.store.load(id).unwrap().unwrap();
        assert!(self.store.remove(id, record.version).unwrap());
        record
    }

    /// Stores `size` copies of a finished task.
    fn fill(&self, size: u64) {
        let record = self.take(&self.start());
        let set = |to| {
            self.redis.iter().for_each(|it| assert_eq!(it.run(&format!("CONFIG SET {to}")), "OK"))
        };
        set("auto-aof-rewrite-percentage 0 appendfsync no");
        in_parallel(size, |n| assert!(self.store.create(&id(n), &record).unwrap()));
        set("appendfsync always");
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.server.close();
    }
}

/// As scattered as the engine's own.
fn id(n: u64) -> String {
    format!("{:032x}", fastrand::Rng::with_seed(n).u128(..))
}

fn in_parallel(count: u64, work: impl Fn(u64) + Sync) {
    thread::scope(|scope| {
        for first in 0..THREADS {
            let work = &work;
            scope.spawn(move || (first..count).step_by(THREADS as usize).for_each(work));
        }
    });
}

fn seconds(work: impl FnOnce()) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64()
}

fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

fn throughput(kind: Kind) {
    let rig = Rig::new(kind);
    let record = rig.take(&rig.start());
    let round = |round| {
        let write = |n| assert!(rig.store.create(&id(round * TASKS + n), &record).unwrap());
        let bare = seconds(|| in_parallel(TASKS, write));
        let tasks = seconds(|| {
            in_parallel(TASKS, |_| drop(rig.start()));
            rig.settle();
        });
        (TASKS as f64 / bare, TASKS as f64 / tasks)
    };
    let (bare, tasks): (Vec<_>, Vec<_>) = (0..ROUNDS as u64).map(round).unzip();
    println!("| {kind:?} | {:.0} | {:.0} |", median(bare), median(tasks));
}

/// The sizes take turns, so that whatever else the machine does falls on both.
fn growth(kind: Kind) -> f64 {
    let rigs = SIZES.map(|size| (Rig::new(kind), size));
    rigs.iter().for_each(|(rig, size)| rig.fill(*size));
    let (mut creations, mut reads) = ([vec![], vec![]], [vec![], vec![]]);
    for _ in 0..SAMPLES {
        for (n, (rig, size)) in rigs.iter().enumerate() {
            let (mut new, old) = (String::new(), id(fastrand::u64(..*size)));
            creations[n].push(seconds(|| new = rig.start()));
            rig.take(&new);
            reads[n].push(seconds(|| rig.read(&old)));
        }
    }
    let ratios = [("create", creations), ("read", reads)].map(|(operation, samples)| {
        let [small, large] = samples.map(|it| median(it) * 1e6);
        println!(
            "| {kind:?} | {operation} | {small:.0} µs | {large:.0} µs | {:.2} |",
            large / small
        );
        large / small
    });
    ratios[0].max(ratios[1])
}

fn main() {
    // `cargo test --all-targets` runs it too, without this flag.
    if !std::env::args().any(|it| it == "--bench") {
        return;
    }
    let kinds = [Kind::Memory, Kind::Sqlite, Kind::Redis];
    println!("| Store | Bare writes/s | Tasks/s |\n|---|---|---|");
    kinds.into_iter().for_each(throughput);
    println!(
        "\n| Store | Operation | 10,000 stored | 100,000 stored | Ratio |\n|---|---|---|---|---|"
    );
    let worst = kinds.into_iter().map(growth).fold(0.0, f64::max);
    assert!(worst <= MAX_GROWTH, "a cost grew {worst:.2} times");
}
