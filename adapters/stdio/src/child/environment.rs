//! Which of this process's environment variables a child inherits.

use std::{env, ffi::OsStr, process::Command};

/// What programs need to start. The lists are those of the official SDKs.
const INHERITED: &[&str] = if cfg!(windows) {
    &[
        "APPDATA",
        "COMSPEC",
        "HOMEDRIVE",
        "HOMEPATH",
        "LOCALAPPDATA",
        "PATH",
        "PATHEXT",
        "PROCESSOR_ARCHITECTURE",
        "PROGRAMDATA",
        "PROGRAMFILES",
        "PROGRAMFILES(X86)",
        "PROGRAMW6432",
        "SYSTEMDRIVE",
        "SYSTEMROOT",
        "TEMP",
        "USERNAME",
        "USERPROFILE",
        "WINDIR",
    ]
} else {
    &["HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER"]
};

/// Keeps every variable from the child that is neither on the list nor set by `command`. Call it
/// before each start, since this process may have gained a variable since the last.
///
/// It only removes, so the command's own `env_clear` and `env_remove` still hold. Clearing and
/// setting `PATH` anew would also change where Windows looks for the program first.
pub(super) fn restrict(command: &mut Command) {
    let explicit: Vec<_> = command
        .get_envs()
        .filter_map(|(name, value)| Some((name.to_owned(), value?.to_owned())))
        .collect();
    for (name, value) in env::vars_os() {
        if !is_inherited(&name, &value) {
            command.env_remove(name);
        }
    }
    command.envs(explicit);
}

fn is_inherited(name: &OsStr, value: &OsStr) -> bool {
    let is_listed = INHERITED.iter().any(|listed| {
        if cfg!(windows) { name.eq_ignore_ascii_case(listed) } else { name == *listed }
    });
    // An old bash runs such a value as code.
    let is_shell_function = value.as_encoded_bytes().starts_with(b"()");
    is_listed && !is_shell_function
}
