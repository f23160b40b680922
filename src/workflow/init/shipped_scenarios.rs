//! The shipped scenarios and the files that they need, embedded in the executable so that `init`
//! works outside this repository.

/// A file from this repository's `scenarios` or `examples` folder.
pub struct ShippedFile {
    /// Its path within that folder.
    pub name: &'static str,
    text: &'static str,
}

macro_rules! embed {
    ($folder:literal, $name:literal) => {
        ShippedFile {
            name: $name,
            text: include_str!(concat!("../../../", $folder, "/", $name)),
        }
    };
}

pub const DISPLAY_PART: ShippedFile = embed!("scenarios", "parts/display.toml");

const SHIPPED_FILES: &[ShippedFile] = &[
    embed!("scenarios", "tray.toml"),
    embed!("scenarios", "startup.toml"),
    embed!("scenarios", "keep-alive.toml"),
    embed!("scenarios", "wake-latency.toml"),
    embed!("scenarios", "overview.toml"),
    embed!("scenarios", "inference.toml"),
    embed!("scenarios", "load.toml"),
    embed!("scenarios", "rtf.toml"),
    embed!("scenarios", "model-ladder.toml"),
    embed!("scenarios", "sweep.toml"),
    embed!("scenarios", "throughput.toml"),
    embed!("scenarios", "release.toml"),
    embed!("scenarios", "parts/chromium.toml"),
    DISPLAY_PART,
    embed!("scenarios", "parts/llama-server.toml"),
    embed!("scenarios", "parts/overview.html"),
    embed!("scenarios", "parts/passage.txt"),
    embed!("scenarios", "parts/wayland.toml"),
    embed!("examples", "install.sh"),
    embed!("examples", "convert_model.py"),
];

impl ShippedFile {
    /// The text with this repository's paths rewritten, for when the scenarios, the examples and
    /// the schema are all in one folder.
    pub fn text_for_one_folder(&self) -> String {
        self.text
            .replace("../schemas/", "./")
            .replace("../examples/", "")
            .replace("examples/install.sh", "./install.sh")
            .replace("scenarios/", "")
    }

    /// Whether this file names `other` at the end of a quoted string. A shell script counts
    /// wherever it is named, because the user is told to run it in comments and hints.
    fn refers_to(&self, other: &Self) -> bool {
        let base_name = other.name.rsplit('/').next().unwrap_or(other.name);
        let is_quoted = self.text.contains(&format!("{base_name}\""));
        is_quoted || (other.name.ends_with(".sh") && self.text.contains(other.name))
    }
}

/// The names that `init` accepts. The files under `parts/` are only ever extended by others.
pub fn shipped_scenario_names() -> impl Iterator<Item = &'static str> {
    SHIPPED_FILES
        .iter()
        .filter_map(|file| file.name.strip_suffix(".toml"))
        .filter(|name| !name.contains('/'))
}

/// The scenario `name`, followed by every file that it refers to, directly or through others.
pub fn scenario_with_dependencies(name: &str) -> Vec<&'static ShippedFile> {
    let mut needed: Vec<&ShippedFile> = SHIPPED_FILES
        .iter()
        .filter(|file| file.name.strip_suffix(".toml") == Some(name))
        .collect();
    while let Some(dependency) = first_missing_dependency(&needed) {
        needed.push(dependency);
    }
    needed
}

/// The first shipped file that one of `files` refers to, and that is not among them.
fn first_missing_dependency(files: &[&ShippedFile]) -> Option<&'static ShippedFile> {
    SHIPPED_FILES.iter().find(|candidate| {
        let is_included = files.iter().any(|file| file.name == candidate.name);
        !is_included && files.iter().any(|file| file.refers_to(candidate))
    })
}
