//! Holds JSON text to a table, and says what is wrong and where. It builds no tree, and its work
//! is limited in proportion to the text.

use std::{fmt, mem};

use super::{
    MAX_DEPTH,
    aliases::Claim,
    plain,
    probes::Prober,
    rules::{Rule, Test, listed},
    table::{NodeId, Shape, Table, Tag},
    values::{OBJECT, STRING, TYPE_NAMES, items, quoted, type_of},
};
use crate::{
    codec::{Members, as_text},
    wire::excerpt,
};

const MAX_FAULTS: usize = 8;
pub(super) const NO_FIT: &str = "the value does not fit exactly one of the forms allowed for it";
const NOT_JSON: &str = "the value is not JSON, or a key is not Unicode";

/// A byte is read once for each value around it, and again for each shape that is tried.
const READS_PER_BYTE: usize = 512;
const SPARE_READS: usize = 1 << 20;

/// Whether `json` fits, and has no key that could be an alias.
pub(super) fn plainly_fits(table: &Table, json: &str) -> bool {
    if plainly_fits_as_struct(table, json) {
        return true;
    }
    let mut walk = Walk::new(table, json, None);
    walk.attempt(|walk| walk.value(0, json.trim_ascii(), &Path::Root)) && !walk.met_unknown_key
}

/// [`plainly_fits`] by the quick check alone, which passes only the usual values.
pub(super) fn plainly_fits_as_struct(table: &Table, json: &str) -> bool {
    let mut walk = None;
    plain::object_fits(table, json, &mut |node, value| {
        let walk = walk.get_or_insert_with(|| Walk::new(table, json, None));
        walk.attempt(|walk| walk.value(node, value, &Path::Root)) && !walk.met_unknown_key
    })
}

/// Without a `prober` for `json`, no name is an alias.
pub(super) fn check<'a>(
    table: &'a Table,
    json: &str,
    prober: Option<Prober<'a>>,
) -> Result<(), String> {
    let mut walk = Walk::new(table, json, prober);
    let outcome = walk.value(0, json.trim_ascii(), &Path::Root);
    match outcome {
        _ if walk.reads_left == 0 => Err("the value is nested too deeply to be checked".into()),
        Ok(()) if walk.faults.is_empty() => Ok(()),
        _ => Err(walk.faults.join("; ")),
    }
}

/// The walk has failed, and wants no more faults.
pub(super) struct Stop;

pub(super) type Outcome = Result<(), Stop>;

pub(super) enum Path<'a> {
    Root,
    Inside(&'a Path<'a>, &'a dyn fmt::Display),
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Root => Ok(()),
            Self::Inside(Self::Root, step) => step.fmt(out),
            Self::Inside(outer, step) => write!(out, "{outer}.{step}"),
        }
    }
}

/// A value being checked. Only an object has members.
#[derive(Clone, Copy)]
pub(super) struct Subject<'a> {
    pub(super) json: &'a str,
    pub(super) members: &'a Members<'a>,
    pub(super) path: &'a Path<'a>,
    /// The key of a member that has an alias of a tag, and the member to read in its place.
    pub(super) retagged: Option<(&'a str, (&'a str, &'a str))>,
}

impl<'a> Subject<'a> {
    pub(super) fn members(self) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.members.iter().map(move |member| match self.retagged {
            Some((key, published)) if key == member.0 => published,
            _ => member,
        })
    }

    pub(super) fn get(self, key: &str) -> Option<&'a str> {
        self.members().find(|it| it.0 == key).map(|it| it.1)
    }

    pub(super) fn has(self, tag: &Tag) -> bool {
        self.get(&tag.key)
            .is_some_and(|it| tag.value.is_none() || as_text(it).as_deref() == tag.value.as_deref())
    }
}

