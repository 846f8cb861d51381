//! A JSON Schema, read once into the form in which values are made for it.

use serde_json::Value;

use super::{
    numbers::{Integers, Reals},
    texts::Texts,
};

/// An index into [`Shapes::nodes`].
pub(super) type NodeId = usize;

pub(super) const ROOT: NodeId = 0;

pub(super) struct Shapes {
    pub(super) nodes: Vec<Node>,
}

pub(super) struct Node {
    pub(super) shape: Shape,
    /// The schema's own `examples` and `default`.
    pub(super) examples: Vec<Value>,
}

pub(super) enum Shape {
    Listed(Vec<Value>),
    Integer(Integers),
    Real(Reals),
    Text(Box<Texts>),
    List(List),
    Object(Object),
    OneOf(Vec<NodeId>),
    /// The members of all of them, if they are objects. Otherwise the last.
    AllOf(Vec<NodeId>),
}

pub(super) struct List {
    pub(super) prefix: Vec<NodeId>,
    pub(super) items: NodeId,
    pub(super) counts: Lengths,
    pub(super) is_unique: bool,
}

pub(super) struct Object {
    pub(super) fields: Vec<Field>,
    /// The shapes of the keys and values of a map.
    pub(super) entries: Option<(NodeId, NodeId)>,
    pub(super) counts: Lengths,
}

pub(super) struct Field {
    pub(super) name: String,
    pub(super) node: NodeId,
    pub(super) is_required: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Lengths {
    pub(super) least: usize,
    pub(super) most: Option<usize>,
}

/// Stands for a schema that is left out, and so allows anything.
static ANYTHING: Value = Value::Bool(true);

const TYPES: [&str; 7] = ["string", "integer", "null", "boolean", "number", "array", "object"];

impl Shapes {
    pub(super) fn of(schema: &Value) -> Self {
        let mut reader = Reader { root: schema, seen: Vec::new(), nodes: Vec::new() };
        reader.node(schema);
        Self { nodes: reader.nodes }
    }
}

impl Lengths {
    pub(super) fn of(schema: &Value, least: &str, most: &str) -> Self {
        let bound = |key: &str| schema[key].as_u64().map(|it| it.try_into().unwrap_or(usize::MAX));
        Self { least: bound(least).unwrap_or(0), most: bound(most) }
    }

    pub(super) fn clamp(self, length: usize) -> usize {
        length.min(self.most.unwrap_or(usize::MAX)).max(self.least)
    }

    /// The lengths just outside the bounds.
    pub(super) fn outside(self) -> Vec<usize> {
        let longer = self.most.and_then(|most| most.checked_add(1));
        self.least.checked_sub(1).into_iter().chain(longer).collect()
    }
}

struct Reader<'a> {
    root: &'a Value,
    /// The schemas that have a node, since one may refer to itself.
    seen: Vec<(&'a Value, NodeId)>,
    nodes: Vec<Node>,
}

impl<'a> Reader<'a> {
    fn add(&mut self, shape: Shape) -> NodeId {
        self.nodes.push(Node { shape, examples: Vec::new() });
        self.nodes.len() - 1
    }

    fn node(&mut self, schema: &'a Value) -> NodeId {
        let schema = if schema.is_object() { schema } else { &ANYTHING };
        if let Some((_, id)) = self.seen.iter().find(|(seen, _)| std::ptr::eq(*seen, schema)) {
            return *id;
        }
        let id = self.add(Shape::Listed(Vec::new()));
        self.seen.push((schema, id));
        let examples =
            items(&schema["examples"]).iter().chain(schema.get("default")).cloned().collect();
        self.nodes[id] = Node { shape: self.shape(schema), examples };
        id
    }

    fn nodes(&mut self, schemas: &'a Value) -> Vec<NodeId> {
        items(schemas).iter().map(|schema| self.node(schema)).collect()
    }

    fn shape(&mut self, schema: &'a Value) -> Shape {
        if let Some(constant) = schema.get("const") {
            return Shape::Listed(vec![constant.clone()]);
        }
        if let Some(values) = schema["enum"].as_array() {
            return Shape::Listed(values.clone());
        }
        let mut parts = self.nodes(&schema["allOf"]);
        let pointer = schema["$ref"].as_str().and_then(|it| it.strip_prefix('#'));
        if let Some(target) = pointer.and_then(|pointer| self.root.pointer(pointer)) {
            parts.push(self.node(target));
        }
        for branches in ["anyOf", "oneOf"].into_iter().filter_map(|key| schema.get(key)) {
            let branches = self.nodes(branches);
            parts.push(self.add(Shape::OneOf(branches)));
        }
        if parts.is_empty() {
            return self.own_shape(schema);
        }
        if schema.get("properties").is_some() {
            let own = self.own_shape(schema);
            parts.insert(0, self.add(own));
        }
        Shape::AllOf(parts)
    }

    fn own_shape(&mut self, schema: &'a Value) -> Shape {
        let types = match &schema["type"] {
            Value::String(name) => return self.typed(schema, name),
            Value::Array(names) => names.iter().filter_map(Value::as_str).collect(),
            _ if schema.get("properties").is_some() => return self.typed(schema, "object"),
            _ => TYPES.to_vec(),
        };
        let mut branches = Vec::new();
        for name in types {
            let shape = self.typed(schema, name);
            branches.push(self.add(shape));
        }
        Shape::OneOf(branches)
    }

    fn typed(&mut self, schema: &'a Value, name: &str) -> Shape {
        match name {
            "boolean" => Shape::Listed(vec![false.into(), true.into()]),
            "integer" => Shape::Integer(Integers::of(schema)),
            "number" => Shape::Real(Reals::of(schema)),
            "string" => Shape::Text(Box::new(Texts::of(schema))),
            "array" => Shape::List(List {
                prefix: self.nodes(&schema["prefixItems"]),
                items: self.node(&schema["items"]),
                counts: Lengths::of(schema, "minItems", "maxItems"),
                is_unique: schema["uniqueItems"] == true,
            }),
            "object" => Shape::Object(self.object(schema)),
            _ => Shape::Listed(vec![Value::Null]),
        }
    }

    fn object(&mut self, schema: &'a Value) -> Object {
        let mut fields = Vec::new();
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            let is_required = items(&schema["required"]).iter().any(|it| it == name);
            fields.push(Field { name: name.clone(), node: self.node(property), is_required });
        }
        let others = &schema["additionalProperties"];
        let is_map = others.is_object() || (*others != false && schema.get("properties").is_none());
        let entries = match schema["patternProperties"].as_object().and_then(|it| it.iter().next())
        {
            Some((pattern, values)) => Some((Texts::of(&keys_matching(pattern)), values)),
            None => is_map.then(|| (Texts::of(&schema["propertyNames"]), others)),
        };
        let entries = entries
            .map(|(keys, values)| (self.add(Shape::Text(Box::new(keys))), self.node(values)));
        Object { fields, entries, counts: Lengths::of(schema, "minProperties", "maxProperties") }
    }
}

/// The keys of a map of integers are published as digits, and must also fit a type that the schema does not name.
fn keys_matching(pattern: &str) -> Value {
    let pattern = match pattern {
        r"^\d+$" => r"^(\d|[1-9]\d)$",
        r"^-?\d+$" => r"^(0|-?[1-9]\d?)$",
        other => other,
    };
    serde_json::json!({"pattern": pattern})
}

fn items(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}
