//! Whether the parts of a scenario fit together.

use std::path::{Component, Path};
use std::time::Duration;

use crate::collect::{During, PhaseFilter};
use crate::manifest::diagnostic::{Problem, suggest};
use crate::manifest::node::{KeyPath, key_path};
use crate::manifest::types::{Scenario, StepPosition};
use crate::step::Dependency;

const SHORTEST_INTERVAL: Duration = Duration::from_millis(10);

pub fn check(scenario: &Scenario) -> Vec<Problem> {
    [
        arms, app, placement, timing, watches, steps, collectors, files,
    ]
    .iter()
    .flat_map(|check| check(scenario))
    .collect()
}

/// The rules that are broken, out of these.
fn broken<const N: usize>(rules: [(bool, KeyPath, &str); N]) -> Vec<Problem> {
    rules
        .into_iter()
        .filter(|(broken, ..)| *broken)
        .map(|(_, at, why)| Problem::in_key(at, why))
        .collect()
}

fn arms(scenario: &Scenario) -> Vec<Problem> {
    let mut problems = Vec::new();
    let (baseline, arms) = (
        scenario.baseline(),
        scenario.artifacts.keys().map(String::as_str),
    );
    if !scenario.artifacts.contains_key(baseline) {
        problems.push(match scenario.baseline {
            Some(_) => Problem::new(
                key_path!["baseline"],
                format!(
                    "there is no artifact `{baseline}`{}",
                    suggest(baseline, arms)
                ),
            ),
            None => Problem::in_key(
                key_path!["artifacts"],
                "no arm is called `baseline`; name one so, or say which with `baseline = \"NAME\"`",
            ),
        });
    }
    for (arm, artifact) in &scenario.artifacts {
        let why = "`protocol.control` adds an arm of this name";
        problems.extend(broken([(
            scenario.control() == Some(arm),
            key_path!["artifacts", arm],
            why,
        )]));
        let shadowing = artifact
            .vars
            .keys()
            .filter(|name| scenario.matrix.contains_key(*name));
        let why = "this is a variable of the matrix, so an arm cannot set it";
        problems.extend(
            shadowing.map(|name| Problem::in_key(key_path!["artifacts", arm, "vars", name], why)),
        );
        let pathless = artifact.path.is_none()
            && scenario
                .artifacts
                .get(baseline)
                .is_none_or(|baseline| baseline.path.is_none());
        problems.extend(broken([(
            pathless && artifact.sha256.is_some(),
            key_path!["artifacts", arm, "sha256"],
            "there is no `path` to pin",
        )]));
    }
    problems
}

fn app(scenario: &Scenario) -> Vec<Problem> {
    let ways = scenario.attach.as_ref().map(|attach| {
        [
            attach.pid.is_some(),
            attach.pid_file.is_some(),
            !attach.matcher.is_empty(),
        ]
    });
    let (launched, to_exit) = (scenario.launch.is_some(), scenario.runs_to_exit());
    broken([
        (
            launched && ways.is_some(),
            key_path!["attach"],
            "`attach` takes the place of `launch`; give one of them",
        ),
        (
            ways.is_some_and(|ways| ways.into_iter().filter(|given| *given).count() != 1),
            key_path!["attach"],
            "say which process in one way: `pid`, `pid_file`, or `name` and `cmdline`",
        ),
        (
            !launched && to_exit && ways.is_some(),
            key_path!["attach"],
            "`attach` needs `protocol.steady` or `phases` to say for how long",
        ),
        (
            !scenario.has_app() && to_exit,
            key_path![],
            "there is nothing to measure: add `launch`, `attach` or `phases`",
        ),
    ])
}

fn placement(scenario: &Scenario) -> Vec<Problem> {
    let Some(asked) = &scenario.placement else {
        return Vec::new();
    };
    let by_hand = asked.cpus.is_some() || asked.node.is_some() || asked.interleave;
    let mut problems = broken([
        (
            scenario.launch.is_none(),
            key_path!["placement"],
            "only a launched app can be placed",
        ),
        (
            by_hand == asked.auto.is_some(),
            key_path!["placement"],
            "give `auto`, or else `cpus`, `node` or `interleave`",
        ),
        (
            asked.node.is_some() && asked.interleave,
            key_path!["placement", "interleave"],
            "`node` and `interleave` do not go together",
        ),
    ]);
    problems.extend(
        asked
            .auto
            .iter()
            .filter(|name| !scenario.inputs.contains_key(*name))
            .map(|name| {
                let hint = suggest(name, scenario.inputs.keys().map(String::as_str));
                Problem::new(
                    key_path!["placement", "auto"],
                    format!("there is no input `{name}`{hint}"),
                )
            }),
    );
    problems
}

