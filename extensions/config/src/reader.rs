//! Reads one server's entry, in any host's spelling.

use std::{
    collections::BTreeMap,
    path::{self, Path, PathBuf},
};

use jsonc_parser::ast::{Object, Value};

use crate::{
    Endpoint, Entry, Fault, Launch, Transport, env_file,
    fields::{flag, get, list, others, pairs, text},
    secrets::Secrets,
    variables::Variables,
};

const TYPE: &[&str] = &["type", "transportType", "transport"];
const URL: &[&str] = &["url", "serverUrl", "httpUrl"];
const OTHER_FIELDS: &[&str] =
    &["args", "command", "cwd", "disabled", "enabled", "env", "envFile", "headers"];

pub(crate) struct Reader<'a, 'h> {
    pub(crate) file: &'a Path,
    pub(crate) variables: &'a mut Variables<'h>,
}

impl Reader<'_, '_> {
    /// Gives nothing for a disabled entry, whose other fields are not read.
    pub(crate) fn entry(self, name: &str, value: &Value<'_>) -> Result<Option<Entry>, Fault> {
        let object = value.as_object().ok_or(Fault::NotObject)?;
        if flag(object, "disabled")? == Some(true) || flag(object, "enabled")? == Some(false) {
            return Ok(None);
        }
        // Without its sandbox the server could do more than the user has allowed.
        if flag(object, "sandboxEnabled")? == Some(true) {
            return Err(Fault::Unsupported("sandboxEnabled".into()));
        }
        if get(object, "headersHelper").is_some() {
            return Err(Fault::Unsupported("headersHelper".into()));
        }
        self.enabled_entry(name, object).map(Some)
    }

    fn enabled_entry(mut self, name: &str, object: &Object<'_>) -> Result<Entry, Fault> {
        self.variables.used = Secrets::default();
        let transport = if is_stdio(object)? {
            Transport::Stdio(self.launch(object)?)
        } else {
            Transport::Http(self.endpoint(object)?)
        };
        let mut secrets = std::mem::take(&mut self.variables.used);
        secrets.add_all_of(&transport);
        let extra = others(object, &[TYPE, URL, OTHER_FIELDS].concat());
        Ok(Entry { name: name.into(), file: self.file.into(), transport, extra, secrets })
    }

    fn launch(&mut self, object: &Object<'_>) -> Result<Launch, Fault> {
        let missing = || Fault::field("command", "the name or path of a program");
        let mut command = self.path(object, "command")?.ok_or_else(missing)?;
        let cwd = self.path(object, "cwd")?.map(|it| self.base().join(it));
        let cwd = cwd.or_else(|| self.variables.workspace.map(PathBuf::from));
        // Systems disagree on whether a relative program is looked for before or after the move.
        let program = command.to_string_lossy();
        if program.split(' ').next().is_some_and(|it| it.contains(path::is_separator)) {
            command = cwd.as_deref().unwrap_or(self.base()).join(&command);
        }
        let args = list(object, "args")?.into_iter().map(|it| self.variables.expand(it));
        let args = args.collect::<Result<_, _>>()?;
        Ok(Launch { command, args, env: self.env(object)?, cwd })
    }

    fn env(&mut self, object: &Object<'_>) -> Result<BTreeMap<String, Option<String>>, Fault> {
        let mut env = BTreeMap::new();
        if let Some(path) = self.path(object, "envFile")? {
            let bytes = self.variables.host.read(&self.base().join(path)).map_err(Fault::from);
            let found = bytes.and_then(|it| env_file::parse(&it));
            let found = found.map_err(|fault| Fault::EnvFile(fault.into()))?;
            env.extend(found.into_iter().map(|(name, value)| (name, Some(value))));
        }
        for (name, value) in pairs(object, "env")? {
            if name.is_empty() || name.contains('=') {
                return Err(Fault::field("env", "an object whose keys are names, with no `=`"));
            }
            let value = match value {
                Some(value) if !self.variables.is_unset_reference(value) => {
                    Some(self.variables.expand(value)?)
                }
                _ => None,
            };
            env.insert(name.into(), value);
        }
        Ok(env)
    }

    fn endpoint(&mut self, object: &Object<'_>) -> Result<Endpoint, Fault> {
        let url = self.variables.expand(text(object, URL)?.unwrap_or_default())?.trim().to_owned();
        let scheme = url.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
        if !matches!(scheme.as_deref(), Some("http" | "https")) {
            return Err(Fault::field("url", "a URL that starts with `http://` or `https://`"));
        }
        let mut headers = BTreeMap::new();
        for (name, value) in pairs(object, "headers")? {
            // A whole header as the key would be quoted in the client's error.
            if name.contains([':', ' ']) {
                return Err(Fault::field("headers", "an object whose keys are the headers' names"));
            }
            if let Some(value) = value {
                headers.insert(name.into(), self.variables.expand(value)?);
            }
        }
        Ok(Endpoint { url, headers })
    }

    /// An empty one is absent.
    fn path(&mut self, object: &Object<'_>, key: &str) -> Result<Option<PathBuf>, Fault> {
        let written = text(object, &[key])?.unwrap_or_default();
        let path = PathBuf::from(self.variables.expand(written)?);
        match path.strip_prefix("~") {
            Ok(rest) => Ok(Some(self.variables.home()?.join(rest))),
            Err(_) => Ok((path != Path::new("")).then_some(path)),
        }
    }

    /// Where relative paths start.
    fn base(&self) -> &Path {
        self.variables.workspace.or(self.file.parent()).unwrap_or(Path::new(""))
    }
}

/// Every HTTP type leads to one client, which finds out what the server speaks.
fn is_stdio(object: &Object<'_>) -> Result<bool, Fault> {
    let Some(kind) = text(object, TYPE)? else {
        let has = |keys: &[&str]| text(object, keys).map(|it| it.is_some_and(|it| !it.is_empty()));
        let is_stdio = has(&["command"])?;
        return if is_stdio == has(URL)? { Err(Fault::NoTransport) } else { Ok(is_stdio) };
    };
    match kind.to_ascii_lowercase().replace(['-', '_', ' '], "").as_str() {
        "stdio" | "local" => Ok(true),
        "http" | "streamablehttp" | "streamable" | "sse" | "remote" => Ok(false),
        _ => Err(Fault::field("type", "`stdio`, `http` or `sse`")),
    }
}
