//! Finds the skills in a [`Tree`], checks them, and works out all that clients can ask for.

use std::collections::BTreeMap;

use mcp_engine::wire::Resource;

use super::{
    LoadError, LoadFault,
    file::{File, uri_of},
    tree::{Tree, ancestors, split},
};
use crate::{
    Frontmatter,
    wire::{
        DIRECTORY_MIME_TYPE, MAX_SKILL_BYTES, MAX_SKILL_FILES, SKILL_FILE, Skill, SkillResources,
    },
};

pub(super) struct Catalog {
    /// Sorted by URI.
    pub(super) skills: Vec<Skill>,
    pub(super) files: Vec<File>,
    /// The children of each directory, by its URI. They are sorted by theirs.
    pub(super) directories: BTreeMap<String, Vec<Resource>>,
}

impl Catalog {
    pub(super) fn new(mut tree: Tree) -> Result<Self, LoadError> {
        let frontmatters = find_skills(&tree)?;
        let mut files = BTreeMap::new();
        for (path, bytes) in std::mem::take(&mut tree.files) {
            if !ancestors(&path).any(|directory| frontmatters.contains_key(directory)) {
                return Err(tree.error(&path, LoadFault::OutsideSkill));
            }
            let (directory, name) = split(&path);
            let frontmatter = frontmatters.get(directory).filter(|_| name == SKILL_FILE);
            let file = File::new(&path, bytes, frontmatter);
            files.insert(path, file);
        }
        let mut skills = Vec::new();
        for (directory, frontmatter) in frontmatters {
            let resources =
                manifest(&directory, &files).map_err(|it| tree.error(&directory, it))?;
            let uri = uri_of(&format!("{directory}/{SKILL_FILE}"));
            skills.push(Skill { uri, frontmatter, resources });
        }
        skills.sort_by(|a, b| a.uri.cmp(&b.uri));
        let directories = list_directories(&tree, &files);
        Ok(Self { skills, directories, files: files.into_values().collect() })
    }
}

/// The frontmatter of each skill, by its directory.
fn find_skills(tree: &Tree) -> Result<BTreeMap<String, Frontmatter>, LoadError> {
    let mut found = BTreeMap::new();
    for (path, bytes) in &tree.files {
        let (directory, SKILL_FILE) = split(path) else { continue };
        let frontmatter = Frontmatter::parse(bytes).map_err(|cause| tree.error(path, cause))?;
        let fault = match split(directory) {
            (_, "") => LoadFault::OutsideSkill,
            (_, name) if name != frontmatter.name => {
                LoadFault::NameMismatch { name: frontmatter.name, directory: name.into() }
            }
            _ => {
                found.insert(directory.to_owned(), frontmatter);
                continue;
            }
        };
        return Err(tree.error(path, fault));
    }
    if found.is_empty() {
        return Err(LoadError { path: tree.origin.clone(), fault: LoadFault::NoSkills });
    }
    Ok(found)
}

/// Every file below `directory`, those of nested skills too ("Resources").
fn manifest(directory: &str, files: &BTreeMap<String, File>) -> Result<SkillResources, LoadFault> {
    let prefix = format!("{directory}/");
    let below = files.range(prefix.clone()..).take_while(|(path, _)| path.starts_with(&prefix));
    let entries = Vec::from_iter(below.map(|(_, file)| file.entry.clone()));
    let bytes: u64 = entries.iter().map(|entry| entry.size).sum();
    if entries.len() > MAX_SKILL_FILES || bytes > MAX_SKILL_BYTES {
        return Err(LoadFault::SkillTooLarge);
    }
    Ok(SkillResources::Listed(entries))
}

fn list_directories(
    tree: &Tree,
    files: &BTreeMap<String, File>,
) -> BTreeMap<String, Vec<Resource>> {
    let mut listings =
        BTreeMap::from_iter(tree.directories.iter().map(|it| (uri_of(it), Vec::new())));
    let directories = tree.directories.iter().map(|path| {
        (path, Resource::new(uri_of(path), split(path).1).mime_type(DIRECTORY_MIME_TYPE))
    });
    for (path, child) in directories.chain(files.iter().map(|(path, file)| (path, file.listed()))) {
        if let Some(listing) = listings.get_mut(&uri_of(split(path).0)) {
            listing.push(child);
        }
    }
    for listing in listings.values_mut() {
        listing.sort_by(|a, b| a.uri.cmp(&b.uri));
    }
    listings
}
