//! How the rest of a server reaches its tasks.

use std::sync::Arc;

use super::calls;
use crate::{
    Context, Server,
    machine::{Change, ServerMachine},
    server::{handler::Started, inbox::Inbox},
    tasks::TaskMode,
};

/// All that a server calls of the task code. Only `TaskOptions` leads here, so the linker leaves that code
/// out of a program that has no tasks.
pub(crate) struct EntryPoints {
    intercept: fn(&Context, TaskMode) -> Option<Started>,
    serve_method: fn(&Context) -> Started,
    start_sweeping: fn(&Server),
    report_to: fn(&Server, &Arc<str>, Option<&Arc<Inbox>>),
    publish_state: fn(&Inbox, &Change, &mut ServerMachine),
}

pub(crate) static ENTRY_POINTS: EntryPoints = EntryPoints {
    intercept: calls::intercept,
    serve_method: |cx| Started::Running(Box::pin(calls::serve_method(cx.clone()))),
    start_sweeping: Server::start_sweeping,
    report_to: Server::report_task_to,
    publish_state: |inbox, change, machine| {
        if let Some(state) = inbox.take_state(change) {
            machine.publish_task_state(&state);
        }
    },
};

/// What takes the place of a task tool's handler, if anything does.
pub(in crate::server) fn intercept(cx: &Context, mode: TaskMode) -> Option<Started> {
    (cx.server().entry_points()?.intercept)(cx, mode)
}

pub(in crate::server) fn serve_method(cx: &Context) -> Started {
    match cx.server().entry_points() {
        Some(entry_points) => (entry_points.serve_method)(cx),
        None => Started::Done(Err("the server keeps no tasks".into())),
    }
}

/// Gives `machine` the state that came with `change`, if one did.
pub(in crate::server) fn publish_state(
    inbox: &Inbox,
    change: &Change,
    machine: &mut ServerMachine,
) {
    if let Some(entry_points) = inbox.server.entry_points() {
        (entry_points.publish_state)(inbox, change, machine);
    }
}

impl Server {
    fn entry_points(&self) -> Option<&'static EntryPoints> {
        Some(self.shared.tasks.as_ref()?.options.entry_points)
    }

    /// Starts what runs beside the transports, unless it runs already.
    pub(in crate::server) fn start_background(&self) {
        self.start_relay();
        if let Some(entry_points) = self.entry_points() {
            (entry_points.start_sweeping)(self);
        }
    }

    /// Tells a new listener how a task stands.
    pub(in crate::server) fn greet_task_listener(&self, id: &Arc<str>, listener: &Arc<Inbox>) {
        if let Some(entry_points) = self.entry_points() {
            (entry_points.report_to)(self, id, Some(listener));
        }
    }
}
