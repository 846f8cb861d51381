//! What the fixture programs, `bench-server` and the tests that drive them share. Like them, it
//! uses only the public API.

pub mod adapter;
pub mod connect;
pub mod process;
pub mod services;
pub mod tools;

use mcp_engine::BoxError;

/// Fails if the command line holds anything that has not been read.
///
/// # Errors
/// Names the first such argument.
pub fn finish_arguments(arguments: pico_args::Arguments) -> Result<(), BoxError> {
    match arguments.finish().first() {
        Some(unknown) => Err(format!("unknown argument {unknown:?}").into()),
        None => Ok(()),
    }
}

/// Compiles and runs the Rust blocks of the manual, and those that the release's manual had.
#[cfg(doctest)]
mod manual {
    macro_rules! pages {
        ($($name:ident: $path:literal,)*) => {$(
            #[doc = include_str!(concat!("../../", $path))]
            struct $name;
        )*};
    }

    pages! {
        Readme: "README.md",
        Apps: "docs/apps.md",
        Architecture: "docs/architecture.md",
        Client: "docs/client.md",
        Compatibility: "docs/compatibility.md",
        Deploying: "docs/deploying.md",
        Embedding: "docs/embedding.md",
        Errors: "docs/errors.md",
        Fuzzing: "docs/fuzzing.md",
        Gateway: "docs/gateway.md",
        Hosts: "docs/hosts.md",
        Http: "docs/http.md",
        Jwt: "docs/jwt.md",
        Limits: "docs/limits.md",
        OAuth: "docs/oauth.md",
        Performance: "docs/performance.md",
        Questions: "docs/questions.md",
        Resources: "docs/resources.md",
        Revisions: "docs/revisions.md",
        Rmcp: "docs/rmcp.md",
        Schemas: "docs/schemas.md",
        Server: "docs/server.md",
        Skills: "docs/skills.md",
        Tasks: "docs/tasks.md",
        Testing: "docs/testing.md",
    }

    pages! {
        ReleasedReadme: "tests/compat/programs/README.md",
        ReleasedClient: "tests/compat/programs/docs/client.md",
        ReleasedDeploying: "tests/compat/programs/docs/deploying.md",
        ReleasedEmbedding: "tests/compat/programs/docs/embedding.md",
        ReleasedHttp: "tests/compat/programs/docs/http.md",
        ReleasedOAuth: "tests/compat/programs/docs/oauth.md",
        ReleasedRmcp: "tests/compat/programs/docs/rmcp.md",
        ReleasedServer: "tests/compat/programs/docs/server.md",
        ReleasedTasks: "tests/compat/programs/docs/tasks.md",
        ReleasedTesting: "tests/compat/programs/docs/testing.md",
    }
}
