//! A child and its descendants as a process group, which does not outlive this process.

use std::{
    io,
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
};

use rustix::process::{Pid, Signal, kill_process_group};

use super::{GRACE, LAST_CHANCE, spawn_piped};

/// Dropping it kills every member.
pub(super) struct Group {
    id: Pid,
    /// Leads the group, so its id cannot pass to another process until this one is reaped.
    watchdog: Option<Child>,
}

impl Group {
    /// On a system with no shell, the child leads the group itself.
    pub(super) fn spawn(command: &mut Command) -> io::Result<(Self, Child)> {
        let watched = match watchdog() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            watchdog => Some(watchdog?),
        };
        let watched = watched.map(|it| Self { id: Pid::from_child(&it), watchdog: Some(it) });
        command.process_group(Pid::as_raw(watched.as_ref().map(|group| group.id)));
        let child = spawn_piped(command)?;
        let group = watched.unwrap_or_else(|| Self { id: Pid::from_child(&child), watchdog: None });
        Ok((group, child))
    }

    /// Tells every member to leave.
    pub(super) fn terminate(&self) {
        _ = kill_process_group(self.id, Signal::TERM);
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        _ = kill_process_group(self.id, Signal::KILL);
        if let Some(watchdog) = &mut self.watchdog {
            _ = watchdog.wait();
        }
    }
}

/// A shell that ends its own group once its input ends, which it does however this process dies.
fn watchdog() -> io::Result<Child> {
    let (grace, last_chance) = (GRACE.as_secs(), LAST_CHANCE.as_secs());
    let script = format!(
        "trap '' HUP INT TERM TTIN TTOU; read -r line; \
         sleep {grace}; kill -s TERM 0; sleep {last_chance}; kill -s KILL 0"
    );
    Command::new("/bin/sh")
        .args(["-c", &script, "mcp-watchdog"])
        .env_clear()
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
        .current_dir("/")
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
}
