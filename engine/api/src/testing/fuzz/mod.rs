//! Turns a fuzzer's bytes into a conversation with a user's server, and a fault into a test.
//!
//! The `author` decides what to send, from the server's `menu`. The `player` sends it to a `subject`, under the
//! `watchdog`. A conversation that ends in a finding goes to `shrink`.

mod author;
mod choices;
mod conversation;
mod looped;
mod memory;
mod menu;
mod numbers;
mod patterns;
mod player;
mod requests;
mod served;
mod shape;
mod shrink;
mod subject;
mod template;
mod texts;
mod trails;
mod values;
mod watchdog;

use std::{
    collections::BTreeSet,
    fmt,
    sync::{Arc, Mutex, OnceLock},
    time::Duration,
};

use rand::{SeedableRng, rngs::SmallRng};
use serde_json::Value;

use self::{
    author::Author,
    conversation::{Action, Conversation},
    looped::Looped,
    menu::Menu,
    player::Player,
    served::Served,
    subject::Subject,
    trails::Trails,
    watchdog::Pulse,
};
use super::{
    Violation,
    ViolationKind::{self, Setup, Unanswered, Unreached},
};
use crate::{
    Now,
    machine::{Identity, ServerMachine},
    runtime::lock,
    server::{LocalHost, ServerBuilder},
};

/// While a conversation is shortened, a call that seems stuck is given up this soon. The last word is that of a
/// run with all the patience.
const BRIEF_PATIENCE: Duration = Duration::from_millis(10);

