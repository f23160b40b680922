//! `runner validate`.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Code, complain, print, tell};
use crate::manifest::{Manifest, Overrides, Purpose};
use crate::platform;
use crate::results::Host;

#[derive(clap::Args)]
#[command(after_help = "Example: runner validate scenarios/*.toml")]
pub struct Args {
    /// Scenario files
    #[arg(required = true)]
    files: Vec<PathBuf>,
}

pub fn run(args: Args) -> Result<Code> {
    let (host, mut code) = (platform::host(), Code::Pass);
    for file in &args.files {
        if is_valid(file, &host) {
            print(&format!("{}: ok\n", file.display()))?;
        } else {
            code = Code::Refused;
        }
    }
    Ok(code)
}

fn is_valid(file: &Path, host: &Host) -> bool {
    let load = |profile: Option<&String>| {
        let overrides = Overrides { profile: profile.cloned(), ..Overrides::default() };
        let with_members =
            |manifest: Manifest| manifest.members(&overrides, host, Purpose::Check).map(|_| manifest);
        Manifest::load(file, &overrides, host, Purpose::Check).and_then(with_members).inspect_err(|error| {
            profile.inspect(|profile| tell(&format!("with the profile {profile}:")));
            complain(error);
        })
    };
    load(None).is_ok_and(|manifest| {
        manifest.profiles().iter().filter(|profile| load(Some(profile)).is_err()).count() == 0
    })
}
