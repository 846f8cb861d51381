//! Writes a server's text so that it cannot drive the terminal. That holds for a pipe too, which may end at one.

use std::{
    fmt,
    io::{self, Write},
};

use serde_json::Value;

/// Controls, and what reorders or breaks the text around it.
fn is_dangerous(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` with its lines and tabs, and an escape for each dangerous character.
pub fn tame(text: &str) -> String {
    let mut tamed = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        if is_dangerous(character) && !matches!(character, '\n' | '\t') {
            tamed.extend(character.escape_default());
        } else {
            tamed.push(character);
        }
    }
    tamed
}

/// For a name or a summary, which must not pass for the next line.
pub fn one_line(text: &str) -> String {
    text.replace(['\n', '\r'], " ")
}

/// The same JSON on one line.
pub fn json(text: &str) -> String {
    let mut line = String::new();
    // These can stand only between its tokens, and the others only inside a string.
    for character in text.replace(['\n', '\r', '\t'], " ").chars() {
        if is_dangerous(character) {
            line.push_str(&format!("\\u{:04x}", u32::from(character)));
        } else {
            line.push(character);
        }
    }
    line
}

/// Writes whole lines to standard output, on a thread, since its reader may stall.
pub async fn print(text: String) -> io::Result<()> {
    let mut text = tame(&text);
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    match tokio::task::spawn_blocking(move || io::stdout().write_all(text.as_bytes())).await? {
        // A reader such as `head` has had enough.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

/// Writes a line to standard error. If that is closed, there is nowhere to say so.
pub fn note(text: impl fmt::Display) {
    _ = writeln!(io::stderr(), "{}", tame(&text.to_string()));
}

/// Passes a child's log on to standard error, with `label` before each line.
pub struct ChildLog {
    label: String,
    line: Vec<u8>,
}

impl ChildLog {
    /// A longer line is broken.
    const LONGEST_LINE: usize = 16 << 10;

    pub fn new(label: String) -> Self {
        Self { label, line: Vec::new() }
    }

    fn end_line(&mut self) {
        if !self.line.is_empty() {
            note(format_args!("{}{}", self.label, String::from_utf8_lossy(&self.line).trim_end()));
            self.line.clear();
        }
    }
}

impl Drop for ChildLog {
    fn drop(&mut self) {
        self.end_line();
    }
}

impl Write for ChildLog {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.line.extend_from_slice(piece);
            if piece.ends_with(b"\n") || self.line.len() >= Self::LONGEST_LINE {
                self.end_line();
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A content block or a resource's contents as text, or else a line that says what it is.
pub fn describe(item: &Value) -> String {
    if let Some(text) = mcp_engine::wire::content::text_of(item) {
        return text.into();
    }
    let item = if item["type"] == "resource" { &item["resource"] } else { item };
    let mut facts = Vec::from_iter(
        ["type", "name", "uri", "mimeType"].iter().filter_map(|key| item[key].as_str()),
    );
    let size = item["data"]
        .as_str()
        .or(item["blob"].as_str())
        .map(|base64| format!("{} bytes", base64.trim_end_matches('=').len() * 3 / 4));
    facts.extend(size.as_deref());
    format!("[{}]", one_line(&facts.join(", ")))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const HOSTILE: &str = "a\u{1b}]52;c;x\u{7}\r\u{9b}2J\u{7f}\u{202e}é\r\n\tb";

    #[test]
    fn text_keeps_only_its_lines_and_tabs() {
        assert_eq!(tame(HOSTILE), "a\\u{1b}]52;c;x\\u{7}\\r\\u{9b}2J\\u{7f}\\u{202e}é\n\tb");
    }

    #[test]
    fn json_is_as_harmless_and_reads_back_whole() {
        let line = json(&format!("{:#}", json!([HOSTILE])));
        assert_eq!(tame(&line), line);
        assert_eq!(line.parse::<Value>().unwrap(), json!([HOSTILE]));
    }
}
