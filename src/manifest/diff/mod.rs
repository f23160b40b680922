//! What changed between two manifests, once `extends` and profiles are resolved.

mod alarms;

use std::path::Path;

use anyhow::Result;
use indexmap::IndexSet;
use serde_json::{Map, Value};

use super::canonical::{Canonical, canonical, method_differences, same};
use super::layers::{Layers, Overrides};
use super::node::KeyPath;
use super::reading::FileSource;
use super::texts;
use crate::template::Scope;

/// One value that is new, gone or other.
#[derive(Clone, PartialEq)]
struct Change {
    at: KeyPath,
    old: Option<Value>,
    new: Option<Value>,
}

/// The changes under one profile, in words.
#[derive(Default)]
pub struct Differences {
    pub profile: Option<String>,
    /// What a reviewer must not miss.
    pub warnings: Vec<String>,
    pub other_changes: Vec<String>,
    /// The keys for which results from before cannot be gated against.
    pub incomparable: Vec<String>,
}

type Side<'a> = (&'a FileSource, &'a Path);

fn resolved((place, path): Side, profile: Option<&String>) -> Result<(Canonical, Vec<String>)> {
    let overrides = Overrides {
        place: place.clone(),
        profile: profile.cloned(),
        ..Overrides::default()
    };
    let Layers {
        sources,
        mut root,
        profiles,
    } = Layers::read(path, &overrides)?;
    let (mut found, constants) = (
        texts::find(&root),
        Scope::new(&sources[0].dir, true).with("vars", root.to_json().get("vars")),
    );
    texts::render_constants(&mut root, &mut found, &constants);
    texts::rebase_paths(&mut root, &mut found, &sources);
    Ok((canonical(&root), profiles))
}

/// Without a profile first, and then what each profile changes besides. Or just with the profile `only`.
pub fn between(old: Side, new: Side, only: Option<&String>) -> Result<Vec<Differences>> {
    let ((before, old_profiles), (now, new_profiles)) =
        (resolved(old, only)?, resolved(new, only)?);
    let shared = changes(&before, &now);
    let mut all = vec![describe(only, &shared, &before, &now)];
    for profile in old_profiles
        .iter()
        .chain(&new_profiles)
        .filter(|_| only.is_none())
        .collect::<IndexSet<_>>()
    {
        if !new_profiles.contains(profile) {
            all[0].warnings.push(format!("Profile removed: {profile}."));
            continue;
        }
        let is_new = !old_profiles.contains(profile);
        all[0]
            .other_changes
            .extend(is_new.then(|| format!("The profile {profile} is new.")));
        let (before, now) = (
            resolved(old, Some(profile).filter(|_| !is_new))?.0,
            resolved(new, Some(profile))?.0,
        );
        let own: Vec<Change> = changes(&before, &now)
            .into_iter()
            .filter(|change| !shared.contains(change))
            .collect();
        let mut found = describe(Some(profile), &own, &before, &now);
        found.incomparable.retain(|_| !is_new);
        all.push(found);
    }
    Ok(all)
}

fn describe(
    profile: Option<&String>,
    changes: &[Change],
    old: &Canonical,
    new: &Canonical,
) -> Differences {
    let mut found = Differences {
        profile: profile.cloned(),
        ..Differences::default()
    };
    for change in changes {
        match alarms::of(change, &old.json, &new.json) {
            Some(alarm) => found.warnings.push(format!("{alarm}: {change}.")),
            None => found.other_changes.push(format!("{change}.")),
        }
    }
    found.incomparable = method_differences(&old.json, &new.json);
    let differs = |key: &&str| old.json.get(key) != new.json.get(key);
    found.incomparable.extend(
        ["name", "inputs", "suite"]
            .into_iter()
            .filter(differs)
            .map(String::from),
    );
    found
}

fn changes(old: &Canonical, new: &Canonical) -> Vec<Change> {
    let mut found = Vec::new();
    compare(
        &KeyPath::default(),
        Some(&old.json),
        Some(&new.json),
        &mut found,
    );
    for Change {
        at,
        old: before,
        new: now,
    } in &mut found
    {
        let default = [old, new]
            .into_iter()
            .find_map(|side| side.defaults.get(&at.pointer()));
        [before, now]
            .into_iter()
            .for_each(|value| *value = value.take().or(default.cloned()));
    }
    found
}

