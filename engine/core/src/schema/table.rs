//! Compiles a schema to a table of checks. It is no general validator: a keyword that
//! it lacks is left to `jsonschema`, or reported if that is not in the build.

use std::collections::BTreeMap;

use regex_lite::Regex;
use serde_json::Value;

use super::{
    formats, has_type, list,
    plain::Plain,
    portable::Direction,
    rules::Rule,
    values::{TYPE_NAMES, Types},
};
use crate::{gather::gather, wire::Object};

/// Flattened enums multiply, so the shapes of one value need a limit.
const MAX_SHAPES: usize = 4096;

/// The keywords of draft 2020-12 that can refuse a value, other than those of a [`Node`]. Any
/// other keyword only describes.
const ASSERTIONS: &str = "$dynamicRef $ref const contains dependencies dependentRequired \
    dependentSchemas else enum exclusiveMaximum exclusiveMinimum if maxContains maxItems maxLength \
    maxProperties maximum minContains minItems minLength minProperties minimum multipleOf not \
    pattern patternProperties propertyNames then unevaluatedItems";

/// An index into [`Table::nodes`]. The root is 0.
pub(super) type NodeId = usize;

#[derive(Debug, Default)]
pub(super) struct Table {
    pub(super) nodes: Vec<Node>,
    /// For each node, the shapes that a value in its place may have.
    pub(super) shapes: Vec<Vec<Shape>>,
    /// For each node, what the quick check needs, if that can judge it.
    pub(super) plain: Vec<Option<Plain>>,
    /// A keyword that only `jsonschema` can enforce.
    pub(super) lacking: Option<String>,
}

/// What one schema says by itself, without those that it combines or refers to.
#[derive(Debug, Default)]
pub(super) struct Node {
    pub(super) rules: Vec<Rule>,
    pub(super) properties: BTreeMap<String, NodeId>,
    pub(super) patterns: Vec<(Regex, NodeId)>,
    pub(super) additional: Option<NodeId>,
    pub(super) unevaluated: Option<NodeId>,
    pub(super) prefix_items: Vec<NodeId>,
    pub(super) items: Option<NodeId>,
    #[cfg(feature = "validation")]
    pub(super) validator: Option<super::validator::Validator>,
}

/// One way through the choices of a schema. A value has the shape if it fits all of its nodes.
#[derive(Clone, Debug, Default)]
pub(super) struct Shape {
    pub(super) nodes: Vec<NodeId>,
    pub(super) refused_types: Types,
    pub(super) required: Vec<String>,
    pub(super) tags: Vec<Tag>,
    /// Each `oneOf` on the way, and which of its branches was taken.
    pub(super) branches: Vec<(NodeId, usize)>,
}

/// The member that names an enum's variant: by its value, or by its key if it has no fixed value.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Tag {
    pub(super) key: String,
    pub(super) value: Option<String>,
}

impl Table {
    pub(super) fn compile(root: &Value) -> Result<Self, String> {
        let mut compiler = Compiler { root, schemas: vec![root], table: Self::default() };
        // Compiling a schema finds the ones inside it, which join the queue.
        while let Some(&schema) = compiler.schemas.get(compiler.table.nodes.len()) {
            let node = compiler.node(schema)?;
            let shapes = compiler.shapes(schema, &[])?;
            compiler.table.nodes.push(node);
            compiler.table.shapes.push(shapes);
        }
        let mut table = compiler.table;
        table.plain = (0..table.nodes.len()).map(|id| Plain::of(&table, id)).collect();
        Ok(table)
    }

    /// A table that leaves all of `schema` to `jsonschema`.
    pub(super) fn written(schema: &Value, direction: Direction) -> Result<Self, String> {
        let says_nothing = |(key, value): &(&String, &Value)| match key.as_str() {
            "$schema" | "title" | "description" => true,
            // The machine sees to it that arguments are an object. A result can be anything.
            "type" => direction == Direction::Input && *value == "object",
            "properties" => value.as_object().is_some_and(Object::is_empty),
            _ => false,
        };
        let mut keywords = schema.as_object().into_iter().flatten();
        let lacking = keywords.find(|it| !says_nothing(it)).map(|(key, _)| key.clone());
        let node = Node {
            #[cfg(feature = "validation")]
            validator: Some(super::validator::Validator::new(schema)?),
            ..Node::default()
        };
        let shape = Shape { nodes: vec![0], ..Shape::default() };
        Ok(Self { nodes: vec![node], shapes: vec![vec![shape]], plain: vec![None], lacking })
    }

    pub(super) fn nodes_of<'a>(&'a self, shape: &'a Shape) -> impl Iterator<Item = &'a Node> {
        shape.nodes.iter().map(|id| &self.nodes[*id])
    }

    pub(super) fn publishes(&self, shape: &Shape, key: &str) -> bool {
        self.nodes_of(shape).any(|node| node.properties.contains_key(key))
    }

    pub(super) fn types(&self, node: NodeId) -> Types {
        self.shapes[node].iter().fold(0, |types, shape| types | !shape.refused_types)
    }
}

struct Compiler<'a> {
    root: &'a Value,
    /// The schema of each node, compiled or still to be.
    schemas: Vec<&'a Value>,
    table: Table,
}

