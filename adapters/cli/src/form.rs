//! A question as a dialogue, one line for each field.

use std::io::{self, BufRead, Write};

use mcp_engine::{
    schema::Schema,
    wire::{ElicitAction, ElicitParams, ElicitResult, Object},
};
use serde_json::{Number, Value, json};

use crate::output::{one_line, tame};

pub struct Console<I, O> {
    pub input: I,
    pub output: O,
}

impl<I: BufRead, O: Write> Console<I, O> {
    fn say(&mut self, text: &str) -> io::Result<()> {
        writeln!(self.output, "{}", tame(text))
    }

    /// The next line. The end of input is an error.
    fn read(&mut self, prompt: &str) -> io::Result<String> {
        write!(self.output, "{} ", tame(&one_line(prompt)))?;
        self.output.flush()?;
        let mut line = String::new();
        match self.input.read_line(&mut line)? {
            0 => Err(io::ErrorKind::UnexpectedEof.into()),
            _ => Ok(line.trim().into()),
        }
    }

    fn confirm(&mut self, prompt: &str) -> io::Result<bool> {
        loop {
            if let Some(answer) = yes_or_no(&self.read(&format!("{prompt} [y/n]"))?) {
                return Ok(answer);
            }
        }
    }
}

/// The end of input dismisses the question. `order` names the fields that come first.
pub fn ask(
    console: &mut Console<impl BufRead, impl Write>,
    question: &ElicitParams,
    order: &[String],
) -> io::Result<ElicitResult> {
    match converse(console, question, order) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
            console.say("")?;
            Ok(ElicitResult::new(ElicitAction::CANCEL))
        }
        outcome => outcome,
    }
}

fn converse(
    console: &mut Console<impl BufRead, impl Write>,
    question: &ElicitParams,
    order: &[String],
) -> io::Result<ElicitResult> {
    let verdict = |agrees| {
        ElicitResult::new(if agrees { ElicitAction::ACCEPT } else { ElicitAction::DECLINE })
    };
    console.say(&format!("The server asks: {}", question.message))?;
    if let Some(url) = &question.url {
        console.say(&format!("  {}", one_line(url)))?;
        return console
            .confirm("Open that page if you trust it. Have you finished there?")
            .map(verdict);
    }

    let form = question.requested_schema.as_ref().unwrap_or(&Value::Null);
    let mut fields = Vec::from_iter(form["properties"].as_object().into_iter().flatten());
    if fields.is_empty() {
        let agrees = console.confirm("Agree?")?;
        return Ok(if agrees { verdict(true).content(Object::new()) } else { verdict(false) });
    }
    console.say("(Ctrl-D dismisses the question.)")?;
    fields.sort_by_key(|(name, _)| order.iter().position(|it| it == *name).unwrap_or(usize::MAX));
    let mut content = Object::new();
    for (name, schema) in fields {
        let is_required =
            form["required"].as_array().is_some_and(|all| all.iter().any(|it| it == name));
        let value = Field { name, schema, is_required }.ask(console)?;
        content.extend(value.map(|value| (name.clone(), value)));
    }
    Ok(verdict(true).content(content))
}

struct Field<'a> {
    name: &'a str,
    schema: &'a Value,
    is_required: bool,
}

