//! The prompts of the `llm` step: generated from a seed, given as text, or read from a file.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::results::regular_file;
use crate::step::config_error::StepConfigError;
use crate::step::context::StepContext;
use crate::template::{PathTemplate, Scope, Template, TemplateError, Templated};

const DEFAULT_PROMPT_TOKENS: u32 = 128;
const MAX_PROMPT_TOKENS: u32 = 2_000_000;
const MAX_PROMPT_FILE_MIB: u64 = 256;
/// How many words at the start of a generated prompt encode its number.
const NUMBERING_WORDS: u32 = 4;
/// Prompts that start with this many equal bytes may share much of their work in the server's cache.
const CACHEABLE_PREFIX_BYTES: usize = 64;

/// The vocabulary of generated prompts. These words are common enough to be one token each in the
/// tokenisers of English-speaking models.
const WORDS: &str = "time year people way day man thing woman life child world school state family student group \
    country problem hand part place case week company system program question work night point home water room mother \
    area money story fact month lot right study book eye job word business issue side kind head house service friend \
    father power hour game line end member law car city name team minute idea body back parent face level office door \
    health person art war history party result change morning reason research girl moment air teacher force food \
    music market sense plan interest death effect class field role effort rate heart show light voice mind price \
    report view town road value season paper space ground form event matter table court tree river";

// The keys of the `llm` step that choose its prompts. At most one source may be given.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct PromptSource {
    /// Generate random prompts of about this many tokens. Each starts differently, so the server
    /// cannot answer from its prompt cache. With a list, one prompt of each length is sent in turn,
    /// and each metric is reported and gated for each length, as in `ttft.512`.
    /// Defaults to 128 unless `prompt` or `prompts` is set.
    prompt_tokens: Option<PromptLengths>,
    /// The random seed for the generated prompts.
    #[serde(default)]
    seed: u64,
    /// A fixed prompt that is sent every time. A server is likely to answer it from its prompt
    /// cache.
    prompt: Option<Template>,
    /// A file with one prompt on each line. The prompts are used in turn. In a `.jsonl` or
    /// `.ndjson` file, each line is a JSON string, or an object with a `prompt` field.
    prompts: Option<PathTemplate>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
enum PromptLengths {
    Several(#[schemars(length(min = 1))] Vec<Templated<u32>>),
    One(Templated<u32>),
}

/// The first message of a conversation.
pub struct Prompt {
    pub text: String,
    /// Whether the server may have seen this text, or its beginning, before.
    pub may_be_cached: bool,
    /// The number of tokens that was asked for, if the text was generated.
    pub length: Option<u32>,
}

/// Prompts that are sent at the same time.
type PromptBatch = Vec<Prompt>;

#[derive(Debug, thiserror::Error)]
pub enum PromptError {
    #[error(transparent)]
    Template(#[from] TemplateError),
    #[error("`prompt_tokens` must be from 1 to {MAX_PROMPT_TOKENS}")]
    LengthOutOfRange,
    #[error("cannot read {}: {error}", .path.display())]
    UnreadableFile { path: PathBuf, error: io::Error },
    #[error(
        "line {line_number} of {} is neither a JSON string nor an object with `prompt`",
        .path.display()
    )]
    InvalidJsonLine { path: PathBuf, line_number: usize },
    #[error("{} contains no prompts", .0.display())]
    EmptyFile(PathBuf),
}

