//! Makes a value for a schema. Most fit it, and a few break exactly one of its rules.

use serde_json::{Map, Value};

use super::{
    choices::Choices,
    memory::Memory,
    shape::{Lengths, List, NodeId, Object, ROOT, Shape, Shapes},
};

/// Past this depth only what is required is made, and past twice this nothing is.
const DEPTH: usize = 10;

/// How many values one request may hold, since a recursive schema can demand any number.
const FUEL: usize = 4096;

/// A little over the counts at which programs run out of room.
const LONG: [usize; 8] = [6, 9, 11, 17, 33, 65, 101, 257];

pub(super) fn value_for(shapes: &Shapes, choices: &mut Choices<'_>, memory: &mut Memory) -> Value {
    let manner = choices.below(8);
    let breaks_after = (manner == 7).then(|| choices.below(shapes.nodes.len() - 1));
    let is_careful = (4..7).contains(&manner);
    Maker { shapes, memory, fuel: FUEL, breaks_after, is_careful, is_in_long_list: false }
        .value(choices, ROOT, "", 0)
}

struct Maker<'a> {
    shapes: &'a Shapes,
    memory: &'a mut Memory,
    fuel: usize,
    /// How many more chances to break a rule are passed over, if one is to be broken.
    breaks_after: Option<usize>,
    /// The request is meant to succeed, so that later ones get further.
    is_careful: bool,
    /// Its items are kept small, and are not remembered.
    is_in_long_list: bool,
}

