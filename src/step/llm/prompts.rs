//! Where the `llm` step's prompts come from: a seed, a text or a file.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::step::StepContext;
use crate::template::{PathTemplate, Template, Templated};

const LONGEST: u32 = 2_000_000;

/// Common enough to be one token each, in the tokenisers of English-speaking models.
const WORDS: &str = "time year people way day man thing woman life child world school state family student group \
    country problem hand part place case week company system program question work night point home water room mother \
    area money story fact month lot right study book eye job word business issue side kind head house service friend \
    father power hour game line end member law car city name team minute idea body back parent face level office door \
    health person art war history party result change morning reason research girl moment air teacher force food \
    music market sense plan interest death effect class field role effort rate heart show light voice mind price \
    report view town road value season paper space ground form event matter table court tree river";

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Prompts {
    /// Seeded prompts of about this many tokens, of which no two begin alike. With a list, each length is
    /// sent in turn. It is 128 unless `prompt` or `prompts` is given.
    prompt_tokens: Option<Lengths>,
    /// Seeds those prompts.
    #[serde(default)]
    seed: u64,
    /// One text, sent every time. A server is likely to answer it from its cache.
    prompt: Option<Template>,
    /// A file with a prompt on each line, taken in turn. In a .jsonl file each line is a string, or an
    /// object with `prompt`.
    prompts: Option<PathTemplate>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
enum Lengths {
    Several(#[schemars(length(min = 1))] Vec<Templated<u32>>),
    One(Templated<u32>),
}

pub struct Prompt {
    pub text: String,
    /// The server may have seen it before.
    pub repeated: bool,
}

impl Prompts {
    pub fn mistake(&self) -> Option<(&'static str, String)> {
        let given = [
            self.prompt_tokens.is_some(),
            self.prompt.is_some(),
            self.prompts.is_some(),
        ];
        (given.iter().filter(|given| **given).count() > 1).then(|| {
            (
                "kind",
                "give one of `prompt_tokens`, `prompt` and `prompts`".into(),
            )
        })
    }

    /// The prompts of one step, in batches that are sent at once.
    pub fn batches(&self, stage: &StepContext, size: u32) -> Result<Vec<Vec<Prompt>>, String> {
        let scope = &stage.scope;
        // A server that we did not launch remembers other runs.
        let outlives_run = !stage
            .target
            .as_ref()
            .is_some_and(|target| target.is_launched());
        let list = match (&self.prompt, &self.prompts) {
            (Some(text), _) => vec![text.render(scope)?],
            (_, Some(file)) => read(&file.render(scope)?)?,
            _ => return self.seeded(stage, size, outlives_run),
        };
        let next = |_| {
            let text = list[stage.count(&list) as usize % list.len()].clone();
            Prompt {
                repeated: stage.count(("sent", &text)) > 0 || outlives_run,
                text,
            }
        };
        Ok(vec![(0..size).map(next).collect()])
    }

    fn seeded(
        &self,
        stage: &StepContext,
        size: u32,
        outlives_run: bool,
    ) -> Result<Vec<Vec<Prompt>>, String> {
        let lengths = match &self.prompt_tokens {
            None => vec![128],
            Some(Lengths::One(length)) => vec![length.render(&stage.scope)?],
            Some(Lengths::Several(all)) => all
                .iter()
                .map(|length| length.render(&stage.scope))
                .collect::<Result<_, _>>()?,
        };
        if lengths.iter().any(|length| !(1..=LONGEST).contains(length)) {
            return Err(format!("`prompt_tokens` is from 1 to {LONGEST}"));
        }
        let mut run = DefaultHasher::new();
        outlives_run.then_some(&stage.log_path).hash(&mut run);
        let first = if outlives_run { run.finish() >> 1 } else { 0 };
        let prompt = |length| {
            let number = stage.count("seeded");
            Prompt {
                text: words(self.seed, first, number, length),
                repeated: false,
            }
        };
        Ok(lengths
            .into_iter()
            .map(|length| (0..size).map(|_| prompt(length)).collect())
            .collect())
    }
}

/// The first words spell out `first + number`, lowest digit first, so that prompts part ways at once.
fn words(seed: u64, first: u64, number: u64, length: u32) -> String {
    let all: Vec<&str> = WORDS.split(' ').collect();
    let (base, mut random) = (
        all.len() as u64,
        fastrand::Rng::with_seed(seed ^ number.rotate_left(32)),
    );
    let lead = (0..4).map(|place| (first + number) / base.pow(place) % base);
    let chosen = lead
        .chain(std::iter::repeat_with(|| random.u64(..base)))
        .take(length as usize);
    chosen
        .map(|index| all[index as usize])
        .collect::<Vec<_>>()
        .join(" ")
}

fn read(path: &Path) -> Result<Vec<String>, String> {
    let text = std::fs::read_to_string(path)
        .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    let is_json = path
        .extension()
        .is_some_and(|extension| extension == "jsonl" || extension == "ndjson");
    let prompt = |(index, line): (usize, &str)| {
        let row = if is_json {
            serde_json::from_str(line).unwrap_or_default()
        } else {
            Value::from(line)
        };
        let text = row.as_str().or(row["prompt"].as_str()).map(str::to_owned);
        text.ok_or_else(|| {
            format!(
                "line {} of {} is neither a JSON string nor an object with `prompt`",
                index + 1,
                path.display()
            )
        })
    };
    let lines = text.trim_start_matches('\u{feff}').lines().enumerate();
    let prompts: Vec<_> = lines
        .filter(|(_, line)| !line.trim().is_empty())
        .map(prompt)
        .collect::<Result<_, _>>()?;
    if prompts.is_empty() {
        Err(format!("{} holds no prompt", path.display()))
    } else {
        Ok(prompts)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn seeded_prompts_have_their_length_and_begin_differently() {
        let starts = |count, words_compared| {
            let start = |number| {
                words(7, 0, number, 20)
                    .split(' ')
                    .take(words_compared)
                    .collect::<String>()
            };
            (0..count).map(start).collect::<HashSet<_>>().len()
        };
        assert_eq!([starts(120, 1), starts(10_000, 2)], [120, 10_000]);
        assert_eq!(words(7, 0, 3, 300).split(' ').count(), 300);
        assert!(
            words(7, 0, 3, 20) == words(7, 0, 3, 20) && words(7, 0, 3, 20) != words(8, 0, 3, 20)
        );
    }
}