/// Plays one conversation, whose every choice comes from `bytes`, against a new server from `server`. It is
/// [`Fuzzer::run`] for a server that needs no settings. The servers share whatever state the builder holds, so a
/// finding that depends on that can be shortened only by a [`Fuzzer`] whose function makes the state anew.
///
/// ```
/// use mcp_engine::{Server, Tool, testing::{ViolationKind, fuzz}};
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Share {
///     among: u32,
/// }
///
/// let server = Server::builder("cake", "1.0.0")
///     .tool("share", Tool::new(|s: Share| (360 / s.among).to_string()));
/// assert_eq!(fuzz(&server, &[]).unwrap_err().kind(), ViolationKind::Panic);
/// ```
///
/// # Errors
/// As [`Fuzzer::run`].
pub fn fuzz(server: &ServerBuilder, bytes: &[u8]) -> Result<(), Violation> {
    let server = server.clone();
    Fuzzer::new(move || server.clone()).run(bytes)
}

/// Plays clients against a server, to find what breaks it.
///
/// Each conversation has a new server, on a fake clock. Its client calls all that the server offers, as several
/// callers and in any revision. It answers questions, follows tasks, cancels some calls and lets others overlap.
/// Arguments are made from their schemas and from earlier results. Handlers really run.
///
/// A finding is a panic, a result that breaks its schema, a handler that never ends, or traffic that breaks the
/// [`Invariants`](super::Invariants). A handler's own error is none. The finding shows the shortest
/// [`conversation`](Violation::conversation) that was found for it, which [`replay`](Self::replay) plays again.
///
/// ```
/// use mcp_engine::{Server, Tool, testing::Fuzzer};
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Note {
///     text: String,
/// }
///
/// let preview = |note: Note| note.text[..note.text.len().min(20)].to_owned();
/// let fuzzer = Fuzzer::new(move || Server::builder("notes", "1.0.0").tool("preview", Tool::new(preview)));
/// let finding = fuzzer.batch(2000).unwrap_err();
/// assert!(finding.to_string().contains("is not a char boundary"));
/// assert!(fuzzer.replay(finding.conversation().unwrap()).is_err());
/// ```
///
/// A conversation runs on a thread of its own. The first one sets a panic hook, which keeps the panics of those
/// threads quiet and passes all others to the hook that was there.
#[derive(Clone)]
#[must_use]
pub struct Fuzzer {
    start: Arc<Start>,
    settings: Arc<Settings>,
    /// It is read from the first server.
    menu: Arc<OnceLock<Menu>>,
}

type Start = dyn Fn(&Settings, Arc<Pulse>) -> Result<Box<dyn Subject>, Violation> + Send + Sync;

#[derive(Clone, Debug)]
struct Settings {
    callers: Vec<Identity>,
    skipped: Vec<String>,
    may_wait: Vec<String>,
    parameters: Vec<(String, Value)>,
    seed: u64,
    patience: Duration,
    is_traced: bool,
}

/// A violation, and the conversation up to it.
struct Finding {
    violation: Violation,
    /// Where it panicked, if it did.
    place: Option<String>,
    /// A handler has kept the conversation's thread, which still runs.
    is_spinning: bool,
    conversation: Conversation,
}

impl Fuzzer {
    /// For the servers that `server` makes. Make their state inside it, so that each conversation starts alike.
    pub fn new(server: impl Fn() -> ServerBuilder + Send + Sync + 'static) -> Self {
        Self::starting(move |settings, pulse| {
            Ok(Box::new(Served::new(server(), None, settings, pulse)?))
        })
    }

    /// For a server with local handlers. `server` adds them to a new host, and also gives the state that the
    /// host lends them, which may be `()`.
    pub fn with_local_host<S: 'static>(
        server: impl Fn(&mut LocalHost<S>) -> (ServerBuilder, S) + Send + Sync + 'static,
    ) -> Self {
        Self::starting(move |settings, pulse| {
            let mut host = LocalHost::default();
            let (builder, mut state) = server(&mut host);
            let poll = Box::new(move |cx: &mut std::task::Context<'_>| host.poll(&mut state, cx));
            Ok(Box::new(Served::new(builder, Some(poll), settings, pulse)?))
        })
    }

    /// For a server that is written on the core alone. `server` gives a new machine and one turn of its loop,
    /// which acts on the machine's effects. The fuzzer does the input, the output and the time.
    pub fn with_loop<T: FnMut(&mut ServerMachine, Now) + 'static>(
        server: impl Fn() -> (ServerMachine, T) + Send + Sync + 'static,
    ) -> Self {
        Self::starting(move |settings, pulse| {
            let (machine, turn) = server();
            Ok(Box::new(Looped::new(machine, Box::new(turn), settings, pulse)))
        })
    }

    fn starting(
        start: impl Fn(&Settings, Arc<Pulse>) -> Result<Box<dyn Subject>, Violation>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        let settings = Settings {
            callers: Vec::new(),
            skipped: Vec::new(),
            may_wait: Vec::new(),
            parameters: Vec::new(),
            seed: 0,
            patience: Duration::from_secs(3),
            is_traced: false,
        };
        Self { start: Arc::new(start), settings: Arc::new(settings), menu: Arc::default() }
    }

    fn set(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(Arc::make_mut(&mut self.settings));
        Self { menu: Arc::default(), ..self }
    }

    /// Adds a caller. With none, a server that tells callers apart gets some that are made up: two principals
    /// with all the scopes that it names, a guest, an `admin`, and some with one scope. They have the claims of
    /// its `local_identity`, which is a caller in either case.
    pub fn caller(self, identity: Identity) -> Self {
        self.set(|settings| settings.callers.push(identity))
    }

    /// Leaves out the tool, prompt, resource, template or method of this name.
    pub fn skip(self, name: impl Into<String>) -> Self {
        self.set(|settings| settings.skipped.push(name.into()))
    }

    /// Lets the handler of this name wait until its timeout, as one does that waits for another call.
    pub fn may_wait(self, name: impl Into<String>) -> Self {
        self.set(|settings| settings.may_wait.push(name.into()))
    }

    /// Gives the JSON Schema of the parameters of a method or notification of your own. Only a loop needs
    /// this, since a handler has a type for them.
    pub fn parameters(self, method: impl Into<String>, schema: Value) -> Self {
        self.set(|settings| settings.parameters.push((method.into(), schema)))
    }

    /// Chooses the inputs of a [`batch`](Self::batch). The default is 0.
    pub fn seed(self, seed: u64) -> Self {
        self.set(|settings| settings.seed = seed)
    }

    /// Sets how much real time a handler may compute for, or wait for threads or I/O, before it counts as never
    /// ending. The default is 3 s.
    pub fn patience(self, patience: Duration) -> Self {
        self.set(|settings| settings.patience = patience)
    }

    /// Writes each step to standard error before it is played. That shows what has led to an abort of the whole
    /// process, as by a stack overflow or a huge allocation, which no finding can report.
    pub fn trace(self) -> Self {
        self.set(|settings| settings.is_traced = true)
    }

    /// Plays this many random conversations, the same ones for the same seed and release. Half of them go on from
    /// an earlier one in which a call had a new outcome. Tools that only ever failed are named on standard error.
    ///
    /// # Errors
    /// The first finding. If there is none, [`Unreached`] names each handler that has never run.
    pub fn batch(&self, conversations: usize) -> Result<(), Violation> {
        let mut random = SmallRng::seed_from_u64(self.settings.seed);
        let trails = Arc::<Mutex<Trails>>::default();
        for _ in 0..conversations {
            let input = lock(&trails).next_input(&mut random);
            self.converse(input, trails.clone())?;
        }
        if let failing @ [_, ..] = &lock(&trails).never_succeeded()[..] {
            eprintln!("mcp-engine: no call of these tools has succeeded: {}", failing.join(", "));
        }
        let Some(menu) = self.menu.get() else {
            return Err(Setup.because("a batch needs a conversation"));
        };
        match &menu.unreached()[..] {
            [] => Ok(()),
            unreached => Err(Unreached.because(describe_unreached(unreached))),
        }
    }

    /// Plays one conversation, whose every choice comes from `bytes`. The same bytes give the same choices,
    /// within one release. What no bytes could reach is named on standard error, once.
    ///
    /// # Errors
    /// The finding, or [`Setup`] if the server cannot be built.
    pub fn run(&self, bytes: &[u8]) -> Result<(), Violation> {
        static REPORTED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
        let outcome = self.converse(bytes.into(), Arc::default());
        if let Some(menu) = self.menu.get().filter(|menu| !menu.out_of_reach.is_empty()) {
            let report = describe_unreached(&menu.out_of_reach);
            if lock(&REPORTED).insert(report.clone()) {
                eprintln!("mcp-engine: {report}");
            }
        }
        outcome
    }

    /// Plays the text of a [`conversation`](Violation::conversation) against a new server.
    ///
    /// | A line that begins with | Is |
    /// |---|---|
    /// | `-->` | a JSON-RPC message of the client's |
    /// | `<--` | what the server once sent. It may now differ, and a new handle then replaces the old one. |
    /// | `as` | the caller of what follows, who has a connection of their own |
    /// | `wait` | time that passes on the fake clock |
    ///
    /// # Errors
    /// The finding, or [`Setup`] if the text is malformed.
    pub fn replay(&self, conversation: &str) -> Result<(), Violation> {
        let conversation = conversation.parse().map_err(|fault| Setup.because(fault))?;
        self.play_again(conversation, self.settings.patience)
            .map_or(Ok(()), |finding| Err(finding.into_violation()))
    }

    fn converse(&self, bytes: Vec<u8>, trails: Arc<Mutex<Trails>>) -> Result<(), Violation> {
        match self.play(self.settings.patience, move |player| Author::play(player, &bytes, &trails))
        {
            None => Ok(()),
            Some(finding) if finding.violation.kind() == Setup => Err(finding.violation),
            Some(finding) => Err(self.shorten(finding)),
        }
    }

    fn play_again(&self, conversation: Conversation, patience: Duration) -> Option<Finding> {
        self.play(patience, move |player| player.replay(&conversation))
    }

    fn play(
        &self,
        patience: Duration,
        script: impl FnOnce(&mut Player<'_>) -> Result<(), Violation> + Send + 'static,
    ) -> Option<Finding> {
        let (pulse, record) =
            (Pulse::new(self.settings.patience, patience), Arc::<Mutex<Conversation>>::default());
        let (this, its_pulse, its_record) = (self.clone(), pulse.clone(), record.clone());
        let outcome = pulse.watch(move || {
            let subject = (this.start)(&this.settings, its_pulse.clone())?;
            let menu = this.menu.get_or_init(|| subject.menu(&this.settings));
            if let Some(name) = &menu.unknown_name {
                return Err(Setup.because(format_args!(
                    "the fuzzer's settings name `{name}`, which the server lacks"
                )));
            }
            let mut player = Player::new(subject, menu, its_record, its_pulse);
            script(&mut player)?;
            player.finish()
        });
        let is_spinning = outcome.is_none();
        let never_returns = || {
            Unanswered.because(format_args!(
                "a handler has not returned after {:?}, the fuzzer's `patience`: it loops, or it is deadlocked",
                self.settings.patience,
            ))
        };
        let violation = outcome.unwrap_or_else(|| Err(never_returns())).err()?;
        let place = pulse
            .first_panic()
            .map(|it| it.place)
            .filter(|_| violation.kind() == ViolationKind::Panic);
        let conversation = std::mem::take(&mut *lock(&record));
        Some(Finding { violation, place, is_spinning, conversation })
    }

    fn shorten(&self, first: Finding) -> Violation {
        let (kind, place, is_spinning) =
            (first.violation.kind(), first.place.clone(), first.is_spinning);
        let play = |conversation, patience| {
            let finding = self.play_again(conversation, patience)?;
            (finding.violation.kind() == kind
                && finding.place == place
                && finding.is_spinning == is_spinning)
                .then_some(finding)
        };
        // Each such finding leaves a thread behind that never ends, so few shorter forms are tried.
        if is_spinning {
            let mut forms = first.conversation.shorter_forms().into_iter();
            return forms
                .find_map(|form| play(form, self.settings.patience))
                .unwrap_or(first)
                .into_violation();
        }
        let Some(again) = play(first.conversation.clone(), BRIEF_PATIENCE) else {
            let note = "a conversation that does not repeat it: state outlives the server, or it depends on chance";
            return Finding { violation: first.violation.about(note), ..first }.into_violation();
        };
        let mut shortest = shrink::shrink(again, |conversation| play(conversation, BRIEF_PATIENCE));
        if kind == Unanswered {
            shortest = play(shortest.conversation, self.settings.patience).unwrap_or(first);
        }
        shortest.into_violation()
    }
}

fn describe_unreached(unreached: &[String]) -> String {
    format!(
        "the fuzzer has not reached these; mend that, or name them in `Fuzzer::skip`:\n- {}",
        unreached.join("\n- ")
    )
}

impl Finding {
    fn into_violation(self) -> Violation {
        let Self { mut violation, place, mut conversation, .. } = self;
        if let Some(place) = place {
            violation = violation.about(place);
        }
        // A replay lets the calls end by itself.
        while conversation
            .0
            .pop_if(|step| matches!(step.action, Action::Wait(_)) && step.replies.is_empty())
            .is_some()
        {}
        if conversation.0.is_empty() {
            violation
        } else {
            violation.with_conversation(conversation.to_string())
        }
    }
}

impl fmt::Debug for Fuzzer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Fuzzer").field(&self.settings).finish()
    }
}
