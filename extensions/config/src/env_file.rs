//! Reads an `envFile`. Its values are plain text: a `$` in a password stays a `$`.

use crate::{Fault, document::decode};

pub(crate) fn parse(bytes: &[u8]) -> Result<Vec<(String, String)>, Fault> {
    let text = decode(bytes)?.replace("\r\n", "\n");
    let mut variables = Vec::new();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        if rest.starts_with('#') {
            rest = split_line(rest).1;
        } else {
            let Some((name, value, after)) = assignment(rest) else {
                let line = text[..text.len() - rest.len()].matches('\n').count() + 1;
                let cause = "it must be like `NAME=value`, with any quotes closed".into();
                return Err(Fault::Syntax { line, column: 1, cause });
            };
            variables.push((name.into(), value));
            rest = after;
        }
        rest = rest.trim_start();
    }
    Ok(variables)
}

/// The name and value at the start of `text`, and the lines after them.
fn assignment(text: &str) -> Option<(&str, String, &str)> {
    let (name, rest) = text.strip_prefix("export ").unwrap_or(text).split_once('=')?;
    let name = name.trim_matches([' ', '\t']);
    if name.is_empty() || name.contains(char::is_whitespace) {
        return None;
    }
    let mut characters = rest.trim_start_matches([' ', '\t']).chars();
    let Some(quote @ ('"' | '\'')) = characters.next() else {
        let (line, after) = split_line(rest);
        let comment = [" #", "\t#"].into_iter().filter_map(|it| line.find(it)).min();
        return Some((name, line[..comment.unwrap_or(line.len())].trim().into(), after));
    };
    let mut value = String::new();
    loop {
        match characters.next()? {
            it if it == quote => break,
            '\\' if quote == '"' => match characters.next()? {
                'n' => value.push('\n'),
                it @ ('"' | '\\') => value.push(it),
                it => value.extend(['\\', it]),
            },
            it => value.push(it),
        }
    }
    let (trailer, after) = split_line(characters.as_str());
    let trailer = trailer.trim();
    (trailer.is_empty() || trailer.starts_with('#')).then_some((name, value, after))
}

fn split_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}
