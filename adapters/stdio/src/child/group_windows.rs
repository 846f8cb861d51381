//! A child and its descendants as a job, which does not outlive this process.

use std::{
    io,
    os::windows::io::AsRawHandle,
    process::{Child, Command},
};

use win32job::{ExtendedLimitInfo, Job};

use super::{script, spawn_piped};

/// Dropping it kills every member.
pub(super) struct Group(Job);

impl Group {
    pub(super) fn spawn(command: &mut Command) -> io::Result<(Self, Child)> {
        let job = Job::create_with_limit_info(ExtendedLimitInfo::new().limit_kill_on_job_close());
        let group = Self(job.map_err(io::Error::other)?);
        let mut child = match spawn_piped(command) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                spawn_piped(&mut script::instead_of(command).ok_or(error)?)?
            }
            child => child?,
        };
        if let Err(error) = group.0.assign_process(child.as_raw_handle() as isize) {
            _ = child.kill();
            return Err(io::Error::other(error));
        }
        Ok((group, child))
    }

    /// Windows has no signal that asks a process to leave.
    pub(super) fn terminate(&self) {}
}
