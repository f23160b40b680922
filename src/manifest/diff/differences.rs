//! Describes what changed between two manifest files, under each of their profiles.

use std::path::Path;

use anyhow::Result;
use indexmap::IndexSet;

use super::canonical::CanonicalManifest;
use super::change::ValueChange;
use super::comparability::incomparable_keys;
use super::find_changes::find_changes;
use super::warning_rules::{VariableUses, warning_for};
use crate::manifest::default_collector::DefaultCollector;
use crate::manifest::loading::{FileSource, Layers, Overrides};
use crate::manifest::relative_paths::rebase_paths;
use crate::manifest::schema::SCHEMA;
use crate::manifest::typed_strings::{find_typed_strings, render_constants};

/// The changes under one profile, as sentences.
#[derive(Default)]
pub struct Differences {
    pub profile: Option<String>,
    /// The changes that a reviewer must not miss.
    pub warnings: Vec<String>,
    /// Those of `warnings` after which a pass may mean less.
    pub weakenings: Vec<String>,
    pub other_changes: Vec<String>,
    /// The changed keys that keep earlier results from serving as a baseline.
    pub incomparable: Vec<String>,
}

impl Differences {
    fn add_weakening(&mut self, warning: String) {
        self.weakenings.push(warning.clone());
        self.warnings.push(warning);
    }
}

/// A manifest file, on disk or in a git revision.
type ManifestLocation<'a> = (&'a FileSource, &'a Path);

/// Compares two manifests once their `extends` are resolved. Neither has to be valid.
///
/// With `only_profile`, the result has one entry, for that profile. Otherwise its first entry has
/// the changes without any profile, and each further one has what a profile changes besides those.
pub fn between(
    old: ManifestLocation,
    new: ManifestLocation,
    only_profile: Option<&String>,
) -> Result<Vec<Differences>> {
    let (old_base, old_profiles) = load_canonical(old, only_profile)?;
    let (new_base, new_profiles) = load_canonical(new, only_profile)?;
    let base_changes = find_changes(&old_base, &new_base);
    let mut base = describe(only_profile, &base_changes, &old_base, &new_base);
    if only_profile.is_some() {
        return Ok(vec![base]);
    }

    let base_changes: IndexSet<ValueChange> = base_changes.into_iter().collect();
    let mut by_profile = Vec::new();
    let profiles: IndexSet<&String> = old_profiles.iter().chain(&new_profiles).collect();
    for profile in profiles {
        if !new_profiles.contains(profile) {
            base.add_weakening(format!("Profile removed: {profile}."));
            continue;
        }
        let is_new = !old_profiles.contains(profile);
        if is_new {
            base.other_changes
                .push(format!("Profile added: {profile}."));
        }
        // A new profile is compared with the old manifest without any profile.
        let old_profile = if is_new { None } else { Some(profile) };
        let (old_manifest, _) = load_canonical(old, old_profile)?;
        let (new_manifest, _) = load_canonical(new, Some(profile))?;
        let mut changes = find_changes(&old_manifest, &new_manifest);
        changes.retain(|change| !base_changes.contains(change));
        let mut differences = describe(Some(profile), &changes, &old_manifest, &new_manifest);
        // A new profile has no earlier results that could become incomparable.
        if is_new {
            differences.incomparable.clear();
            // Nor does any existing job use it.
            differences.weakenings.clear();
        }
        by_profile.push(differences);
    }
    Ok(std::iter::once(base).chain(by_profile).collect())
}

/// Returns the canonical form of a manifest under `profile`, and the names of all its profiles.
fn load_canonical(
    (file_source, path): ManifestLocation,
    profile: Option<&String>,
) -> Result<(CanonicalManifest, IndexSet<String>)> {
    let overrides = Overrides {
        place: file_source.clone(),
        profile: profile.cloned(),
        ..Overrides::default()
    };
    let mut layers = Layers::read(path, &overrides, &SCHEMA)?;
    let mut strings = find_typed_strings(&layers.root);
    let vars = layers.vars_scope();
    // Its problems are ignored: a template that cannot be rendered is compared as it is written.
    render_constants(&mut layers.root, &mut strings, &vars);
    rebase_paths(&mut layers, &mut strings);
    Ok((
        CanonicalManifest::new(&layers.root),
        layers.profiles.into_iter().collect(),
    ))
}

fn describe(
    profile: Option<&String>,
    changes: &[ValueChange],
    old: &CanonicalManifest,
    new: &CanonicalManifest,
) -> Differences {
    let mut differences = Differences {
        profile: profile.cloned(),
        incomparable: incomparable_keys(&old.json, &new.json),
        ..Differences::default()
    };
    let variable_uses = VariableUses::in_either(&old.json, &new.json);
    for change in changes {
        match warning_for(change, &old.json, &variable_uses) {
            Some(warning) if warning.may_prove_less() => {
                differences.add_weakening(format!("{warning}: {change}."));
            }
            Some(warning) => differences.warnings.push(format!("{warning}: {change}.")),
            None => differences.other_changes.push(format!("{change}.")),
        }
    }
    // A gate on `cpu` would from now on judge whatever has taken that name.
    if let DefaultCollector::NameTaken(name) = DefaultCollector::of(&new.json)
        && !matches!(
            DefaultCollector::of(&old.json),
            DefaultCollector::NameTaken(_)
        )
        && !changes.is_empty()
    {
        let warning =
            format!("Default process collector no longer added: the name {name} is taken.");
        differences.add_weakening(warning);
    }
    differences
}
