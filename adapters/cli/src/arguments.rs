//! The command line.

use std::{ffi::OsString, path::PathBuf, time::Duration};

use clap::{Args, Parser, Subcommand};
use mcp_engine::Limits;

const STATUSES: &str = "\
Exit status:
  0  success
  1  the tool reported a failure
  2  the command line or a file is at fault
  3  the server refused the request, or gave an answer that cannot be used
  4  the server could not be reached, did not let us in, or was lost";

/// Lists, calls and reads any MCP server, and serves it to hosts of either era.
///
/// A server is named by its URL, or by `--` and the command that starts it.
#[derive(Parser)]
#[command(name = "mcp-engine", version, after_help = STATUSES)]
pub struct Arguments {
    #[command(subcommand)]
    pub task: Task,
}

#[derive(Subcommand)]
pub enum Task {
    /// Show who a server is, its revision, and what it offers
    List(List),
    /// Call a tool, show its progress, and ask its questions on the terminal
    Call(Call),
    /// Read a resource
    Read(Read),
    /// Serve one server, or all of a host's configuration, in both eras
    Gateway(Gateway),
}

#[derive(Args)]
pub struct List {
    #[command(flatten)]
    pub target: Target,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Args)]
pub struct Call {
    /// The tool's name
    pub tool: String,
    /// Its arguments as a JSON object, or `-` to read that from standard input
    #[arg(value_name = "JSON")]
    pub arguments: Option<String>,
    #[command(flatten)]
    pub target: Target,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Args)]
pub struct Read {
    /// The resource's URI
    pub uri: String,
    /// Write its exact bytes to this file
    #[arg(short, long, value_name = "FILE", conflicts_with = "json")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub target: Target,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Args)]
pub struct Format {
    /// Print one line of JSON, for scripts
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Target {
    /// The server's URL
    pub url: Option<String>,
    /// The command that starts the server
    #[arg(last = true)]
    pub command: Vec<OsString>,
    /// Give the child this variable. With no value, it gets the one that is set here
    #[arg(short = 'e', long = "env", value_name = "NAME[=VALUE]")]
    pub variables: Vec<String>,
    /// Send this header with every request
    #[arg(short = 'H', long = "header", value_name = "NAME: VALUE")]
    pub headers: Vec<String>,
    /// Send a header whose value is in a variable, where other users cannot see it
    #[arg(long = "header-env", value_name = "NAME=VARIABLE")]
    pub secret_headers: Vec<String>,
    /// Keep sign-ins in this file [default: mcp-engine/credentials.json in your data folder]
    #[arg(long, value_name = "FILE")]
    pub credentials: Option<PathBuf>,
    /// Use a sign-in that is remembered, but never open a browser
    #[arg(long)]
    pub no_browser: bool,
    /// Give up after this long, such as `30s` [default: 10m for each request, 1m to connect]
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    pub timeout: Option<Duration>,
    /// Take messages of up to this many MiB
    #[arg(long, value_name = "MIB", default_value_t = 16, value_parser = clap::value_parser!(u16).range(1..2048))]
    pub message_size: u16,
}

impl Target {
    pub fn limits(&self) -> Limits {
        let limits = Limits::default().message_bytes(usize::from(self.message_size) << 20);
        match self.timeout {
            Some(timeout) => limits.connect_timeout(timeout).call_timeout(timeout),
            None => limits,
        }
    }
}

#[derive(Args)]
pub struct Gateway {
    #[command(flatten)]
    pub target: Target,
    /// Serve all the servers in this file. Tools and prompts are named ENTRY__NAME
    #[arg(long, value_name = "FILE", conflicts_with_all = ["url", "command", "variables", "headers", "secret_headers"])]
    pub config: Option<PathBuf>,
    /// Give each user or session its own connection to a legacy server, and so its own child
    #[arg(long, requires = "address")]
    pub separate_callers: bool,
    #[command(flatten)]
    pub http: Http,
}

#[derive(Args)]
#[command(next_help_heading = "Serving over HTTP")]
pub struct Http {
    /// Serve at /mcp on this address, such as 127.0.0.1:8000, in place of standard input and output
    #[arg(long = "http")]
    pub address: Option<String>,
    /// The URL that clients use, if it is not that of the address
    #[arg(long, value_name = "URL", requires = "address")]
    pub public_url: Option<String>,
    /// Let in whoever sends the key in this variable as a bearer token. Each is a user of its own
    #[arg(long = "api-key-env", value_name = "VARIABLE", requires = "address")]
    pub api_keys: Vec<String>,
    /// Let in whoever has a JWT of this issuer for the public URL
    #[arg(long, value_name = "ISSUER", requires = "address", conflicts_with = "api_keys")]
    pub jwt: Option<String>,
    /// Listen beyond loopback with no authorization, so that anyone who can connect may call every tool
    #[arg(long, requires = "address", conflicts_with_all = ["api_keys", "jwt"])]
    pub allow_unauthenticated: bool,
    /// Let web pages from this origin call the gateway
    #[arg(long = "allow-origin", value_name = "ORIGIN", requires = "address")]
    pub origins: Vec<String>,
}

/// A bare number is of seconds.
fn parse_time(text: &str) -> Result<Duration, humantime::DurationError> {
    let unit = if text.ends_with(|it: char| it.is_ascii_digit()) { "s" } else { "" };
    humantime::parse_duration(&format!("{text}{unit}"))
}
