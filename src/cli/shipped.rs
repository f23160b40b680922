//! The shipped scenarios, embedded so that `init` can start from one anywhere.

macro_rules! embedded {
    ($($folder:literal: $($name:literal)*;)*) => {
        &[$($(($name, include_str!(concat!("../../", $folder, "/", $name)))),*),*]
    };
}

const FILES: &[(&str, &str)] = embedded! {
    "scenarios": "tray.toml" "keep-alive.toml" "wake-latency.toml" "overview.toml" "inference.toml" "rtf.toml"
        "model-ladder.toml" "sweep.toml" "throughput.toml" "release.toml" "parts/chromium.toml" "parts/display.toml"
        "parts/llama-server.toml" "parts/overview.html" "parts/passage.txt";
    "examples": "install.sh" "convert_model.py";
};

pub fn names() -> impl Iterator<Item = &'static str> {
    FILES.iter().filter_map(|(name, _)| {
        name.strip_suffix(".toml")
            .filter(|name| !name.contains('/'))
    })
}

/// The scenario `name`, and then every file that it needs, all changed to work from one folder.
pub fn files(name: &str) -> Vec<(&'static str, String)> {
    let mut needed: Vec<_> = FILES
        .iter()
        .filter(|(own, _)| own.strip_suffix(".toml") == Some(name))
        .collect();
    let is_named = |file: &str, needed: &[&(&str, &str)]| {
        let quoted = format!("{}\"", file.rsplit('/').next().unwrap_or(file));
        needed
            .iter()
            .any(|(_, text)| text.contains(&quoted) || file.ends_with(".sh") && text.contains(file))
    };
    while let Some(more) = FILES
        .iter()
        .find(|file| !needed.contains(file) && is_named(file.0, &needed))
    {
        needed.push(more);
    }
    let moved = |text: &str| {
        let text = text
            .replace("../schemas/", "./")
            .replace("../examples/", "")
            .replace("examples/install.sh", "./install.sh");
        text.replace("scenarios/", "")
    };
    needed
        .into_iter()
        .map(|(name, text)| (*name, moved(text)))
        .collect()
}
