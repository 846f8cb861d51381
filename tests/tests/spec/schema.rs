//! Holds a value to one definition in a revision's `schema.json`.
//!
//! The schemas let unknown fields through, so a closed copy of each is checked as well.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use jsonschema::Validator;
use mcp_engine::version::Revision;
use serde_json::{Value, json};

use crate::{read_json, spec_dir};

pub struct Schema {
    revision: Revision,
    document: Value,
    /// Where the document keeps its definitions, which depends on its dialect.
    section: &'static str,
}

impl Schema {
    pub fn of(revision: Revision) -> Self {
        let document = read_json(&spec_dir(revision).join("schema.json"));
        let section = if document.get("$defs").is_some() { "$defs" } else { "definitions" };
        Self { revision, document, section }
    }

    /// Null if this revision has no such definition.
    pub fn definition(&self, name: &str) -> &Value {
        &self.document[self.section][name]
    }

    #[track_caller]
    pub fn assert_valid(&self, name: &str, value: &Value) {
        let faults = self.faults(name, value);
        assert!(faults.is_empty(), "not a {name} of {}: {value}\n{faults:#?}", self.revision);
    }

    fn faults(&self, name: &str, value: &Value) -> Vec<String> {
        let validators = self.validators(name);
        let errors = validators.iter().flat_map(|validator| validator.iter_errors(value));
        errors.map(|error| format!("at `{}`: {error}", error.instance_path())).collect()
    }

    /// The definition as published, and closed. Compiling is slow, so all tests share them.
    fn validators(&self, name: &str) -> Arc<[Validator; 2]> {
        type Compiled = BTreeMap<(Revision, String), Arc<[Validator; 2]>>;
        static COMPILED: Mutex<Compiled> = Mutex::new(BTreeMap::new());

        assert!(self.definition(name).is_object(), "{} does not define {name}", self.revision);
        let compile = || {
            let mut published = self.document.clone();
            published["$ref"] = format!("#/{}/{name}", self.section).into();
            let mut closed = published.clone();
            for (name, definition) in closed[self.section].as_object_mut().unwrap() {
                close_definition(name, definition);
            }
            let options = jsonschema::options().should_validate_formats(true);
            Arc::new([published, closed].map(|schema| options.build(&schema).unwrap()))
        };
        let mut compiled = COMPILED.lock().unwrap();
        compiled.entry((self.revision, name.to_owned())).or_insert_with(compile).clone()
    }
}

fn close_definition(name: &str, definition: &mut Value) {
    close(definition);
    if matches!(name, "ClientCapabilities" | "ServerCapabilities") {
        // Extensions such as MCP Apps are negotiated in `initialize`, whose schemas predate the field.
        let fields = definition["properties"].as_object_mut().unwrap();
        fields.entry("extensions").or_insert(json!({"type": "object"}));
    }
    if name.ends_with("MetaObject") {
        // Anyone may add keys to `_meta`, except under the specification's own prefix.
        definition["patternProperties"] = json!({r"^(?!io\.modelcontextprotocol/)": true});
    }
    if name.starts_with("JSONRPC") {
        // An envelope does not know its payload, which is held to a definition of its own.
        for payload in ["/properties/result", "/properties/params"] {
            definition.pointer_mut(payload).into_iter().for_each(|schema| *schema = true.into());
        }
    }
}

/// Makes each object that lists its fields refuse all others. The parts of an `allOf` are left
/// alone, since each lists only some.
fn close(schema: &mut Value) {
    /// These hold a JSON Schema, of which only a few keywords are listed.
    const OPEN: [&str; 3] = ["inputSchema", "outputSchema", "requestedSchema"];

    let Some(schema) = schema.as_object_mut() else { return };
    schema.get_mut("items").into_iter().for_each(close);
    schema.get_mut("anyOf").and_then(Value::as_array_mut).into_iter().flatten().for_each(close);
    let fields = schema.get_mut("properties").and_then(Value::as_object_mut);
    if let Some(fields) = fields.filter(|fields| !fields.is_empty()) {
        let closable = fields.iter_mut().filter(|(name, _)| !OPEN.contains(&name.as_str()));
        closable.for_each(|(_, field)| close(field));
        schema.insert("additionalProperties".into(), false.into());
    }
}

#[test]
#[ignore = "needs MCP_SPEC_DIR"]
fn a_field_is_refused_in_the_revisions_before_its_own() {
    let annotations = json!({"lastModified": "2026-01-01T00:00:00Z"});
    let block = json!({"type": "text", "text": "", "annotations": annotations});
    let result = json!({"content": [block]});
    let faults = |revision| Schema::of(revision).faults("CallToolResult", &result).len();
    assert_eq!([faults(Revision::V2025_03_26), faults(Revision::V2025_06_18)], [1, 0]);
}

#[test]
#[ignore = "needs MCP_SPEC_DIR"]
fn an_unknown_meta_key_is_refused_only_under_the_reserved_prefix() {
    let faults = |key: &str| {
        let result = json!({"resultType": "complete", "_meta": {key: 1}});
        Schema::of(Revision::V2026_07_28).faults("Result", &result).len()
    };
    assert_eq!([faults("io.modelcontextprotocol/new"), faults("com.example/new")], [1, 0]);
}