fn timing(scenario: &Scenario) -> Vec<Problem> {
    let protocol = &scenario.protocol;
    let mut problems = broken([
        (
            scenario.runs_to_exit() && !protocol.warmup.0.is_zero(),
            key_path!["protocol", "warmup"],
            "without `steady` a run is measured from launch to exit, so it has no warm-up",
        ),
        (
            protocol.steady.is_some_and(|steady| steady.0.is_zero()),
            key_path!["protocol", "steady"],
            "a window cannot be empty",
        ),
        (
            protocol
                .max_repetitions
                .is_some_and(|most| most < protocol.repetitions),
            key_path!["protocol", "max_repetitions"],
            "this is less than `repetitions`",
        ),
        (
            protocol.interval.0 < SHORTEST_INTERVAL,
            key_path!["protocol", "interval"],
            "the shortest interval is 10 ms",
        ),
    ]);
    for (index, phase) in scenario.phases.iter().enumerate() {
        let paced = phase.repeat.is_some() || phase.every.is_some();
        problems.extend(broken([
            (
                paced && phase.steps.is_empty(),
                key_path!["phases", index],
                "`repeat` and `every` need `steps`",
            ),
            (
                phase.every.is_some() && !phase.loops(),
                key_path!["phases", index, "every"],
                "`every` needs `repeat` or `steady`",
            ),
        ]));
    }
    problems
}

fn watches(scenario: &Scenario) -> Vec<Problem> {
    let mut problems = Vec::new();
    let guards = scenario
        .guards
        .iter()
        .map(|(name, guard)| ("guards", name, guard));
    for (table, name, watch) in guards.chain(
        scenario
            .step_checks()
            .map(|(name, check)| ("checks", name, check)),
    ) {
        let (at, at_the_end) = (
            key_path![table, name],
            table == "checks" && watch.every.is_none(),
        );
        problems.extend(unknown_phases(scenario, &watch.phases, &at));
        problems.extend(broken([
            (
                watch.every.is_some_and(|every| every.0 < SHORTEST_INTERVAL),
                at.join("every"),
                "the shortest is 10 ms",
            ),
            (
                at_the_end && !watch.phases.is_all(),
                at.join("phases"),
                "without `every`, a check is made after all phases",
            ),
            (
                watch.step.name.is_some(),
                at.join("name"),
                "a guard or check is named by its key, and gives no metric",
            ),
        ]));
    }
    problems
}

fn unknown_phases(scenario: &Scenario, choice: &PhaseFilter, at: &KeyPath) -> Vec<Problem> {
    let known = scenario.phases.iter().map(|phase| phase.name.as_str());
    let unknown = choice
        .0
        .iter()
        .enumerate()
        .filter(|(_, phase)| !known.clone().any(|name| name == *phase));
    let why = |phase| {
        format!(
            "there is no phase `{phase}`{}",
            suggest(phase, known.clone())
        )
    };
    unknown
        .map(|(index, phase)| Problem::new(at.join("phases").join(index), why(phase.as_str())))
        .collect()
}

