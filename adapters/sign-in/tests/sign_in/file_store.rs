//! `FileCredentialStore`. The interop tests have real processes share one.

use std::{
    fs::{self, File},
    path::PathBuf,
    thread,
};

use mcp_engine::oauth::{CredentialStore, OAuthConfig, Secret, StoreKey};
use mcp_engine_sign_in::FileCredentialStore;
use tempfile::TempDir;

fn key(name: &str) -> StoreKey {
    let config = OAuthConfig::authorization_code("Test", "http://127.0.0.1:8123/callback");
    crate::begin_sign_in(config, &format!("https://mcp.example/{name}")).0
}

fn place() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("crédentials.json");
    (folder, path)
}

#[test]
fn the_sample_is_what_is_written_and_opens() {
    let (_folder, path) = place();
    let record = Secret::new(r#"{"format":1}"#);
    FileCredentialStore::open(&path).unwrap().save(&key("sample"), record.clone()).unwrap();
    let sample = include_str!("format-1.json");
    assert!(fs::read_to_string(&path).unwrap().lines().eq(sample.lines()));

    fs::write(&path, sample).unwrap();
    let store = FileCredentialStore::open(&path).unwrap();
    assert_eq!(store.load(&key("sample")).unwrap(), Some(record));
    store.remove_record(&key("sample")).unwrap();
    assert_eq!(store.load(&key("sample")).unwrap(), None);
}

#[test]
fn a_newer_or_foreign_file_is_an_error_and_is_left_alone() {
    for (contents, words) in [
        (r#"{"format": 2, "sealed": "hunter2"}"#, "has format 2"),
        (r#"{"format": 1, "records": "hunter2"}"#, "is damaged"),
        ("hunter2", "is damaged"),
    ] {
        let (_folder, path) = place();
        let store = FileCredentialStore::open(&path).unwrap();
        fs::write(&path, contents).unwrap();
        let opening = FileCredentialStore::open(&path).unwrap_err().to_string();
        let saving = store.save(&key("a"), Secret::new("new")).unwrap_err().to_string();
        for error in [opening, saving] {
            assert!(error.contains(words) && error.contains("crédentials.json"), "{error}");
            assert!(!error.contains("hunter2"));
        }
        assert_eq!(fs::read_to_string(&path).unwrap(), contents);
    }
}

#[test]
fn writers_lose_none_of_each_others_records_and_readers_see_no_half() {
    let (_folder, path) = place();
    thread::scope(|scope| {
        for writer in 0..4 {
            let store = FileCredentialStore::open(&path).unwrap();
            scope.spawn(move || {
                let key = key(&writer.to_string());
                for round in 0..10 {
                    let record = Secret::new(round.to_string().repeat(10_000));
                    store.save(&key, record.clone()).unwrap();
                    assert_eq!(store.load(&key).unwrap(), Some(record));
                }
            });
        }
    });
}

#[test]
fn a_records_lock_is_the_systems_and_leaves_other_records_free() {
    let (folder, path) = place();
    let store = FileCredentialStore::open(&path).unwrap();
    let held = || {
        let files = fs::read_dir(folder.path().join("crédentials.json.locks")).unwrap();
        files
            .filter(|file| File::open(file.as_ref().unwrap().path()).unwrap().try_lock().is_err())
            .count()
    };
    let locks = [store.lock_record(&key("a")).unwrap(), store.lock_record(&key("b")).unwrap()];
    store.save(&key("a"), Secret::new("record")).unwrap();
    assert_eq!(held(), 2);
    drop(locks);
    assert_eq!(held(), 0);
}

#[cfg(unix)]
#[test]
fn only_the_owner_can_read_it() {
    use std::os::unix::fs::PermissionsExt;

    let (folder, _) = place();
    let path = folder.path().join("new/credentials.json");
    let mode = |path: &std::path::Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    FileCredentialStore::open(&path).unwrap().save(&key("a"), Secret::new("record")).unwrap();
    assert_eq!((mode(&path), mode(path.parent().unwrap())), (0o600, 0o700));

    fs::set_permissions(&path, fs::Permissions::from_mode(0o644)).unwrap();
    FileCredentialStore::open(&path).unwrap();
    assert_eq!(mode(&path), 0o600);
}

#[cfg(unix)]
#[test]
fn a_link_to_the_file_stays_a_link() {
    let (folder, path) = place();
    let link = folder.path().join("link");
    fs::write(&path, "").unwrap();
    std::os::unix::fs::symlink(&path, &link).unwrap();
    FileCredentialStore::open(&link).unwrap().save(&key("a"), Secret::new("record")).unwrap();
    assert!(link.is_symlink() && fs::read_to_string(&path).unwrap().contains("record"));
}
