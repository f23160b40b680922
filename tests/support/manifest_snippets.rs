//! Lines of a manifest that many tests need. Each snippet ends in a newline, so more can follow.

/// A `launch.command` that runs a shell script.
pub fn shell(script: &str) -> String {
    format!("launch.command = ['sh', '-c', '''{script}''']\n")
}

/// A `launch.command` and a `launch.ready` for the sample app. `flags` is split at white space.
pub fn sample_app(flags: &str) -> String {
    let mut arguments = vec!["{{ runner.exe }}", "sample-app"];
    arguments.extend(flags.split_whitespace());
    // A JSON array of strings is also a TOML array.
    let command = serde_json::to_string(&arguments).unwrap();
    format!(
        "launch.command = {command}\nlaunch.ready = {{ kind = 'log', pattern = 'listening' }}\n"
    )
}
