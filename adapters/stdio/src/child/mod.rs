//! A server as a child process: how it is started, and how it and its process group are ended.

mod environment;
#[cfg_attr(unix, path = "group_unix.rs")]
#[cfg_attr(windows, path = "group_windows.rs")]
mod group;
#[cfg(unix)]
mod output;
#[cfg(any(windows, test))]
mod script;
mod stderr;
mod supervisor;

use std::{
    fmt,
    io::{self, PipeReader, Write},
    process::{ChildStdin, ChildStdout, Command, Stdio},
    sync::{Arc, Mutex},
    time::Duration,
};
#[cfg(unix)]
use std::{fs::File, os::fd::OwnedFd};

use mcp_engine::{
    runtime::{BoxFuture, Cancellation},
    transport::{Launcher, Streams},
};

use self::{group::Group, stderr::Forward, supervisor::Supervisor};

/// How long a child gets to leave once its input is closed.
const GRACE: Duration = Duration::from_secs(2);
/// How long it gets after being told to.
const LAST_CHANCE: Duration = Duration::from_secs(1);

/// A server to run as a child process. A plain [`Command`] converts into one.
///
/// The command's three standard streams are replaced by pipes. Standard error is always read, and
/// its end appears in the error if the child dies.
///
/// When the client is closed or dropped, the child's input is closed. Two seconds later, the child
/// and its descendants are ended. They are ended too if this process dies first. On Unix they form
/// a process group for this, so they cannot prompt on the terminal. One that leaves the group, as a
/// daemon does, is not ended; the connection still ends when the child exits.
///
/// The child gets the environment variables that the command sets, and inherits only those that
/// programs need to start. [`Command::env_remove`] and [`Command::env_clear`] withhold these too.
///
/// | System | Inherited |
/// |---|---|
/// | Unix | `HOME`, `LOGNAME`, `PATH`, `SHELL`, `TERM`, `USER` |
/// | Windows | `APPDATA`, `COMSPEC`, `HOMEDRIVE`, `HOMEPATH`, `LOCALAPPDATA`, `PATH`, `PATHEXT`, `PROCESSOR_ARCHITECTURE`, `PROGRAMDATA`, `PROGRAMFILES`, `PROGRAMFILES(X86)`, `PROGRAMW6432`, `SYSTEMDRIVE`, `SYSTEMROOT`, `TEMP`, `USERNAME`, `USERPROFILE`, `WINDIR` |
///
/// ```
/// use std::{env, io, process::Command};
///
/// let mut command = Command::new("npx");
/// command.args(["-y", "@modelcontextprotocol/server-everything"]);
/// if let Some(proxy) = env::var_os("HTTPS_PROXY") {
///     command.env("HTTPS_PROXY", proxy);
/// }
/// let program = mcp_engine_stdio::Program::new(command).forward_stderr(io::stderr());
/// ```
pub struct Program {
    command: Command,
    forward: Option<Forward>,
    inherits_env: bool,
}

impl Program {
    /// Runs `command`. On Windows, a name such as `npx` also finds `npx.cmd`.
    pub fn new(command: Command) -> Self {
        Self { command, forward: None, inherits_env: false }
    }

    /// Lets the child inherit all of this process's environment, secrets included, except what the
    /// command removes or clears.
    #[must_use]
    pub fn inherit_env(mut self) -> Self {
        self.inherits_env = true;
        self
    }

    /// Copies the child's standard error to `writer` as it arrives. While `writer` blocks, the
    /// child may too.
    #[must_use]
    pub fn forward_stderr(mut self, writer: impl Write + Send + 'static) -> Self {
        self.forward = Some(Arc::new(Mutex::new(writer)));
        self
    }
}

impl From<Command> for Program {
    fn from(command: Command) -> Self {
        Self::new(command)
    }
}

/// Leaves out the arguments and the environment, which may hold secrets.
impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Program").field(&self.command.get_program()).finish_non_exhaustive()
    }
}

/// Launches a [`Program`] for a client. Dropping it ends the child, without waiting.
pub struct Child {
    program: Program,
    streams: Box<dyn Fn(ChildStdout, ChildStdin, Exit) -> io::Result<Streams> + Send>,
    running: Option<Supervisor>,
}

/// The child's exit, as a signal for a task and as the end of a pipe for a thread. On Windows no
/// descendant outlives the job, so the output ends by itself.
type Exit = (Cancellation, PipeReader);

impl Child {
    /// Each of the child's pipes gets a thread.
    pub fn new(program: Program) -> Self {
        let streams = |pipe, input, _exit: Exit| {
            #[cfg(unix)]
            let pipe = output::Blocking { pipe, exit: _exit.1 };
            Ok(Streams::new(crate::source(pipe)?, crate::sink(input)?))
        };
        Self { program, streams: Box::new(streams), running: None }
    }

    /// Hands the pipes to the adapter instead, in non-blocking mode.
    #[cfg(unix)]
    #[must_use]
    pub fn polled(
        mut self,
        source: fn(File) -> io::Result<Box<dyn mcp_engine::transport::ByteSource>>,
        sink: fn(File) -> io::Result<Box<dyn mcp_engine::transport::ByteSink>>,
    ) -> Self {
        fn unblock(pipe: impl Into<OwnedFd>) -> io::Result<File> {
            let pipe = File::from(pipe.into());
            rustix::io::ioctl_fionbio(&pipe, true)?;
            Ok(pipe)
        }
        self.streams = Box::new(move |pipe, input, (exit, _)| {
            let pipe = unblock(pipe)?;
            let output = output::Polled::new(source(pipe.try_clone()?)?, pipe, exit);
            Ok(Streams::new(Box::new(output), sink(unblock(input)?)?))
        });
        self
    }
}

impl Launcher for Child {
    fn launch(&mut self) -> io::Result<Streams> {
        let Program { command, forward, inherits_env } = &mut self.program;
        if !*inherits_env {
            environment::restrict(command);
        }
        let (signal, (reader, writer)) = (Cancellation::new(), io::pipe()?);
        let exit = (signal.clone(), reader);
        let on_exit = move || {
            signal.cancel();
            drop(writer);
        };
        let (group, mut child) = Group::spawn(command).map_err(|error| {
            let name = command.get_program().display();
            // The system gives the same error for a missing folder as for a missing program.
            let cause = match command.get_current_dir().filter(|folder| !folder.is_dir()) {
                Some(folder) => {
                    format!("its working folder `{}` is missing or no folder", folder.display())
                }
                None => error.to_string(),
            };
            io::Error::new(error.kind(), format!("cannot start `{name}`: {cause}"))
        })?;
        let pipes = child.stdout.take().zip(child.stdin.take());
        self.running = Some(Supervisor::start(group, child, forward.clone(), on_exit)?);
        let (output, input) = pipes.expect("they are piped");
        (self.streams)(output, input, exit)
    }

    fn process_id(&self) -> Option<u32> {
        self.running.as_ref().map(|running| running.process_id)
    }

    fn stop(&mut self) -> BoxFuture<'static, String> {
        match self.running.take() {
            Some(running) => Box::pin(running.stop()),
            None => Box::pin(async { "the process was not running".into() }),
        }
    }
}

impl fmt::Debug for Child {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Child").field("program", &self.program).finish_non_exhaustive()
    }
}

fn spawn_piped(command: &mut Command) -> io::Result<std::process::Child> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()
}
