//! Moves the standard streams to descriptors of their own, and lets an adapter poll them.

use std::{
    fs::File,
    io::{self, IsTerminal, Read, Write},
    os::{
        fd::{AsFd, BorrowedFd},
        unix::fs::FileTypeExt,
    },
};

use mcp_engine::transport::{ByteSink, ByteSource};
use rustix::{
    event::{PollFd, PollFlags, poll},
    fs::{OFlags, fcntl_getfl, fcntl_setfl, fstat},
};

use crate::{End, Stdio};

impl Stdio {
    pub(crate) fn take() -> io::Result<Self> {
        let input = io::stdin().as_fd().try_clone_to_owned()?;
        let output = io::stdout().as_fd().try_clone_to_owned()?;
        let nowhere = File::options().read(true).write(true).open("/dev/null")?;
        rustix::stdio::dup2_stdin(&nowhere)?;
        let identity = |file: BorrowedFd<'_>| fstat(file).map(|it| (it.st_dev, it.st_ino));
        if !output.is_terminal() && identity(output.as_fd())? == identity(io::stderr().as_fd())? {
            rustix::stdio::dup2_stderr(&nowhere)?;
        }
        rustix::stdio::dup2_stdout(io::stderr())?;
        let (input, output) = (End::Blocking(input.into()), End::Blocking(output.into()));
        Ok(Self { input, output, restore: Vec::new() })
    }

    /// Hands each stream that is a pipe or a socket to the adapter, in non-blocking mode. A file
    /// cannot be polled, and a terminal shares its mode with the shell, so those are left alone.
    ///
    /// # Errors
    /// Those of the system, and of `source` and `sink`.
    pub fn polled(
        mut self,
        source: impl FnOnce(File) -> io::Result<Box<dyn ByteSource>>,
        sink: impl FnOnce(File) -> io::Result<Box<dyn ByteSink>>,
    ) -> io::Result<Self> {
        self.input = self.input.polled(source, &mut self.restore)?;
        self.output = self.output.polled(sink, &mut self.restore)?;
        Ok(self)
    }
}

impl<T: ?Sized> End<T> {
    fn polled(
        self,
        wrap: impl FnOnce(File) -> io::Result<Box<T>>,
        restore: &mut Vec<RestoreFlags>,
    ) -> io::Result<Self> {
        let Self::Blocking(file) = self else { return Ok(self) };
        let kind = file.metadata()?.file_type();
        if !kind.is_fifo() && !kind.is_socket() {
            return Ok(Self::Blocking(file));
        }
        let flags = fcntl_getfl(&file)?;
        if !flags.contains(OFlags::NONBLOCK) {
            restore.push(RestoreFlags { file: file.try_clone()?, flags });
            fcntl_setfl(&file, flags | OFlags::NONBLOCK)?;
        }
        wrap(file).map(Self::Ready)
    }
}

/// The next program in a shell's pipeline inherits the mode.
pub(crate) struct RestoreFlags {
    file: File,
    flags: OFlags,
}

impl Drop for RestoreFlags {
    fn drop(&mut self) {
        _ = fcntl_setfl(&self.file, self.flags);
    }
}

/// Blocks even if another program has left the file, such as a shared terminal, non-blocking.
pub(crate) struct Blocking(pub(crate) File);

impl Blocking {
    fn retry(
        &self,
        ready: PollFlags,
        mut attempt: impl FnMut(&File) -> io::Result<usize>,
    ) -> io::Result<usize> {
        loop {
            match attempt(&self.0) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    poll(&mut [PollFd::new(&self.0, ready)], None)?;
                }
                outcome => return outcome,
            }
        }
    }
}

impl Read for Blocking {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.retry(PollFlags::IN, |mut file| file.read(buffer))
    }
}

impl Write for Blocking {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.retry(PollFlags::OUT, |mut file| file.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