fn compare(at: &KeyPath, old: Option<&Value>, new: Option<&Value>, found: &mut Vec<Change>) {
    let keys: Vec<&str> = at.0.iter().map(String::as_str).collect();
    // A table that only groups keys is there whether it is written or not.
    let groups = match keys[..] {
        [section] => !matches!(section, "launch" | "attach" | "suite"),
        [.., "stop" | "vars" | "env" | "groups" | "minimums"] => true,
        _ => false,
    };
    let (no_keys, no_items) = (Value::Object(Map::new()), Value::Array(Vec::new()));
    let empty_like = |other: Option<&Value>| match other? {
        Value::Object(_) if groups => Some(&no_keys),
        Value::Array(_) if groups => Some(&no_items),
        _ => None,
    };
    let is_set = matches!(
        keys[..],
        ["requires" | "not_covered" | "secrets"] | ["matrix", _] | [_, _, "phases"]
    );
    let mut changed = |old: Option<&Value>, new: Option<&Value>| {
        found.push(Change {
            at: at.clone(),
            old: old.cloned(),
            new: new.cloned(),
        })
    };
    match (old.or(empty_like(new)), new.or(empty_like(old))) {
        (Some(Value::Object(old)), Some(Value::Object(new)))
            if old.get("kind") == new.get("kind") || keys.last() == Some(&"vars") =>
        {
            let order = |of: &Map<String, Value>| {
                of.keys()
                    .filter(|key| old.contains_key(*key) && new.contains_key(*key))
                    .cloned()
                    .collect::<Value>()
            };
            // Services start in the order in which they are written.
            if keys == ["services"] && order(old) != order(new) {
                changed(Some(&order(old)), Some(&order(new)));
            }
            for key in old.keys().chain(new.keys()).collect::<IndexSet<_>>() {
                compare(&at.join(key), old.get(key), new.get(key), found);
            }
        }
        (Some(Value::Array(old)), Some(Value::Array(new))) if is_set => {
            if old.iter().any(|item| !new.contains(item))
                || new.iter().any(|item| !old.contains(item))
            {
                changed(Some(&old.clone().into()), Some(&new.clone().into()));
            }
        }
        (Some(Value::Array(old)), Some(Value::Array(new)))
            if old.iter().chain(new).all(Value::is_object) =>
        {
            if old.len() == new.len() {
                old.iter()
                    .zip(new)
                    .enumerate()
                    .for_each(|(index, (old, new))| {
                        compare(&at.join(index), Some(old), Some(new), found)
                    });
                return;
            }
            // With an item more or less, what is the same at both ends is left out.
            let start = old
                .iter()
                .zip(new)
                .take_while(|(old, new)| old == new)
                .count();
            let end = old[start..]
                .iter()
                .rev()
                .zip(new[start..].iter().rev())
                .take_while(|(old, new)| old == new)
                .count();
            let [old, new] = [old, new].map(|items| &items[start..items.len() - end]);
            for index in 0..old.len().max(new.len()) {
                compare(
                    &at.join(start + index),
                    old.get(index),
                    new.get(index),
                    found,
                );
            }
        }
        (Some(old), Some(new)) if same(old, new) => {}
        (old, new) => changed(old, new),
    }
}

impl std::fmt::Display for Change {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let shown = |value: &Value| match value
            .as_str()
            .and_then(|text| text.parse::<crate::units::Quantity>().ok())
        {
            Some(found)
                if found.unit.has_prefixes() || found.unit == crate::units::Unit::percent() =>
            {
                crate::units::Scale::new(&found.unit, found.value).format_short(found.value)
            }
            _ => toml::Value::try_from(value)
                .map(|value| value.to_string())
                .unwrap_or_default(),
        };
        let key = self.at.0.join(".");
        match (self.old.as_ref().map(shown), self.new.as_ref().map(shown)) {
            (Some(old), Some(new)) => write!(f, "{key} was {old}, and is {new}"),
            (Some(old), None) => write!(f, "{key} is gone; it was {old}"),
            (None, new) => write!(f, "{key} is new: {}", new.unwrap_or_default()),
        }
    }
}
