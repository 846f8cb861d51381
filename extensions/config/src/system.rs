//! This process as the host. Nothing else in the crate reads the environment or a file.

use std::{
    env,
    fs::File,
    io::{self, Read},
    path::{self, Path},
};

use crate::{Config, ConfigError, Host};

/// Claude Code keeps much else in its file.
const MAX_FILE_BYTES: u64 = 64 << 20;

impl Host {
    /// This process's environment as it is now, its user's home, and the file system.
    pub fn system() -> Self {
        let mut host = Self::new().files(read);
        host.home = env::home_dir();
        for (name, value) in env::vars_os() {
            if let (Some(name), Some(value)) = (name.to_str(), value.to_str()) {
                host = host.variable(name, value);
            }
        }
        host
    }
}

impl Config {
    /// Reads a file, with [`Host::system`]. A file can run any program, so load only one that the
    /// user trusts.
    ///
    /// # Errors
    /// If it cannot be read, or as [`parse`](Self::parse).
    pub fn load(file: impl AsRef<Path>) -> Result<Self, ConfigError> {
        Self::load_with(file, &Host::system())
    }

    /// Reads a file from `host`.
    ///
    /// # Errors
    /// If it cannot be read, or as [`parse`](Self::parse).
    pub fn load_with(file: impl AsRef<Path>, host: &Host) -> Result<Self, ConfigError> {
        let file = file.as_ref();
        let unreadable =
            |error: io::Error| ConfigError { file: file.into(), entry: None, fault: error.into() };
        // A child that is restarted must find its folder, wherever this process has moved.
        let file = path::absolute(file).map_err(unreadable)?;
        let bytes = host.read(&file).map_err(unreadable)?;
        Self::parse(file, bytes, host)
    }
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        let fault = format!("it is longer than {MAX_FILE_BYTES} bytes");
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, fault));
    }
    Ok(bytes)
}