impl Field<'_> {
    /// Asks until the value fits. One that is left out is `None`.
    fn ask(&self, console: &mut Console<impl BufRead, impl Write>) -> io::Result<Option<Value>> {
        if let Some(description) = self.schema["description"].as_str() {
            console.say(&format!("  {}", one_line(description)))?;
        }
        let default = self.schema.get("default").filter(|it| !it.is_null());
        loop {
            let line = console.read(&self.prompt(default))?;
            if line.is_empty() && (default.is_some() || !self.is_required) {
                return Ok(default.cloned());
            }
            match self.parse(&line).and_then(|value| self.check(value)) {
                Ok(value) => return Ok(Some(value)),
                Err(fault) => console.say(&format!("  {}", one_line(&fault)))?,
            }
        }
    }

    fn prompt(&self, default: Option<&Value>) -> String {
        let choices = Vec::from_iter(self.choices().into_iter().map(|(_, title)| title)).join(", ");
        let hint = match self.schema["type"].as_str() {
            Some("boolean") => " (y/n)".into(),
            Some("array") => format!(" (any of {choices}, with commas)"),
            _ if !choices.is_empty() => format!(" (one of {choices})"),
            _ => String::new(),
        };
        let fallback = match default {
            Some(default) => format!(" [{default}]"),
            None if self.is_required => String::new(),
            None => " [optional]".into(),
        };
        format!("{}{hint}{fallback}:", self.schema["title"].as_str().unwrap_or(self.name))
    }

    /// Each value that it allows, and what the user is shown for it.
    fn choices(&self) -> Vec<(&str, &str)> {
        let item = self.schema.get("items").unwrap_or(self.schema);
        let list = |key: &str| item[key].as_array().into_iter().flatten();
        let plain =
            list("enum").enumerate().map(|(index, value)| (value, &item["enumNames"][index]));
        let titled = list("oneOf").chain(list("anyOf")).map(|it| (&it["const"], &it["title"]));
        let choices =
            plain.chain(titled).filter_map(|(value, title)| Some((value.as_str()?, title)));
        choices.map(|(value, title)| (value, title.as_str().unwrap_or(value))).collect()
    }

    /// The value of a choice, which may be typed by its title and in any case.
    fn choose(&self, typed: &str) -> Value {
        let choices = self.choices();
        let exact = choices.iter().find(|(_, title)| *title == typed);
        let is_alike = |text: &str| text.to_lowercase() == typed.to_lowercase();
        let chosen = exact
            .or_else(|| choices.iter().find(|(value, title)| is_alike(title) || is_alike(value)));
        chosen.map_or(typed, |(value, _)| value).into()
    }

    fn parse(&self, line: &str) -> Result<Value, String> {
        match self.schema["type"].as_str() {
            Some("array") => Ok(line
                .split(',')
                .map(str::trim)
                .filter(|it| !it.is_empty())
                .map(|it| self.choose(it))
                .collect()),
            _ if line.is_empty() => Err("This needs an answer".into()),
            Some("boolean") => yes_or_no(line).map(Value::from).ok_or("Type y or n".into()),
            Some("number" | "integer") => {
                line.parse::<Number>().map(Value::from).or(Err("Type a number, such as 12".into()))
            }
            _ => Ok(self.choose(line)),
        }
    }

    /// A schema that cannot be enforced is left to the server.
    fn check(&self, value: Value) -> Result<Value, String> {
        let form = Schema::written_input(
            json!({"type": "object", "properties": {self.name: self.schema}}),
        );
        if form.prepare(false).is_ok() {
            form.check(&json!({self.name: value}).to_string())?;
        }
        Ok(value)
    }
}

fn yes_or_no(line: &str) -> Option<bool> {
    match line.to_lowercase().as_str() {
        "y" | "yes" | "true" => Some(true),
        "n" | "no" | "false" => Some(false),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The answer, and all that the user was shown.
    fn fill_in(question: &ElicitParams, typed: &str) -> (Value, String) {
        let mut console = Console { input: typed.as_bytes(), output: Vec::new() };
        let order = ["size", "count"].map(String::from);
        let answer = ask(&mut console, question, &order).unwrap();
        (json!(answer), String::from_utf8(console.output).unwrap())
    }

    fn order_form() -> ElicitParams {
        ElicitParams::new("Your \u{1b}[2Jorder?").requested_schema(json!({
            "type": "object",
            "required": ["size", "count", "gift"],
            "properties": {
                "size": {"type": "string", "oneOf": [{"const": "s", "title": "Small"}, {"const": "l", "title": "Large"}]},
                "count": {"type": "integer", "maximum": 5},
                "extras": {"type": "array", "items": {"type": "string", "enum": ["milk", "sugar"]}},
                "gift": {"type": "boolean", "default": false},
                "note": {"type": "string"},
            },
        }))
    }

    #[test]
    fn each_field_is_asked_in_order_until_it_fits() {
        let (answer, shown) =
            fill_in(&order_form(), "huge\n large \r\n\nmany\n9\n2\nMilk, sugar\n\n\n");
        let content = json!({"size": "l", "count": 2, "extras": ["milk", "sugar"], "gift": false});
        assert_eq!(answer, json!({"action": "accept", "content": content}));
        assert!(
            shown.contains("size (one of Small, Large):") && !shown.contains('\u{1b}'),
            "{shown}"
        );
    }

    #[test]
    fn the_end_of_input_dismisses_a_form() {
        assert_eq!(fill_in(&order_form(), "small\n").0, json!({"action": "cancel"}));
    }

    #[test]
    fn a_page_or_an_empty_form_needs_a_clear_yes_or_no() {
        let page = ElicitParams::new("Pay").url("https://example.com/pay");
        assert_eq!(fill_in(&page, "\nno\n").0, json!({"action": "decline"}));
        let sure = ElicitParams::new("Sure?").requested_schema(json!({"type": "object"}));
        assert_eq!(fill_in(&sure, "\nY\n").0, json!({"action": "accept", "content": {}}));
    }
}
