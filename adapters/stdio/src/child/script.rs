//! Finds `npx.cmd` for `npx`. On Windows the standard library looks only for `.exe`.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
};

/// The same command, with the batch file that its program's name stands for.
pub(super) fn instead_of(command: &mut Command) -> Option<Command> {
    let mut script = Command::new(find(command)?);
    if clears_environment(command) {
        script.env_clear();
    }
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => script.env(name, value),
            None => script.env_remove(name),
        };
    }
    if let Some(folder) = command.get_current_dir() {
        script.current_dir(folder);
    }
    script.args(command.get_args());
    Some(script)
}

/// A bare name is never looked for in the current folder, which may be a stranger's.
fn find(command: &Command) -> Option<PathBuf> {
    let program = Path::new(command.get_program());
    let places = if program.components().count() > 1 {
        vec![std::path::absolute(program).ok()?]
    } else {
        let own = command.get_envs().find(|(name, _)| name.eq_ignore_ascii_case("PATH"));
        let path = own.and_then(|(_, path)| path.map(Into::into)).or(env::var_os("PATH"))?;
        env::split_paths(&path).filter(|it| it.is_absolute()).map(|it| it.join(program)).collect()
    };
    let scripts =
        places.iter().flat_map(|it| ["cmd", "bat"].map(|end| it.with_added_extension(end)));
    scripts.into_iter().find(|script| script.is_file())
}

/// `Command` does not say, but it records a removal only from an environment that is inherited.
fn clears_environment(command: &mut Command) -> bool {
    const UNUSED: &str = "MCP_ENGINE_UNUSED";
    command.env_remove(UNUSED).get_envs().all(|(name, _)| name != UNUSED)
}

#[test]
fn a_script_on_the_path_takes_over_the_command_and_inherits_no_more_than_it() {
    let folder = env::temp_dir().join(format!("mcp-script-{}", std::process::id()));
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join("launch.v2.cmd"), "").unwrap();
    let mut command = Command::new("launch.v2");
    let inheriting = instead_of(command.arg("-y").env("PATH", &folder));
    let cleared = instead_of(command.env_clear().env("PATH", &folder));
    let missing = instead_of(Command::new("other").env("PATH", &folder));
    std::fs::remove_dir_all(&folder).unwrap();

    let (mut inheriting, mut cleared) = (inheriting.unwrap(), cleared.unwrap());
    assert_eq!(cleared.get_program(), folder.join("launch.v2.cmd"));
    assert!(cleared.get_args().eq(["-y"]));
    assert!(clears_environment(&mut cleared) && !clears_environment(&mut inheriting));
    assert!(missing.is_none());
}