pub(super) struct Walk<'a> {
    pub(super) table: &'a Table,
    pub(super) prober: Option<Prober<'a>>,
    /// Whether an object had an unknown key beside an absent field, with no prober to ask.
    pub(super) met_unknown_key: bool,
    /// Whether a shape failed on a value that is, or may be, under an alias.
    pub(super) alias_failed: bool,
    /// Whether the first fault ends the walk, and goes unexplained.
    is_quiet: bool,
    faults: Vec<String>,
    depth: usize,
    reads_left: usize,
}

impl<'a> Walk<'a> {
    fn new(table: &'a Table, json: &str, prober: Option<Prober<'a>>) -> Self {
        Self {
            table,
            prober,
            met_unknown_key: false,
            alias_failed: false,
            is_quiet: false,
            faults: Vec::new(),
            depth: 0,
            reads_left: json.len().saturating_mul(READS_PER_BYTE).saturating_add(SPARE_READS),
        }
    }

    /// Whether `check` passes. Its faults are not reported.
    pub(super) fn attempt(&mut self, check: impl FnOnce(&mut Self) -> Outcome) -> bool {
        let was_quiet = mem::replace(&mut self.is_quiet, true);
        let passed = check(self).is_ok() && self.reads_left > 0;
        self.is_quiet = was_quiet;
        passed
    }

    pub(super) fn report(&mut self, path: &Path<'_>, fault: impl fmt::Display) -> Outcome {
        if self.is_quiet {
            return Err(Stop);
        }
        self.faults.push(match path {
            Path::Root => fault.to_string(),
            _ => format!("`{}`: {fault}", excerpt(&path.to_string())),
        });
        if self.faults.len() < MAX_FAULTS { Ok(()) } else { Err(Stop) }
    }

    fn spend(&mut self, json: &str) -> Outcome {
        let left = self.reads_left.saturating_sub(json.len());
        self.reads_left = if self.depth > MAX_DEPTH { 0 } else { left };
        if self.reads_left == 0 { Err(Stop) } else { Ok(()) }
    }

    pub(super) fn value(&mut self, node: NodeId, json: &str, path: &Path<'_>) -> Outcome {
        self.spend(json)?;
        let given = type_of(json);
        let allowed = self.table.types(node);
        if allowed & given == 0 {
            let names = TYPE_NAMES.iter().filter(|(_, types)| allowed & types == *types);
            let mut names = Vec::from_iter(names.map(|(name, _)| quoted(name)));
            if names.iter().any(|it| it == "\"number\"") {
                names.retain(|it| it != "\"integer\"");
            }
            return match &names[..] {
                [] => self.report(path, "no value is allowed here"),
                [name] => self.report(path, format_args!("the value is not of type {name}")),
                _ => self
                    .report(path, format_args!("the value is not of types {}", names.join(", "))),
            };
        }
        let members = if given == OBJECT { Members::of(json) } else { Ok(Members::default()) };
        let Ok(members) = &members else { return self.report(path, NOT_JSON) };
        let subject = Subject { json, members, path, retagged: None };
        let shapes = &self.table.shapes[node];
        let typed = shapes.iter().filter(|it| it.refused_types & given == 0);
        let mut tagged = typed
            .clone()
            .filter(|it| given != OBJECT || it.tags.iter().all(|tag| subject.has(tag)));
        self.depth += 1;
        let outcome = match (tagged.next(), tagged.next()) {
            (Some(only), None) => self.shape(only, subject),
            (Some(first), Some(second)) => {
                self.choose(&Vec::from_iter([first, second].into_iter().chain(tagged)), subject)
            }
            (None, _) => self.unknown_variant(&Vec::from_iter(typed), subject),
        };
        self.depth -= 1;
        outcome
    }