impl<'a> Compiler<'a> {
    fn id(&mut self, schema: &'a Value) -> NodeId {
        self.schemas.iter().rposition(|it| std::ptr::eq(*it, schema)).unwrap_or_else(|| {
            self.schemas.push(schema);
            self.schemas.len() - 1
        })
    }

    fn target(&self, schema: &Value) -> Option<&'a Value> {
        self.root.pointer(schema["$ref"].as_str()?.strip_prefix('#')?)
    }

    fn node(&mut self, schema: &'a Value) -> Result<Node, String> {
        let mut node = Node::default();
        let mut lacking = Object::new();
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            let inner = || value.as_object().into_iter().flatten();
            match keyword.as_str() {
                "properties" => {
                    node.properties = gather(inner().map(|(key, it)| (key.clone(), self.id(it))));
                }
                "patternProperties" if inner().all(|it| formats::pattern(it.0).is_some()) => {
                    let compile =
                        |(key, it): (&String, _)| Some((formats::pattern(key)?, self.id(it)));
                    node.patterns = inner().filter_map(compile).collect();
                }
                "additionalProperties" => node.additional = Some(self.id(value)),
                "unevaluatedProperties" => node.unevaluated = Some(self.id(value)),
                "prefixItems" => {
                    node.prefix_items =
                        list(schema, keyword).iter().map(|it| self.id(it)).collect();
                }
                "items" => node.items = Some(self.id(value)),
                "$ref" if self.target(schema).is_some() => {}
                _ => match Rule::new(keyword, value) {
                    Some(rule) => node.rules.push(rule),
                    None if ASSERTIONS.split(' ').any(|it| it == keyword) => {
                        lacking.insert(keyword.clone(), value.clone());
                    }
                    None => {}
                },
            }
        }
        let Some(keyword) = lacking.keys().next() else { return Ok(node) };
        self.table.lacking.get_or_insert_with(|| keyword.clone());
        // Which members are additional depends on the patterns.
        if lacking.contains_key("patternProperties") && node.additional.take().is_some() {
            let names = node.properties.keys().map(|name| (name.clone(), true.into()));
            lacking.insert("properties".into(), gather::<Object, _>(names).into());
            lacking.insert("additionalProperties".into(), schema["additionalProperties"].clone());
        }
        #[cfg(feature = "validation")]
        node.validator.replace(super::validator::Validator::for_part(lacking, self.root)?);
        Ok(node)
    }

    /// Multiplies out the choices of `schema`, which is combined into each of the `outer` nodes.
    fn shapes(&mut self, schema: &'a Value, outer: &[NodeId]) -> Result<Vec<Shape>, String> {
        let id = self.id(schema);
        if outer.contains(&id) {
            // A schema that is its own alternative allows nothing more by that.
            return Ok(Vec::new());
        }
        let outer = &[outer, &[id]].concat();
        let mut shapes = vec![own_shape(schema, id)];
        for part in list(schema, "allOf").iter().chain(self.target(schema)) {
            shapes = product(&shapes, &self.shapes(part, outer)?)?;
        }
        for keyword in ["anyOf", "oneOf"].into_iter().filter(|it| schema.get(it).is_some()) {
            let mut choices = Vec::new();
            for (index, branch) in list(schema, keyword).iter().enumerate() {
                for mut shape in self.shapes(branch, outer)? {
                    if keyword == "oneOf" {
                        shape.branches.push((id, index));
                        // The variant of an externally tagged enum is an object of one member.
                        if let ([key], []) = (&shape.required[..], &shape.tags[..]) {
                            shape.tags.push(Tag { key: key.clone(), value: None });
                        }
                    }
                    choices.push(shape);
                }
            }
            shapes = product(&shapes, &choices)?;
        }
        Ok(shapes)
    }
}

fn own_shape(schema: &Value, id: NodeId) -> Shape {
    let named = TYPE_NAMES.iter().filter(|it| has_type(schema, it.0));
    let named = named.fold(0, |types, it| types | it.1);
    let is_typed = *schema == false || schema.get("type").is_some();
    let required = list(schema, "required").iter().filter_map(Value::as_str);
    let tag = |key: &str| {
        let value = schema["properties"][key]["const"].as_str()?;
        Some(Tag { key: key.into(), value: Some(value.into()) })
    };
    Shape {
        nodes: vec![id],
        refused_types: if is_typed { !named } else { 0 },
        tags: required.clone().filter_map(tag).collect(),
        required: required.map(String::from).collect(),
        branches: Vec::new(),
    }
}

fn product(left: &[Shape], right: &[Shape]) -> Result<Vec<Shape>, String> {
    if left.len().saturating_mul(right.len()) > MAX_SHAPES {
        return Err(format!("a value has over {MAX_SHAPES} forms; flatten fewer enums into it"));
    }
    let both = |left: &Shape, right: &Shape| Shape {
        nodes: [&left.nodes[..], &right.nodes].concat(),
        refused_types: left.refused_types | right.refused_types,
        required: [&left.required[..], &right.required].concat(),
        tags: [&left.tags[..], &right.tags].concat(),
        branches: [&left.branches[..], &right.branches].concat(),
    };
    Ok(left.iter().flat_map(|left| right.iter().map(move |right| both(left, right))).collect())
}
