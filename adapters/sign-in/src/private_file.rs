//! Files and folders that only their owner can open. Windows has no such mode, and there they
//! inherit the access list of their folder.

#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::{
    fs::{self, DirBuilder, File, OpenOptions},
    io::{self, Write},
    path::Path,
};

pub(crate) fn create_folder(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    builder.mode(0o700);
    builder.recursive(true).create(path)
}

/// Waits for the lock, which ends when the file is dropped or its process dies.
pub(crate) fn lock(path: &Path) -> io::Result<File> {
    let file = for_writing().create(true).truncate(false).open(path)?;
    loop {
        match file.lock() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            locked => return locked.map(|()| file),
        }
    }
}

/// Readers and crashes meet the old contents or the new, never a part. Only one writer may use
/// `draft` at a time.
pub(crate) fn replace(path: &Path, draft: &Path, contents: &[u8]) -> io::Result<()> {
    // A crash may have left one. If it stays, creating it anew fails.
    _ = fs::remove_file(draft);
    let mut file = for_writing().create_new(true).open(draft)?;
    let written = file.write_all(contents).and_then(|()| file.sync_all());
    drop(file);
    if let Err(error) = written.and_then(|()| fs::rename(draft, path)) {
        _ = fs::remove_file(draft);
        return Err(error);
    }
    // Not every file system can sync a folder, and the new contents are in place either way.
    if let Some(folder) = path.parent() {
        _ = File::open(folder).and_then(|folder| folder.sync_all());
    }
    Ok(())
}

/// Takes away the access that others have to the file, if it exists.
#[cfg(unix)]
pub(crate) fn restrict(path: &Path) -> io::Result<()> {
    match fs::metadata(path).map(|metadata| metadata.permissions().mode()) {
        Ok(mode) if mode & 0o077 != 0 => {
            fs::set_permissions(path, fs::Permissions::from_mode(mode & 0o700))
        }
        _ => Ok(()),
    }
}

#[cfg(not(unix))]
pub(crate) fn restrict(_: &Path) -> io::Result<()> {
    Ok(())
}

fn for_writing() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true);
    #[cfg(unix)]
    options.mode(0o600);
    options
}