    /// Tries `shapes` that neither type nor tag tells apart, and blames the one that was meant.
    fn choose(&mut self, shapes: &[&'a Shape], subject: Subject<'_>) -> Outcome {
        // Of the strings that several shapes might take, only a variant's name has aliases.
        let names_variants = |shape: &&Shape| {
            let mut rules = self.table.nodes_of(shape).flat_map(|node| &node.rules);
            rules.any(|rule| matches!(rule.test, Test::Among(_)))
        };
        let is_string = type_of(subject.json) == STRING;
        let is_name = is_string && shapes.iter().all(names_variants);
        let prober = self.prober.take_if(|_| is_string);
        let was_ambiguous = self.set_ambiguous(true);
        let had_failed = mem::take(&mut self.alias_failed);
        let mut fitting = Vec::new();
        let mut meant = None;
        for &shape in shapes {
            if self.attempt(|walk| walk.shape(shape, subject)) {
                fitting.push(shape);
                if shape.branches.is_empty() {
                    break;
                }
            } else if self.alias_failed {
                // serde takes the first variant that it can read, whatever the later ones allow.
                meant = Some(shape);
                break;
            }
        }
        let rivals = |left: &Shape, right: &Shape| {
            let differs =
                |(choice, branch)| right.branches.iter().any(|it| it.0 == choice && it.1 != branch);
            left.branches.iter().copied().any(differs)
        };
        let fits = meant.is_none()
            && fitting.iter().any(|it| !fitting.iter().any(|other| rivals(it, other)));
        let is_complete = |it: &&Shape| it.required.iter().all(|key| subject.get(key).is_some());
        let outcome = match meant.or_else(|| shapes.iter().copied().find(is_complete)) {
            _ if fits => Ok(()),
            _ if is_name && fitting.is_empty() && prober.is_some() => {
                self.alias_failed = had_failed;
                self.prober = prober;
                return self.shape(shapes[0], subject);
            }
            Some(shape) if fitting.is_empty() => self.explain(shape, subject),
            _ => self.report(subject.path, NO_FIT),
        };
        self.set_ambiguous(was_ambiguous);
        self.alias_failed |= had_failed;
        self.prober = self.prober.take().or(prober);
        outcome
    }

    /// Returns what it was before.
    fn set_ambiguous(&mut self, is_ambiguous: bool) -> bool {
        self.prober.as_mut().is_some_and(|it| mem::replace(&mut it.is_ambiguous, is_ambiguous))
    }

    /// Reports why `subject` failed an attempt at `shape`. That verdict stands in any case.
    pub(super) fn explain(&mut self, shape: &'a Shape, subject: Subject<'_>) -> Outcome {
        let known = self.faults.len();
        if !self.is_quiet {
            self.shape(shape, subject)?;
        }
        if self.faults.len() > known { Ok(()) } else { self.report(subject.path, NO_FIT) }
    }

    /// For an object that has the tags of none of the `shapes`.
    fn unknown_variant(&mut self, shapes: &[&'a Shape], subject: Subject<'_>) -> Outcome {
        if let Some(outcome) = self.aliased_variant(shapes, subject) {
            return outcome;
        }
        let tags = || shapes.iter().flat_map(|it| &it.tags);
        let is_unmatched = |tag: &&Tag| {
            tag.value.is_some() && !tags().any(|it| it.key == tag.key && subject.has(it))
        };
        let Some(Tag { key, .. }) = tags().find(is_unmatched) else {
            return self.report(subject.path, NO_FIT);
        };
        if subject.get(key).is_none() {
            return self.report(subject.path, format_args!("{key:?} is a required property"));
        }
        let names = tags().filter(|it| it.key == *key).filter_map(|it| it.value.as_deref());
        let mut names = Vec::from_iter(names);
        names.sort_unstable();
        names.dedup();
        let names = Vec::from_iter(names.into_iter().map(quoted));
        let fault = format!("the value is not one of {}", listed(&names));
        self.report(&Path::Inside(subject.path, key), excerpt(&fault))
    }

    pub(super) fn shape(&mut self, shape: &'a Shape, subject: Subject<'_>) -> Outcome {
        let Subject { json, path, .. } = subject;
        self.spend(json)?;
        for node in self.table.nodes_of(shape) {
            for rule in &node.rules {
                if !rule.holds(json) && !self.serde_vouches(rule, shape, json) {
                    self.report(path, excerpt(&rule.fault))?;
                }
            }
            #[cfg(feature = "validation")]
            if let Some(Err(fault)) = node.validator.as_ref().map(|it| it.check(json)) {
                self.report(path, fault)?;
            }
            if json.starts_with('[') && (node.items.is_some() || !node.prefix_items.is_empty()) {
                let Some(items) = items(json) else { return self.report(path, NOT_JSON) };
                for (index, item) in items.iter().enumerate() {
                    if let Some(inner) = node.prefix_items.get(index).copied().or(node.items) {
                        self.value(inner, item.get(), &Path::Inside(path, &index))?;
                    }
                }
            }
        }
        if json.starts_with('{') { self.object(shape, subject) } else { Ok(()) }
    }

    /// Whether the string `json`, which breaks `rule`, is another spelling that its type knows:
    /// an alias of a variant, or a date that chrono reads.
    fn serde_vouches(&mut self, rule: &Rule, shape: &Shape, json: &str) -> bool {
        let Some(prober) = self.prober.as_mut().filter(|_| type_of(json) == STRING) else {
            return false;
        };
        match rule.test {
            Test::Among(_) => prober.is_variant(shape, json),
            Test::Format { has_lenient_types: true, .. } => {
                prober.junk_fault(shape, json).is_some()
            }
            _ => false,
        }
    }

    fn object(&mut self, shape: &'a Shape, subject: Subject<'_>) -> Outcome {
        let claims = self.claims(shape, subject)?;
        let aliases = Vec::from_iter(claims.iter().filter(|it| it.is_sure));
        for key in &shape.required {
            if subject.get(key).is_none() && !aliases.iter().any(|it| it.field == key) {
                self.report(subject.path, format_args!("{key:?} is a required property"))?;
            }
        }
        for (key, value) in subject.members() {
            if !aliases.iter().any(|it| it.key == key) {
                self.member(shape, key, value, subject.path)?;
            }
        }
        for Claim { field, node, key, value, is_sure } in claims {
            if value == "null" && !shape.required.iter().any(|it| it == field) {
                continue;
            }
            let path = &Path::Inside(subject.path, &field);
            let known = self.faults.len();
            let outcome = self.value(node, value, path);
            self.alias_failed |= outcome.is_err();
            if let Some(fault) = self.faults.get_mut(known).filter(|_| !is_sure) {
                fault.push_str(&format!(" (`{}` may be another name for `{field}`)", excerpt(key)));
            }
            outcome?;
        }
        Ok(())
    }

    fn member(&mut self, shape: &'a Shape, key: &str, value: &str, outer: &Path<'_>) -> Outcome {
        let path = &Path::Inside(outer, &key);
        let table = self.table;
        let mut is_evaluated = false;
        for node in table.nodes_of(shape) {
            let matching = node.patterns.iter().filter(|it| it.0.is_match(key)).map(|it| it.1);
            let mut is_described = false;
            for inner in node.properties.get(key).copied().into_iter().chain(matching) {
                is_described = true;
                self.value(inner, value, path)?;
            }
            if let Some(rest) = node.additional.filter(|_| !is_described) {
                self.other_member(rest, key, value, outer)?;
            }
            is_evaluated |= is_described || node.additional.is_some();
        }
        for rest in table.nodes_of(shape).filter(|_| !is_evaluated).filter_map(|it| it.unevaluated)
        {
            self.other_member(rest, key, value, outer)?;
        }
        Ok(())
    }

    fn other_member(&mut self, node: NodeId, key: &str, value: &str, outer: &Path<'_>) -> Outcome {
        if self.table.types(node) != 0 {
            return self.value(node, value, &Path::Inside(outer, &key));
        }
        let key = excerpt(key);
        self.report(
            outer,
            format_args!("Additional properties are not allowed ('{key}' was unexpected)"),
        )
    }
}
