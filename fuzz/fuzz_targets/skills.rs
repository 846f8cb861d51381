//! Any files are refused with a cause, or are served so that our client verifies each and gets its bytes.
//!
//! NUL bytes split the input into files. The first line of each is its path. What follows the last is a
//! reference that the client tries to read.

#![no_main]

use std::time::Duration;

use mcp_engine::{
    Client, Server, runtime::Runtime, testing::Clock, transport::Streams, version::Revision,
};
use mcp_engine_fuzz::text;
use mcp_engine_skills::{Frontmatter, ServeSkills, Skills, UseSkills};
use serde_json::{Value, json};

const MAX_FILES: usize = 6;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut parts = Vec::from_iter(input.split(|&byte| byte == 0).take(MAX_FILES + 1));
    let reference = text(parts.pop().unwrap_or_default());
    let files = Vec::from_iter(parts.iter().map(|part| {
        let mut halves = part.splitn(2, |&byte| byte == b'\n');
        (text(halves.next().unwrap_or_default()), halves.next().unwrap_or_default())
    }));
    match Skills::from_files(files.clone()) {
        Ok(skills) => serve(skills, &files, &reference, input.len()),
        Err(fault) => assert!(!fault.to_string().is_empty()),
    }
});

fn serve(skills: Skills, files: &[(String, &[u8])], reference: &str, choice: usize) {
    let (clock, count) = (Clock::new(), skills.entries().len());
    let server = Server::builder("server", "1")
        .loaded_skills(skills)
        .build()
        .expect("loaded skills can be served");
    let (ours, theirs) = Streams::pair();
    let serving = server.with_runtime(clock.clone()).listen(theirs);
    clock.spawn(Box::pin(async { drop(serving.await) }));
    let revision = Revision::all().nth(choice % 2);
    let talk = async {
        let builder = Client::builder("client", "1").runtime(clock.clone()).revisions(revision);
        let client = builder.connect(ours).await.unwrap();
        let listed = client.list_skills().await.unwrap();
        assert_eq!(listed.skills.len(), count, "our client refuses {:?}", listed.refused);
        for skill in &listed.skills {
            let loaded = skill.load().await.unwrap();
            assert_eq!(
                Frontmatter::parse(loaded.text().as_bytes()).unwrap(),
                skill.entry().frontmatter
            );
            for uri in skill.files() {
                let bytes = loaded.read(uri).await.unwrap();
                assert!(files.iter().any(|(_, given)| *given == bytes), "{uri} has changed");
            }
            if let Ok(bytes) = loaded.read(reference).await {
                assert!(files.iter().any(|(_, given)| *given == bytes), "{reference} is no file");
            }
        }
        drop(client.get_skill(reference).await);
        drop(client.request::<Value>("resources/directory/read", json!({"uri": reference})).await);
        client.close().await;
    };
    clock.run(Duration::from_secs(3600), talk).expect("the client hangs");
    server.close();
    assert_eq!(clock.tasks(), 0, "a task outlives the server");
}
