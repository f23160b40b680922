//! Reading a manifest's layers and merging them: `extends` < the file < the profile < the command line.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::diagnostic::{InvalidManifest, Source, suggest};
use super::node::{Content, KeyPath, Node, key_path};
use super::reading::FileSource;
use super::types::BASELINE;

const MOST_SOURCES: usize = 32;

/// What the command line changes.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    pub place: FileSource,
    pub profile: Option<String>,
    /// What a suite lays over the profile.
    pub layer: Option<Source>,
    /// Stored results take the place of the baseline arm.
    pub stored_baseline: bool,
    /// Keys with their values, as typed.
    pub sets: Vec<(String, String)>,
    /// Arms with their paths.
    pub artifacts: Vec<(String, String)>,
}

pub struct Layers {
    /// The applied file is the first.
    pub sources: Vec<Source>,
    pub root: Node,
    /// The names of the profiles that there are.
    pub profiles: Vec<String>,
}

impl Layers {
    pub fn read(path: &Path, overrides: &Overrides) -> Result<Self> {
        let mut sources = Vec::new();
        let (place, here) = (
            &overrides.place,
            std::env::current_dir().context("cannot find the working directory")?,
        );
        let whole = place
            .locate(&here, path)
            .with_context(|| format!("cannot read {}", place.name(path)))?;
        let mut root = read_file(place, path, whole, &mut sources, &mut Vec::new())?;
        let mut profiles = root.take("profiles");
        let names: Vec<String> = profiles
            .iter()
            .flat_map(Node::entries)
            .map(|(name, _)| name)
            .collect();
        let not_a_table = |node: &&Node| !matches!(node.content, Content::Table(_));
        if let Some(node) = profiles
            .iter()
            .flat_map(|all| [all].into_iter().chain(all.entries().map(|(_, one)| one)))
            .find(not_a_table)
        {
            bail!(InvalidManifest::at(
                &sources,
                &node.origin,
                "a profile is a table, as in [profiles.release.protocol]"
            ));
        }
        if let Some(name) = &overrides.profile {
            let profile = profiles.as_mut().and_then(|profiles| profiles.take(name));
            let hint = || suggest(name, names.iter().map(String::as_str));
            root.merge(profile.with_context(|| {
                format!("{} has no profile `{name}`{}", path.display(), hint())
            })?);
        }
        let mut layers = Self {
            sources,
            root,
            profiles: names,
        };
        if let Some(layer) = &overrides.layer {
            layers
                .root
                .merge(parse(layer.clone(), &mut layers.sources)?);
        }
        for (key, value) in &overrides.sets {
            layers.set(key, value)?;
        }
        // Those of a suite are for its scenarios.
        let own = if layers.root.get("suite").is_some() {
            &[][..]
        } else {
            &overrides.artifacts
        };
        for (arm, path) in own {
            layers.set_artifact(arm, path)?;
        }
        if overrides.stored_baseline || layers.root.get("history").is_some() {
            layers.drop_baseline()?;
        }
        Ok(layers)
    }

    pub fn alone(source: Source) -> Result<Self> {
        let mut sources = Vec::new();
        let root = parse(source, &mut sources)?;
        Ok(Self {
            sources,
            root,
            profiles: Vec::new(),
        })
    }

    /// Leaves the other arms, if there are any, each with the path that it had from the baseline.
    fn drop_baseline(&mut self) -> Result<()> {
        let name = self
            .root
            .get("baseline")
            .and_then(Node::text)
            .unwrap_or(BASELINE)
            .to_owned();
        self.root
            .get_mut("protocol")
            .and_then(|protocol| protocol.take("control"));
        let Some(Content::Table(arms)) =
            self.root.get_mut("artifacts").map(|arms| &mut arms.content)
        else {
            return Ok(());
        };
        let Some(mut baseline) = (arms.len() > 1).then(|| arms.shift_remove(&name)).flatten()
        else {
            return Ok(());
        };
        let path = baseline.take("path");
        for arm in arms.values_mut() {
            if let (Content::Table(keys), Some(path)) = (&mut arm.content, &path) {
                keys.entry("path".into()).or_insert(path.clone());
            }
        }
        let first = arms.keys().next().cloned().unwrap_or_default();
        self.overlay("--baseline", format!("baseline = {}", quote(&first)))
    }