/// The keys of the counters that all `llm` steps of a run share.
#[derive(Hash)]
enum PromptCounter<'a> {
    /// How many prompts have been taken from this list.
    TakenFrom(&'a [String]),
    /// How often a text with this beginning has been sent.
    Sent(&'a str),
    /// How many prompts have been generated.
    Generated,
}

impl PromptSource {
    pub fn check_config(&self) -> Result<(), StepConfigError> {
        let sources = u8::from(self.prompt_tokens.is_some())
            + u8::from(self.prompt.is_some())
            + u8::from(self.prompts.is_some());
        if sources > 1 {
            return Err(StepConfigError::SeveralPromptSources);
        }
        Ok(())
    }

    pub fn has_several_lengths(&self) -> bool {
        matches!(&self.prompt_tokens, Some(PromptLengths::Several(lengths)) if lengths.len() > 1)
    }

    /// The prompts for one execution of the step. There is one batch for each length in
    /// `prompt_tokens`, and otherwise a single batch.
    pub fn batches(
        &self,
        context: &StepContext,
        batch_size: u32,
    ) -> Result<Vec<PromptBatch>, PromptError> {
        let texts = if let Some(prompt) = &self.prompt {
            vec![prompt.render(&context.scope)?]
        } else if let Some(file) = &self.prompts {
            read_prompt_file(file.render(&context.scope)?)?
        } else {
            return self.generate_batches(context, batch_size);
        };
        let mut batch = Vec::new();
        for _ in 0..batch_size {
            batch.push(take_next_prompt(&texts, context));
        }
        Ok(vec![batch])
    }

    fn generate_batches(
        &self,
        context: &StepContext,
        batch_size: u32,
    ) -> Result<Vec<PromptBatch>, PromptError> {
        let lengths = self.render_lengths(&context.scope)?;
        let offset = numbering_offset(context);
        let mut batches = Vec::new();
        for length in lengths {
            let mut batch = Vec::new();
            for _ in 0..batch_size {
                let number = context.next_count(PromptCounter::Generated);
                batch.push(Prompt {
                    text: generate_text(self.seed, offset, number, length),
                    may_be_cached: false,
                    length: Some(length),
                });
            }
            batches.push(batch);
        }
        Ok(batches)
    }

    fn render_lengths(&self, scope: &Scope) -> Result<Vec<u32>, PromptError> {
        let templates = match &self.prompt_tokens {
            None => return Ok(vec![DEFAULT_PROMPT_TOKENS]),
            Some(PromptLengths::One(template)) => std::slice::from_ref(template),
            Some(PromptLengths::Several(templates)) => templates,
        };
        let lengths: Vec<u32> = templates
            .iter()
            .map(|template| template.render(scope))
            .collect::<Result<_, _>>()?;
        let allowed = 1..=MAX_PROMPT_TOKENS;
        if !lengths.iter().all(|length| allowed.contains(length)) {
            return Err(PromptError::LengthOutOfRange);
        }
        Ok(lengths)
    }
}

/// Whether the server may have cached the prompts of earlier runs, which is so unless this run
/// launched it.
fn server_outlives_run(context: &StepContext) -> bool {
    match &context.target {
        Some(target) => !target.is_launched(),
        None => true,
    }
}

/// Takes the next of `texts`, which is not empty, and starts over after the last one.
fn take_next_prompt(texts: &[String], context: &StepContext) -> Prompt {
    let taken = context.next_count(PromptCounter::TakenFrom(texts));
    let text = texts[taken as usize % texts.len()].clone();
    let beginning = &text[..text.floor_char_boundary(CACHEABLE_PREFIX_BYTES)];
    let times_sent = context.next_count(PromptCounter::Sent(beginning));
    Prompt {
        length: None,
        text,
        may_be_cached: times_sent > 0 || server_outlives_run(context),
    }
}

/// Where the numbering of this run's generated prompts starts. It is 0 for a launched server, so
/// that all runs send the same prompts. For any other server it differs from run to run, so that no
/// prompt is answered from the cache.
fn numbering_offset(context: &StepContext) -> u64 {
    if !server_outlives_run(context) {
        return 0;
    }
    // Each run has its own log path.
    let mut hasher = DefaultHasher::new();
    Some(&context.log_path).hash(&mut hasher);
    // Halving leaves room to add a prompt's number without overflow.
    hasher.finish() >> 1
}

/// Generates the run's prompt with this `number`, which has `length` words.
///
/// The first words are the digits of `offset + number`, lowest first, with the vocabulary as the
/// set of digits. So consecutive prompts differ in their very first word, and a server's prefix
/// cache cannot help. The remaining words are random, and depend only on `seed` and `number`.
fn generate_text(seed: u64, offset: u64, number: u64, length: u32) -> String {
    let vocabulary: Vec<&str> = WORDS.split(' ').collect();
    let base = vocabulary.len() as u64;
    let mut random = fastrand::Rng::with_seed(seed ^ number.rotate_left(32));
    let mut words = Vec::new();
    for position in 0..length {
        let index = if position < NUMBERING_WORDS {
            (offset + number) / base.pow(position) % base
        } else {
            random.u64(..base)
        };
        words.push(vocabulary[index as usize]);
    }
    words.join(" ")
}

/// Reads a prompt from each line that is not blank. There must be at least one.
fn read_prompt_file(path: PathBuf) -> Result<Vec<String>, PromptError> {
    let content = match regular_file::read_text(&path, MAX_PROMPT_FILE_MIB) {
        Ok(content) => content,
        Err(error) => return Err(PromptError::UnreadableFile { path, error }),
    };
    let without_byte_order_mark = content.trim_start_matches('\u{feff}');
    let is_json_lines = has_json_lines_extension(&path);
    let mut prompts = Vec::new();
    for (index, line) in without_byte_order_mark.lines().enumerate() {
        if line.trim().is_empty() {
            continue;
        }
        if !is_json_lines {
            prompts.push(line.to_owned());
        } else if let Some(prompt) = parse_json_prompt(line) {
            prompts.push(prompt);
        } else {
            let line_number = index + 1;
            return Err(PromptError::InvalidJsonLine { path, line_number });
        }
    }
    if prompts.is_empty() {
        return Err(PromptError::EmptyFile(path));
    }
    Ok(prompts)
}

fn has_json_lines_extension(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension == "jsonl" || extension == "ndjson")
}

/// Accepts `"text"` and `{"prompt": "text"}`.
fn parse_json_prompt(line: &str) -> Option<String> {
    let value: Value = serde_json::from_str(line).ok()?;
    let text = value.as_str().or(value["prompt"].as_str())?;
    Some(text.to_owned())
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    /// How many different beginnings of `words` words the first `prompts` prompts have.
    fn distinct_beginnings(prompts: u64, words: usize) -> usize {
        let mut beginnings = HashSet::new();
        for number in 0..prompts {
            let text = generate_text(7, 0, number, 20);
            beginnings.insert(text.split(' ').take(words).collect::<String>());
        }
        beginnings.len()
    }

    #[test]
    fn generated_prompts_begin_differently() {
        assert_eq!(distinct_beginnings(120, 1), 120);
        assert_eq!(distinct_beginnings(10_000, 2), 10_000);
    }

    #[test]
    fn a_generated_prompt_has_its_length_and_depends_on_the_seed() {
        assert_eq!(generate_text(7, 0, 3, 300).split(' ').count(), 300);
        assert_eq!(generate_text(7, 0, 3, 20), generate_text(7, 0, 3, 20));
        assert_ne!(generate_text(7, 0, 3, 20), generate_text(8, 0, 3, 20));
    }
}
