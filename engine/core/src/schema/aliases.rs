//! Decides whose checks apply to a value under a name that the schema does not publish. Where
//! probes cannot tell, the value must pass the checks of every field or variant that it may be.

use super::{
    probes::{Change, JUNK},
    table::{NodeId, Shape, Tag},
    values::{ARRAY, OBJECT, STRING, member, object, quoted, type_of},
    walk::{Outcome, Path, Stop, Subject, Walk},
};
use crate::codec::as_text;

/// An unknown key whose value is, or may be, that of a published field that is absent.
pub(super) struct Claim<'a> {
    pub(super) field: &'a str,
    pub(super) node: NodeId,
    pub(super) key: &'a str,
    pub(super) value: &'a str,
    pub(super) is_sure: bool,
}

enum Ownership {
    Proven,
    Possible,
    Disproven,
}

impl<'a> Walk<'a> {
    /// The members of `subject` that must pass the checks of a field with another name.
    pub(super) fn claims<'s>(
        &mut self,
        shape: &'s Shape,
        subject: Subject<'s>,
    ) -> Result<Vec<Claim<'s>>, Stop>
    where
        'a: 's,
    {
        let table = self.table;
        let unknown = || subject.members().filter(|(key, _)| !table.publishes(shape, key));
        let fields = || table.nodes_of(shape).flat_map(|node| &node.properties);
        let absent = || fields().filter(|(name, _)| subject.get(name).is_none());
        let mut claims = Vec::new();
        if unknown().next().is_none() || absent().next().is_none() {
            return Ok(claims);
        }
        let Some(prober) = &mut self.prober else {
            self.met_unknown_key = true;
            return Ok(claims);
        };
        let mut keys = Vec::from_iter(unknown().map(|(key, _)| key));
        keys.sort_unstable();
        let is_ambiguous = prober.is_ambiguous;
        if !is_ambiguous {
            if prober.takes_all(Change::Unreadable, shape, subject, &keys) {
                return Ok(claims);
            }
            // The answers are kept, so a flattened map costs one probe and not one for each key.
            prober.takes_all(Change::Repeated, shape, subject, &keys);
        }
        let rest = table.nodes_of(shape).find_map(|it| it.additional.or(it.unevaluated));
        let is_closed = rest.is_some_and(|it| table.types(it) == 0);
        for (field, &node) in absent() {
            let is_required = shape.required.contains(field);
            // serde also reads a struct from an array.
            let types = table.types(node);
            let readable = if types & OBJECT == 0 { types } else { types | ARRAY };
            for (key, value) in unknown() {
                let is_readable = readable & type_of(value) != 0;
                let is_harmless = !is_required
                    && rest.is_none()
                    && !value.starts_with(['[', '{'])
                    && self.attempt(|walk| walk.value(node, value, &Path::Root));
                if is_harmless || is_ambiguous && !is_readable {
                    continue;
                }
                let mut claim = Claim { field, node, key, value, is_sure: false };
                match self.ownership(shape, subject, &claim, is_closed) {
                    Some(Ownership::Proven) => claim.is_sure = true,
                    Some(Ownership::Possible) if is_readable => {}
                    Some(_) => continue,
                    None => {
                        self.alias_failed |= !is_required;
                        let fault = "too many unknown keys could be other names for this field";
                        return self
                            .report(&Path::Inside(subject.path, field), fault)
                            .and(Err(Stop));
                    }
                }
                claims.push(claim);
            }
        }
        Ok(claims)
    }

    /// Whether the key of `claim` names its field, or `None` if no probes are left.
    fn ownership(
        &mut self,
        shape: &Shape,
        subject: Subject<'_>,
        claim: &Claim<'_>,
        is_closed: bool,
    ) -> Option<Ownership> {
        let Claim { field, node, key, .. } = *claim;
        let prober = self.prober.as_mut()?;
        let is_ambiguous = prober.is_ambiguous;
        let mut ask = |change, place: &[NodeId], name, names: &[&str]| {
            prober.ask_under(prober.question(change, place, name), subject, key, names)
        };
        if !is_ambiguous {
            match ask(Change::Repeated, &shape.nodes, key, &[key, key])? {
                Err(fault) if fault.starts_with("duplicate field `") => {
                    let is_owner = fault.starts_with(&format!("duplicate field `{field}`"));
                    return Some(if is_owner { Ownership::Proven } else { Ownership::Disproven });
                }
                // A flattened `Option` swallows faults, so one must be seen to come through.
                Ok(()) if ask(Change::FieldRepeated, &[node], field, &[field, field])?.is_err() => {
                    return Some(Ownership::Disproven);
                }
                _ => {}
            }
        }
        // An untagged enum does not say what is wrong. But an alias can give way to the name of
        // its field, and cannot stand beside it.
        if ask(Change::Renamed, &[node], key, &[field])?.is_err() {
            return Some(Ownership::Disproven);
        }
        // Nor can the field of another variant, where unknown keys are denied.
        let clashes = !(is_ambiguous && is_closed)
            && ask(Change::Beside, &[node], key, &[key, field])?.is_err();
        Some(if clashes { Ownership::Proven } else { Ownership::Possible })
    }

    /// Checks an object whose tag is an alias, if it is. serde never says of which variant, so
    /// the object must fit each of the `shapes` whose own tag serde would take in its place.
    pub(super) fn aliased_variant(
        &mut self,
        shapes: &[&'a Shape],
        subject: Subject<'_>,
    ) -> Option<Outcome> {
        let mut fits_one = false;
        for &shape in shapes {
            let Some((tag, key, value)) = self.alias_of_tag(shape, shapes, subject) else {
                continue;
            };
            let name = tag.value.as_deref().map(quoted);
            let published = (tag.key.as_str(), name.as_deref().unwrap_or(value));
            let retagged = Subject { retagged: Some((key, published)), ..subject };
            let alias = if name.is_some() { value } else { key };
            let prober = self.prober.as_mut()?;
            let question = prober.question(Change::Retagged, &shape.nodes, alias);
            if prober.answers.contains_key(&question) {
                continue;
            }
            let outer = std::mem::replace(&mut prober.scope, question.2.clone());
            let had_failed = self.alias_failed;
            let fits = self.attempt(|walk| walk.shape(shape, retagged));
            self.alias_failed = had_failed;
            let mut outcome = None;
            if !fits {
                let changed = || object(retagged.members().map(|it| member(it.0, it.1)));
                let prober = self.prober.as_mut()?;
                match prober.probe(subject.json, changed) {
                    Some(Err(_)) if prober.is_ambiguous => {}
                    Some(Err(fault)) => drop(prober.answers.insert(question, Err(fault))),
                    _ => {
                        outcome = Some(self.explain(shape, retagged));
                        self.alias_failed = true;
                    }
                }
            }
            self.prober.as_mut()?.scope = outer;
            if outcome.is_some() {
                return outcome;
            }
            fits_one |= fits;
        }
        fits_one.then_some(Ok(()))
    }

    /// The one tag of `shape` that `subject` lacks, and the member that has an alias in its stead.
    fn alias_of_tag<'s>(
        &mut self,
        shape: &'a Shape,
        shapes: &[&Shape],
        subject: Subject<'s>,
    ) -> Option<(&'a Tag, &'s str, &'s str)> {
        let tag = only(shape.tags.iter().filter(|it| !subject.has(it)))?;
        let prober = self.prober.as_mut()?;
        if tag.value.is_some() {
            let (key, value) =
                subject.members().find(|it| it.0 == tag.key && type_of(it.1) == STRING)?;
            let name = as_text(value)?;
            let mut tags = shapes.iter().flat_map(|it| &it.tags);
            let is_published = tags.any(|it| it.key == key && it.value.as_deref() == Some(&name));
            return (!is_published && prober.is_variant(shape, value)).then_some((tag, key, value));
        }
        let is_published = |key| shapes.iter().any(|it| self.table.publishes(it, key));
        let (key, value) = only(subject.members().filter(|it| !is_published(it.0)))?;
        let question = prober.question(Change::Junk, &shape.nodes, key);
        prober.ask_under(question, subject, key, &[JUNK])?.is_err().then_some((tag, key, value))
    }
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}
