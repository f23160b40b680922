//! Checks the `files` section, above all that nothing is written outside a run's fresh home.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use crate::manifest::key_path::key_path;
use crate::manifest::problem::Problem;
use crate::manifest::types::Scenario;

pub(super) fn check_home_files(scenario: &Scenario, problems: &mut Vec<Problem>) {
    let mut links_by_path: HashMap<PathBuf, Vec<&String>> = HashMap::new();
    for (name, file) in &scenario.files {
        if file.link.is_some()
            && let Some(path) = path_inside_home(name)
        {
            links_by_path.entry(path).or_default().push(name);
        }
    }
    for (name, file) in &scenario.files {
        let at = key_path!["files", name];
        let path = path_inside_home(name);
        if path.is_none() {
            let message = "this must be a relative path inside the run's home directory, such as \
                \".config/app.json\"";
            problems.push(Problem::in_key(at.clone(), message));
        }
        let sources_given = usize::from(file.content.is_some())
            + usize::from(file.copy.is_some())
            + usize::from(file.link.is_some());
        if sources_given != 1 {
            let message = "set exactly one of `content`, `copy` and `link`";
            problems.push(Problem::in_key(at.clone(), message));
        }
        if let Some(path) = &path
            && path
                .ancestors()
                .filter_map(|ancestor| links_by_path.get(ancestor))
                .flatten()
                .any(|link_name| *link_name != name)
        {
            let message = "this path is inside a `link`, so it would be written outside the \
                run's home directory";
            problems.push(Problem::in_key(at.clone(), message));
        }
        if file.executable && file.link.is_some() {
            let message = "`executable` cannot be used with `link`, because it would change the \
                original file";
            problems.push(Problem::in_key(at.join("executable"), message));
        }
    }
}

/// A key of `files` as a path without any `.` in it. `None` if it is empty or absolute, contains
/// `..`, or starts with `~`.
fn path_inside_home(name: &str) -> Option<PathBuf> {
    if name.starts_with('~') {
        return None;
    }
    let mut path = PathBuf::new();
    for component in Path::new(name).components() {
        match component {
            Component::Normal(part) => path.push(part),
            Component::CurDir => {}
            Component::ParentDir | Component::RootDir | Component::Prefix(_) => return None,
        }
    }
    if path.as_os_str().is_empty() {
        return None;
    }
    Some(path)
}
