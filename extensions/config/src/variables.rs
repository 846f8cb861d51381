//! Replaces each `${…}` in a value. What is put in stays text, and is not searched again.

use std::{
    collections::BTreeMap,
    path::{MAIN_SEPARATOR_STR, Path},
};

use crate::{Fault, Host, Input, secrets::Secrets};

/// How deep defaults may lie within defaults.
const MAX_DEPTH: usize = 8;

/// The variables of one file.
pub(crate) struct Variables<'h> {
    pub(crate) host: &'h Host,
    pub(crate) workspace: Option<&'h Path>,
    /// Each with its default.
    inputs: Vec<(Input, Option<String>)>,
    answers: BTreeMap<String, Option<String>>,
    /// The values that the current entry has taken from the environment or the user.
    pub(crate) used: Secrets,
}

impl<'h> Variables<'h> {
    pub(crate) fn new(
        host: &'h Host,
        workspace: Option<&'h Path>,
        inputs: Vec<(Input, Option<String>)>,
    ) -> Self {
        Self { host, workspace, inputs, answers: BTreeMap::new(), used: Secrets::default() }
    }

    pub(crate) fn expand(&mut self, text: &str) -> Result<String, Fault> {
        self.expand_within(text, 0)
    }

    /// Whether `text` is just `${env:NAME}` for a variable that is not set. That is how VS Code and
    /// Cursor pass on an optional one.
    pub(crate) fn is_unset_reference(&self, text: &str) -> bool {
        let name = text.strip_prefix("${env:").and_then(|it| it.strip_suffix('}'));
        name.is_some_and(|it| is_name(it) && self.host.get_variable(it).is_none())
    }

    pub(crate) fn home(&self) -> Result<&'h Path, Fault> {
        self.host.home.as_deref().ok_or(Fault::UnknownFolder("home"))
    }

    fn expand_within(&mut self, mut text: &str, depth: usize) -> Result<String, Fault> {
        if depth > MAX_DEPTH {
            return Err(Fault::field("${NAME:-default}", "nested at most 8 deep"));
        }
        let mut expanded = String::new();
        while let Some((before, rest)) = text.split_once("${") {
            let Some(end) = closing_brace(rest) else { break };
            let reference = &rest[..end];
            expanded.push_str(before);
            match self.resolve(reference, depth)? {
                Some(value) => expanded.push_str(&value),
                None => expanded.extend(["${", reference, "}"]),
            }
            text = &rest[end + 1..];
        }
        Ok(expanded + text)
    }

    /// Gives nothing for what no host would replace, such as a shell's `${1}`.
    fn resolve(&mut self, reference: &str, depth: usize) -> Result<Option<String>, Fault> {
        let workspace = self.workspace.ok_or(Fault::UnknownFolder("workspace"));
        let value = match reference {
            "workspaceFolder" | "workspaceRoot" => workspace?.display().to_string(),
            "workspaceFolderBasename" => {
                workspace?.file_name().unwrap_or_default().display().to_string()
            }
            "userHome" => self.home()?.display().to_string(),
            "pathSeparator" | "/" => MAIN_SEPARATOR_STR.into(),
            _ => match reference.split_once(':') {
                Some(("input", id)) => self.input(id)?,
                Some(("env", rest)) => return self.environment(rest, depth),
                Some((kind @ ("command" | "config" | "workspaceFolder"), _)) => {
                    return Err(Fault::Unsupported(format!("${{{kind}:…}}")));
                }
                _ => return self.environment(reference, depth),
            },
        };
        Ok(Some(value))
    }

    /// As in a shell, a default also stands in for an empty value.
    fn environment(&mut self, reference: &str, depth: usize) -> Result<Option<String>, Fault> {
        let (name, default) = match reference.split_once(":-") {
            Some((name, default)) => (name, Some(default)),
            None => (reference, None),
        };
        if !is_name(name) {
            return Ok(None);
        }
        match (self.host.get_variable(name), default) {
            (None | Some(""), Some(default)) => self.expand_within(default, depth + 1).map(Some),
            (Some(value), _) => {
                self.used.add(value);
                Ok(Some(value.into()))
            }
            (None, None) => Err(Fault::UnsetVariable(name.into())),
        }
    }

    fn input(&mut self, id: &str) -> Result<String, Fault> {
        let answer = self.answers.entry(id.into()).or_insert_with(|| {
            let declared = self.inputs.iter().find(|(input, _)| input.id == id).cloned();
            let undeclared = || (Input { id: id.into(), ..Input::default() }, None);
            let (input, default) = declared.unwrap_or_else(undeclared);
            self.host.ask(&input).or(default)
        });
        let answer = answer.clone().ok_or_else(|| Fault::MissingInput(id.into()))?;
        self.used.add(&answer);
        Ok(answer)
    }
}

/// Where the reference ends whose `${` comes just before `text`.
fn closing_brace(text: &str) -> Option<usize> {
    let mut open = 0_usize;
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            b'{' => open += 1,
            b'}' if open == 0 => return Some(at),
            b'}' => open -= 1,
            _ => {}
        }
    }
    None
}

/// Windows has `ProgramFiles(x86)`.
fn is_name(name: &str) -> bool {
    name.starts_with(|it: char| it.is_ascii_alphabetic() || it == '_')
        && name.chars().all(|it| it.is_ascii_alphanumeric() || matches!(it, '_' | '(' | ')'))
}
