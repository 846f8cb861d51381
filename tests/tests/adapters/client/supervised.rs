//! A real child that is killed, and one that cannot start.

use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};

use super::*;

fn server(adapter: Adapter) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_fixture-server"));
    command.args(["--runtime", &adapter.to_string()]);
    command
}

on_every_adapter! {
    fn a_killed_child_is_started_again(adapter) {
        let client = connect_with(adapter, builder().supervised(), server(adapter)).unwrap();
        let (first, lost) = (client.process_id().unwrap(), client.state_changed());
        kill_process(Pid::from_raw(first as i32).unwrap(), Signal::KILL).unwrap();
        lost.wait();
        assert_echoes(&client);
        assert!(client.process_id().is_some_and(|second| second != first));
    }

    fn a_missing_folder_is_not_blamed_on_the_program(adapter) {
        let mut command = server(adapter);
        command.current_dir("/no/such/folder");
        let error = connect(adapter, command).unwrap_err().to_string();
        assert!(error.contains("working folder `/no/such/folder`"), "{error}");
    }
}
