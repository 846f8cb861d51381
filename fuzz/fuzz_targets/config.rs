//! Any host configuration gives entries or faults, and neither shows a secret when it is printed.
//!
//! A NUL byte splits the configuration from the contents of any `envFile` that it names.

#![no_main]

use mcp_engine_config::{Config, Host, Transport};

const SECRET: &str = "s3cr3t-0f-th3-h0st";

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // The fuzzer may learn it from a comparison, and what the file itself spells out is no secret.
    if String::from_utf8_lossy(input).contains("s3cr3t") {
        return;
    }
    let mut parts = input.splitn(2, |&byte| byte == 0);
    let (contents, env_file) =
        (parts.next().unwrap_or_default(), parts.next().unwrap_or_default().to_vec());
    let host = Host::new()
        .variable("TOKEN", SECRET)
        .variable("EMPTY", "")
        .home("/home")
        .workspace_folder("/workspace")
        .on_input(|_| Some(SECRET.into()))
        .files(move |_| Ok(env_file.clone()));
    let config = match Config::parse("/project/.mcp.json", contents, &host) {
        Ok(config) => config,
        Err(fault) => return assert_keeps_secret(&fault.to_string()),
    };
    config.faults().for_each(|fault| assert_keeps_secret(&format!("{fault} {fault:?}")));
    for entry in config.entries() {
        assert_keeps_secret(&format!("{entry:?}"));
        assert!(config.get(&entry.name) == Some(entry), "one entry hides another");
        assert!(config.disabled().all(|name| name != entry.name), "a disabled server is started");
        match &entry.transport {
            Transport::Stdio(launch) => {
                assert!(!launch.command.as_os_str().is_empty(), "an entry has no command");
                assert_keeps_secret(&entry.redact(&launch.args.join(" ")));
            }
            Transport::Http(endpoint) => assert_keeps_secret(&entry.redact(&endpoint.url)),
            _ => {}
        }
    }
    assert!(config.clone().merge(config.clone()).entries().eq(config.entries()));
});

fn assert_keeps_secret(shown: &str) {
    assert!(!shown.contains(SECRET), "{shown}");
}