/// Why something with these needs cannot stand at `place`.
fn unmet(scenario: &Scenario, needs: &Dependency, place: StepPosition) -> Option<String> {
    let early = matches!(place, StepPosition::Service(_) | StepPosition::Prepare);
    match needs {
        Dependency::Nothing => None,
        // A service's `ready` reads that service's output.
        Dependency::Output if matches!(place, StepPosition::Service(_)) => None,
        Dependency::App | Dependency::Launch | Dependency::Output if early => {
            Some("the app is not running yet at this point".into())
        }
        Dependency::App | Dependency::Launch | Dependency::Output
            if matches!(place, StepPosition::Teardown) =>
        {
            Some("teardown must work when the app is gone, so it cannot use the app".into())
        }
        Dependency::Service(_) if matches!(place, StepPosition::Teardown) => Some(
            "teardown must work when the services are gone, so it cannot read their output".into(),
        ),
        Dependency::App => {
            (!scenario.has_app()).then(|| "this needs an app: add `launch` or `attach`".into())
        }
        Dependency::Launch => scenario
            .launch
            .is_none()
            .then(|| "this needs `launch`: an attached process is never signalled".into()),
        Dependency::Output => scenario.launch.is_none().then(|| {
            "only a launched app's output can be read; give a `file` or a `service`".into()
        }),
        Dependency::Service(name) => match (scenario.services.get_index_of(*name), place) {
            (None, _) => Some(format!(
                "there is no service `{name}`{}",
                suggest(name, scenario.services.keys().map(String::as_str))
            )),
            (Some(wanted), StepPosition::Service(own)) if wanted > own => {
                Some(format!("the service `{name}` starts later"))
            }
            _ => None,
        },
    }
}

fn steps(scenario: &Scenario) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (at, step, place) in scenario.steps() {
        problems.extend(
            step.kind()
                .validate()
                .map(|(key, why)| Problem::in_key(at.join(key), why)),
        );
        problems.extend(
            unmet(scenario, &step.kind().dependency(), place)
                .map(|why| Problem::new(at.join("kind"), why)),
        );
    }
    problems
}

fn collectors(scenario: &Scenario) -> Vec<Problem> {
    let mut problems = Vec::new();
    let steps = scenario.steps();
    let named = steps.iter().filter_map(|(_, step, _)| step.name.as_deref());
    for (name, collector) in &scenario.collectors {
        let (at, kind) = (key_path!["collectors", name], collector.kind());
        problems.extend(
            kind.validate()
                .map(|(key, why)| Problem::in_key(at.join(key), why)),
        );
        problems.extend(
            unmet(scenario, &kind.dependency(), StepPosition::Setup)
                .map(|why| Problem::new(at.join("kind"), why)),
        );
        if let Some(step) = kind
            .start_step()
            .filter(|step| !named.clone().any(|name| name == *step))
        {
            problems.push(Problem::new(
                at.join("start"),
                format!("no step is called `{step}`{}", suggest(step, named.clone())),
            ));
        }
        problems.extend(unknown_phases(scenario, &collector.phases, &at));
        let both = !collector.phases.is_all() && kind.during() == During::Run;
        problems.extend(broken([(
            both,
            at.join("phases"),
            "`phases` and `during = \"run\"` do not go together",
        )]));
    }
    problems
}

fn files(scenario: &Scenario) -> Vec<Problem> {
    let inside = |name: &String| -> Option<std::path::PathBuf> {
        let parts = Path::new(name)
            .components()
            .filter(|part| *part != Component::CurDir);
        let plain = parts
            .clone()
            .all(|part| matches!(part, Component::Normal(_)))
            && parts.clone().next().is_some();
        (plain && !name.starts_with('~')).then(|| parts.collect())
    };
    let links: Vec<_> = scenario
        .files
        .iter()
        .filter(|(_, file)| file.link.is_some())
        .filter_map(|(name, _)| Some((name, inside(name)?)))
        .collect();
    let check = |(name, file): (&String, &crate::manifest::types::HomeFile)| {
        let ways = [
            file.content.is_some(),
            file.copy.is_some(),
            file.link.is_some(),
        ]
        .into_iter()
        .filter(|given| *given)
        .count();
        let behind_link = inside(name).is_some_and(|path| {
            links
                .iter()
                .any(|(link, target)| *link != name && path.starts_with(target))
        });
        broken([
            (
                inside(name).is_none(),
                key_path!["files", name],
                "this is a path inside the fresh home, such as \".config/app.json\"",
            ),
            (
                ways != 1,
                key_path!["files", name],
                "give one of `content`, `copy` and `link`",
            ),
            (
                behind_link,
                key_path!["files", name],
                "this would be written through a link, outside the fresh home",
            ),
            (
                file.executable && file.link.is_some(),
                key_path!["files", name, "executable"],
                "a link's original is never changed",
            ),
        ])
    };
    scenario.files.iter().flat_map(check).collect()
}
