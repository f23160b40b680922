//! Whether this host has what the scenario needs, found out before any run.

use std::ffi::OsString;

use super::home;
use crate::manifest::{ArmCase, InvalidManifest, Launch, Manifest, Problem, Requirement, key_path};
use crate::template::{Condition, PLACEHOLDER, Scope, secret};

/// For each setting, what this host lacks of its requirements; and the problems, if that stops an `apply`.
pub fn requirements(manifest: &Manifest) -> (Vec<Option<String>>, Vec<Problem>) {
    let (mut problems, mut skips, mut skip_problems) = (Vec::new(), Vec::new(), Vec::new());
    for setting in &manifest.arm_cases {
        let mut skip = None;
        for (index, requirement) in manifest.scenario.requires.iter().enumerate() {
            let Some(why) = unmet(requirement, &setting.scope).unwrap_or_else(Some) else {
                continue;
            };
            let list = if requirement.when.is_some() {
                &mut skip_problems
            } else {
                &mut problems
            };
            list.push(Problem::in_key(key_path!["requires", index], &why));
            skip.get_or_insert(why);
        }
        skips.push(skip);
    }
    if skips.iter().all(Option::is_some) {
        problems.append(&mut skip_problems);
    }
    (skips, problems)
}

/// For each setting, why it is skipped, if it is.
pub fn admit(manifest: &Manifest) -> Result<Vec<Option<String>>, InvalidManifest> {
    let (skips, problems) = requirements(manifest);
    // A requirement's hint says more than the errors that follow from it.
    manifest.fail_on_problems(problems)?;
    let running = || {
        manifest
            .arm_cases
            .iter()
            .zip(&skips)
            .filter(|(_, skip)| skip.is_none())
            .map(|(setting, _)| setting)
    };
    manifest.fail_on_problems(running().flat_map(missing_material).collect())?;
    manifest.fail_on_problems(
        running()
            .flat_map(|setting| missing_programs(manifest, setting))
            .collect(),
    )?;
    let misplaced = running().filter_map(|setting| match setting.placement.as_ref()? {
        // A container may forbid the system calls. The thread takes its placement with it.
        Ok(placed) => std::thread::scope(|threads| {
            threads
                .spawn(|| crate::platform::apply_pinning(&placed.pinning))
                .join()
                .ok()?
                .err()
        })
        .map(|error| format!("{} cannot be had: {error}", placed.pinning)),
        Err(why) => Some(why.clone()),
    });
    manifest.fail_on_problems(
        misplaced
            .map(|why| Problem::in_key(key_path!["placement"], why))
            .collect(),
    )?;
    let unset = manifest
        .scenario
        .steps()
        .into_iter()
        .filter_map(|(at, step, _)| {
            let name = step
                .kind()
                .api_key_variable()
                .filter(|_| step.when.is_none())?;
            let why = format!("the variable {name} is not set");
            std::env::var_os(name)
                .is_none_or(|key| key.is_empty())
                .then(|| Problem::new(at.join("api_key_env"), why))
        });
    let unhidden = manifest
        .scenario
        .secrets
        .iter()
        .enumerate()
        .filter_map(|(index, name)| {
            let why = match std::env::var(name).unwrap_or_default().trim().len() {
                0 => format!("the environment variable {name} is not set"),
                1..secret::MIN_LENGTH => format!(
                    "{name} is shorter than {} bytes, so it cannot be told from other text",
                    secret::MIN_LENGTH
                ),
                _ => return None,
            };
            Some(Problem::new(key_path!["secrets", index], why))
        });
    manifest.fail_on_problems(unset.chain(unhidden).collect())?;
    // Unless the run itself may start the process, it must be there now.
    let scenario = &manifest.scenario;
    if let Some(attach) = scenario
        .attach
        .as_ref()
        .filter(|_| scenario.prepare.is_empty() && scenario.services.is_empty())
    {
        let missing = running().filter_map(|setting| {
            super::attach::find(attach, &manifest.dry_run_scope(setting)).err()
        });
        manifest.fail_on_problems(
            missing
                .map(|why| Problem::in_key(key_path!["attach"], why))
                .collect(),
        )?;
    }
    Ok(skips)
}

