//! How to reach a server, from the command line or from a configuration's entry.

use std::{env, ffi::OsString, io, process::Command, sync::Arc};

use etcetera::BaseStrategy;
use mcp_engine::client::HttpTarget;
use mcp_engine_config::{Entry, Transport};
use mcp_engine_sign_in::{FileCredentialStore, Loopback};
use mcp_engine_tokio::Program;

use crate::{Failure, arguments::Target, output};

/// It can make any number of connections.
#[derive(Clone)]
pub enum Way {
    Child(Arc<dyn Fn() -> Program + Send + Sync>),
    Http(HttpTarget),
}

impl Way {
    pub fn to_target(target: &Target) -> Result<Self, Failure> {
        let has_headers = !target.headers.is_empty() || !target.secret_headers.is_empty();
        match (&target.url, &target.command[..]) {
            (None, []) => Err(Failure::usage("name a server: its URL, or `--` and its command")),
            (Some(url), [_, ..]) => {
                Err(Failure::usage(format!("give either `{url}` or a command, not both")))
            }
            (Some(url), []) if !url.contains("://") => Err(Failure::usage(format!(
                "`{url}` is no URL: start one with http:// or https://, or put `--` before a command"
            ))),
            (Some(_), []) if !target.variables.is_empty() => {
                Err(Failure::usage("--env is for a command; a URL takes --header"))
            }
            (None, _) if has_headers => {
                Err(Failure::usage("--header is for a URL; a command takes --env"))
            }
            (Some(url), []) => over_http(url, headers(target)?, target),
            (None, [program, arguments @ ..]) => {
                let (program, arguments) = (program.clone(), arguments.to_vec());
                let variables = variables(target)?;
                Ok(Self::Child(Arc::new(move || {
                    let mut command = Command::new(&program);
                    command.args(&arguments).envs(variables.clone());
                    command.into()
                })))
            }
        }
    }

    /// A child also gets `variable`.
    pub fn to_entry(
        entry: &Entry,
        variable: (&'static str, OsString),
        target: &Target,
    ) -> Result<Self, Failure> {
        match entry.transport.clone() {
            Transport::Stdio(launch) => Ok(Self::Child(Arc::new(move || {
                let mut command = launch.to_command();
                command.env(variable.0, &variable.1);
                command.into()
            }))),
            Transport::Http(endpoint) => {
                over_http(&endpoint.url, endpoint.headers.into_iter().collect(), target)
            }
            _ => Err(Failure::usage(format!(
                "`{}` has a transport that this command lacks",
                entry.name
            ))),
        }
    }

    /// Passes a child's log on, with `label` before each line.
    pub fn logging(self, label: String) -> Self {
        let Self::Child(program) = self else { return self };
        Self::Child(Arc::new(move || {
            program().forward_stderr(output::ChildLog::new(label.clone()))
        }))
    }
}

fn variables(target: &Target) -> Result<Vec<(String, OsString)>, Failure> {
    let read = |flag: &String| match flag.split_once('=') {
        Some((name, value)) => Ok((name.into(), value.into())),
        None => match env::var_os(flag) {
            Some(value) => Ok((flag.clone(), value)),
            None => Err(Failure::usage(format!("--env names `{flag}`, which is not set"))),
        },
    };
    target.variables.iter().map(read).collect()
}

fn headers(target: &Target) -> Result<Vec<(String, String)>, Failure> {
    let mut headers = Vec::new();
    for flag in &target.headers {
        // The message leaves it out, since it may be a token.
        let (name, value) = flag
            .split_once(':')
            .ok_or_else(|| Failure::usage("write --header as 'NAME: VALUE'"))?;
        headers.push((name.trim().into(), value.trim().into()));
    }
    for flag in &target.secret_headers {
        let (name, variable) = flag
            .split_once('=')
            .ok_or_else(|| Failure::usage("write --header-env as NAME=VARIABLE"))?;
        headers.push((name.trim().into(), secret(variable)?));
    }
    Ok(headers)
}

/// The text of a variable that must be set.
pub fn secret(variable: &str) -> Result<String, Failure> {
    let value = env::var(variable).unwrap_or_default().trim().to_owned();
    if value.is_empty() {
        return Err(Failure::usage(format!("the variable `{variable}` is not set, or is empty")));
    }
    Ok(value)
}

fn over_http(url: &str, headers: Vec<(String, String)>, target: &Target) -> Result<Way, Failure> {
    let has_token = headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("authorization"));
    let http = headers
        .into_iter()
        .fold(HttpTarget::new(url), |http, (name, value)| http.header(name, value));
    if has_token {
        return Ok(Way::Http(http));
    }
    let mut loopback = Loopback::new().map_err(io::Error::other)?;
    if target.no_browser {
        loopback = loopback.opener(|_: &str| {
            Err("the server asks for a sign-in: run this once without --no-browser".into())
        });
    }
    let config = loopback.config("mcp-engine");
    let mut oauth = loopback.oauth(config);
    match open_store(target) {
        Ok(store) => oauth = oauth.store(store),
        Err(failure) if target.credentials.is_some() => return Err(failure),
        // Most servers ask for none, and work from a home that cannot be written.
        Err(failure) => {
            output::note(format_args!("mcp-engine: a sign-in would not be remembered: {failure}"))
        }
    }
    Ok(Way::Http(http.authorizer(oauth)))
}

fn open_store(target: &Target) -> Result<FileCredentialStore, Failure> {
    let path = match &target.credentials {
        Some(path) => path.clone(),
        None => etcetera::choose_base_strategy()
            .map_err(Failure::usage)?
            .data_dir()
            .join("mcp-engine/credentials.json"),
    };
    FileCredentialStore::open(path).map_err(Failure::usage)
}