impl Maker<'_> {
    fn value(
        &mut self,
        choices: &mut Choices<'_>,
        node: NodeId,
        name: &str,
        depth: usize,
    ) -> Value {
        if depth > 2 * DEPTH || self.fuel == 0 {
            return Value::Null;
        }
        self.fuel -= 1;
        let node = &self.shapes.nodes[node];
        if !node.examples.is_empty() && choices.once_in(4) {
            return choices.pick(&node.examples).cloned().unwrap_or_default();
        }
        match &node.shape {
            Shape::Listed(values) if self.is_careful && values.contains(&Value::Bool(true)) => {
                (!choices.once_in(4)).into()
            }
            Shape::Listed(values) => choices.pick(values).cloned().unwrap_or_default(),
            Shape::Integer(range) if self.breaks_now() => range.outside(choices),
            Shape::Real(range) if self.breaks_now() => range.outside(choices),
            Shape::Text(texts) if self.breaks_now() => texts.outside(choices).into(),
            Shape::Integer(range) => {
                self.scalar(choices, name, |it| range.allows(it), |it| range.inside(it))
            }
            Shape::Real(range) => {
                self.scalar(choices, name, |it| range.allows(it), |it| range.inside(it))
            }
            Shape::Text(texts) => {
                let fits = |value: &Value| value.as_str().is_some_and(|it| texts.allows(it));
                self.scalar(choices, name, fits, |it| texts.inside(it).into())
            }
            Shape::List(list) => self.list(choices, list, name, depth).into(),
            Shape::Object(object) => self.object(choices, object, depth).into(),
            Shape::OneOf(branches) => match choices.pick(branches) {
                Some(branch) => self.value(choices, *branch, name, depth + 1),
                None => Value::Null,
            },
            Shape::AllOf(parts) => {
                let mut whole = Value::Null;
                for part in parts {
                    match (&mut whole, self.value(choices, *part, name, depth + 1)) {
                        (Value::Object(members), Value::Object(more)) => members.extend(more),
                        (_, other) => whole = other,
                    }
                }
                whole
            }
        }
    }

    fn breaks_now(&mut self) -> bool {
        let breaks = self.breaks_after == Some(0);
        self.breaks_after = self.breaks_after.and_then(|chances| chances.checked_sub(1));
        breaks
    }

    /// An earlier value that `fits`, or else a new one.
    fn scalar(
        &mut self,
        choices: &mut Choices<'_>,
        name: &str,
        fits: impl Fn(&Value) -> bool,
        make: impl Fn(&mut Choices<'_>) -> Value,
    ) -> Value {
        if self.is_in_long_list {
            let mut small = std::iter::repeat_with(|| make(choices)).take(4);
            let small = small.find(|it| it.as_str().is_none_or(|text| text.len() <= 64));
            return small.unwrap_or_else(|| make(&mut Choices::new(&[])));
        }
        let recalled = self.memory.recall(choices, name, self.is_careful, &fits);
        let plain = |choices: &mut Choices<'_>| {
            let choice = choices.below(3);
            [Value::from(choice + 1), ["apple", "pear", "plum"][choice].into()]
                .into_iter()
                .find(&fits)
        };
        let value = recalled
            .or_else(|| self.is_careful.then(|| plain(choices))?)
            .unwrap_or_else(|| make(choices));
        self.memory.note_argument(name, &value);
        value
    }

    fn count(&mut self, choices: &mut Choices<'_>, counts: Lengths, depth: usize) -> usize {
        let outside = counts.outside();
        if !outside.is_empty() && self.breaks_now() {
            return outside[choices.below(outside.len())].min(FUEL / 4);
        }
        let wanted = match choices.below(16) {
            _ if depth >= DEPTH || self.is_in_long_list => 0,
            _ if self.is_careful => 1,
            0..=3 => 0,
            4..=7 => 1,
            8..=10 => 2,
            11..=13 => 3 + choices.below(3),
            // A long list of long lists would only use up the fuel.
            _ if depth > 4 => 1,
            14 => counts.most.unwrap_or(LONG[0]),
            _ if choices.once_in(16) => 1025,
            _ => choices.among(LONG),
        };
        counts.clamp(wanted.min(LONG[0] + choices.room / 16)).min(FUEL / 2)
    }

    /// Makes `count` parts of a list or a map. Many take their choices from two bytes.
    fn repeat(
        &mut self,
        choices: &mut Choices<'_>,
        count: usize,
        mut make: impl FnMut(&mut Self, &mut Choices<'_>) -> bool,
    ) {
        let was_in_long_list = self.is_in_long_list;
        let mut endless = (count >= LONG[0]).then(|| choices.endless());
        self.is_in_long_list |= endless.is_some();
        let mut made = 0;
        // A part that repeats an earlier one may be refused, and then another is tried.
        for _ in 0..4 * count {
            if made == count || self.fuel < FUEL / 8 {
                break;
            }
            made += usize::from(match &mut endless {
                Some(endless) => make(self, endless),
                None => make(self, choices),
            });
        }
        self.is_in_long_list = was_in_long_list;
    }

    fn list(
        &mut self,
        choices: &mut Choices<'_>,
        list: &List,
        name: &str,
        depth: usize,
    ) -> Vec<Value> {
        let (count, mut items) = (self.count(choices, list.counts, depth), Vec::new());
        let mut seen = std::collections::BTreeSet::new();
        self.repeat(choices, count, |this, choices| {
            let node = list.prefix.get(items.len()).unwrap_or(&list.items);
            let item = this.value(choices, *node, name, depth + 1);
            let is_new = !list.is_unique || seen.insert(item.to_string());
            if is_new {
                items.push(item);
            }
            is_new
        });
        items
    }

    fn object(
        &mut self,
        choices: &mut Choices<'_>,
        object: &Object,
        depth: usize,
    ) -> Map<String, Value> {
        let mut members = Map::new();
        for field in &object.fields {
            if field.is_required || (depth < DEPTH && choices.once_in(2)) {
                members.insert(
                    field.name.clone(),
                    self.value(choices, field.node, &field.name, depth + 1),
                );
            }
        }
        if let Some((keys, values)) = object.entries {
            let count = self.count(choices, object.counts, depth);
            self.repeat(choices, count, |this, choices| {
                let Value::String(key) = this.value(choices, keys, "key", depth + 1) else {
                    return false;
                };
                if members.contains_key(&key) {
                    return false;
                }
                let value = this.value(choices, values, &key, depth + 1);
                members.insert(key, value);
                true
            });
        }
        members
    }
}