fn unmet(requirement: &Requirement, scope: &Scope) -> Result<Option<String>, String> {
    if !Condition::applies(&requirement.when, scope)? {
        return Ok(None);
    }
    let mut missing = Vec::new();
    let os = std::env::consts::OS;
    if requirement
        .platforms
        .as_ref()
        .is_some_and(|platforms| platforms.iter().all(|platform| platform.name() != os))
    {
        missing.push(format!("this does not run on {os}"));
    }
    for program in &requirement.programs {
        missing.extend(cannot_run(
            &program.render(scope)?,
            std::env::var_os("PATH"),
            scope,
        ));
    }
    for file in &requirement.files {
        let path = file.render(scope)?;
        missing.extend((!path.exists()).then(|| format!("{} does not exist", path.display())));
    }
    let hint = requirement
        .hint
        .as_ref()
        .map(|hint| format!(" ({hint})"))
        .unwrap_or_default();
    Ok((!missing.is_empty()).then(|| missing.join(", ") + &hint))
}

fn cannot_run(program: &str, path: Option<OsString>, scope: &Scope) -> Option<String> {
    let place = scope.dir().join(program);
    let in_bundle = crate::platform::bundle::executable_path(&place)
        .ok()
        .filter(|inner| *inner != place);
    which::which_in(in_bundle.unwrap_or(program.into()), path, scope.dir()).err()?;
    let why = match () {
        () if !program.contains('/') && place.is_file() => {
            format!("is not on PATH; write `./{program}` for the file of that name")
        }
        () if !program.contains('/') => "is not on PATH".into(),
        () if place.is_dir() => "is a folder".into(),
        () if place.exists() => "is not executable".into(),
        () => "does not exist".into(),
    };
    Some(format!("the program `{program}` {why}"))
}

fn missing_material(setting: &ArmCase) -> impl Iterator<Item = Problem> {
    let missing = setting
        .artifact
        .iter()
        .chain(&setting.inputs)
        .filter(|material| !material.path.exists());
    missing.map(|material| {
        Problem::new(
            material.key_path.clone(),
            format!("{} does not exist", material.path.display()),
        )
    })
}

fn missing_programs(manifest: &Manifest, setting: &ArmCase) -> Vec<Problem> {
    let (scenario, scope) = (&manifest.scenario, manifest.dry_run_scope(setting));
    let services = scenario
        .services
        .iter()
        .filter(|(_, service)| Condition::applies(&service.when, &scope) == Ok(true));
    let services = services.map(|(name, service)| (key_path!["services", name], &service.launch));
    let check = |(at, launch): (crate::manifest::KeyPath, &Launch)| {
        let at = at.join("command").join(0);
        let program = match launch
            .invocation
            .render(&scope, &home::allowed_environment())
        {
            Ok(program) => program,
            Err(why) => return Some(Problem::new(at, why)),
        };
        let path = program
            .env
            .iter()
            .find(|(name, _)| name == "PATH")
            .map(|(_, path)| path.clone());
        // What a run makes for itself cannot be looked for yet.
        let later = program.name().contains(PLACEHOLDER)
            || path
                .as_ref()
                .is_some_and(|path| path.to_string_lossy().contains(PLACEHOLDER))
            || program.name().contains('/') && !scenario.prepare.is_empty();
        cannot_run(program.name(), path, &scope)
            .filter(|_| !later)
            .map(|why| Problem::new(at, why))
    };
    services
        .chain(
            scenario
                .launch
                .iter()
                .map(|launch| (key_path!["launch"], launch)),
        )
        .filter_map(check)
        .collect()
}