    fn set(&mut self, key: &str, typed: &str) -> Result<()> {
        let mut keys = KeyPath::default();
        let probe = Node::parse(&format!("{key} = 0"), 0)
            .ok()
            .with_context(|| format!("--set: `{key}` is not a key"))?;
        while let Some((key, _)) = probe.nearest(&keys).entries().next() {
            keys = keys.join(key);
        }
        // Text stays text: a version 1.10 or a commit 12e45 is not a number, and a string is not made one.
        let replaces_text = self
            .root
            .find(&keys)
            .is_some_and(|old| old.text().is_some());
        let parsed = typed.parse::<toml::Value>().ok();
        let is_toml = match &parsed {
            Some(toml::Value::String(_)) => true,
            Some(toml::Value::Array(_) | toml::Value::Table(_)) => !replaces_text,
            Some(scalar) => !replaces_text && scalar.to_string() == typed,
            // A slip in an array gets TOML's own message.
            None => !replaces_text && typed.starts_with('['),
        };
        self.overlay(
            "--set",
            format!(
                "{key} = {}",
                if is_toml { typed.into() } else { quote(typed) }
            ),
        )
    }

    fn set_artifact(&mut self, arm: &str, path: &str) -> Result<()> {
        let arms: Vec<String> = self
            .root
            .find(&key_path!["artifacts"])
            .into_iter()
            .flat_map(Node::entries)
            .map(|(name, _)| name)
            .collect();
        // A slip in a name must not add an arm and leave the intended one as it was.
        let usual = [BASELINE, "candidate"].contains(&arm)
            && arms
                .iter()
                .all(|known| [BASELINE, "candidate"].contains(&known.as_str()));
        let known = usual || arms.iter().any(|known| known == arm);
        ensure!(
            known,
            "--artifact: there is no arm `{arm}`{}",
            suggest(arm, arms.iter().map(String::as_str))
        );
        self.overlay(
            "--artifact",
            format!(
                "artifacts.{}.path = {}",
                quote(arm),
                quote(&crate::template::escape_literal(path))
            ),
        )
    }

    pub fn overlay(&mut self, option: &str, text: String) -> Result<()> {
        let dir = std::env::current_dir().context("cannot find the working directory")?;
        self.root.merge(parse(
            Source {
                name: option.into(),
                text,
                dir,
            },
            &mut self.sources,
        )?);
        Ok(())
    }
}

pub fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn parse(source: Source, sources: &mut Vec<Source>) -> Result<Node, InvalidManifest> {
    let node = Node::parse(&source.text, sources.len());
    sources.push(source);
    node.map_err(|(origin, message)| InvalidManifest::at(sources, &origin, &message))
}

/// The file over whatever it extends. `chain` holds the files that led to it.
fn read_file(
    place: &FileSource,
    shown: &Path,
    whole: PathBuf,
    sources: &mut Vec<Source>,
    chain: &mut Vec<PathBuf>,
) -> Result<Node> {
    let name = place.name(shown);
    let text = place
        .read(&whole)
        .with_context(|| format!("cannot read {name}"))?;
    let dir = whole.parent().unwrap_or(&whole).to_owned();
    let mut node = parse(
        Source {
            name,
            text,
            dir: dir.clone(),
        },
        sources,
    )?;
    let Some(extends) = node.take("extends") else {
        return Ok(node);
    };

    chain.push(whole);
    let parents = if let Content::Array(parents) = extends.content {
        parents
    } else {
        vec![extends]
    };
    let mut base: Option<Node> = None;
    for parent in parents {
        let refuse = |message: &str| InvalidManifest::at(sources, &parent.origin, message);
        let name = parent
            .text()
            .ok_or_else(|| refuse("`extends` is a path, or an array of paths"))?;
        if !name.ends_with(".toml") {
            bail!(refuse("only a `.toml` file can be extended"));
        }
        let whole = place
            .locate(&dir, name.as_ref())
            .map_err(|error| refuse(&format!("cannot read this file: {error}")))?;
        if chain.contains(&whole) {
            bail!(refuse("`extends` goes round in a loop"));
        }
        if sources.len() >= MOST_SOURCES {
            bail!(refuse(&format!(
                "a scenario may be made of {MOST_SOURCES} files at most"
            )));
        }
        let shown = std::env::current_dir()
            .ok()
            .and_then(|here| whole.strip_prefix(here).ok())
            .unwrap_or(&whole);
        let layer = read_file(place, shown, whole.clone(), sources, chain)?;
        match &mut base {
            Some(base) => base.merge(layer),
            None => base = Some(layer),
        }
    }
    chain.pop();
    let Some(mut base) = base else {
        return Ok(node);
    };
    base.origin = node.origin.clone();
    base.merge(node);
    Ok(base)
}
