//! The `llm` step: streamed requests to a language model, timed from outside.

mod figures;
mod prompts;
mod stream;

use std::ffi::OsStr;
use std::io::BufReader;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use self::figures::Turn;
use self::prompts::{Prompt, Prompts};
use super::http::{Endpoint, HttpRequest, with_body_excerpt};
use super::{Attempt, StepFailure, StepKind};
use crate::platform::Moment;
use crate::results::Metric;
use crate::template::{Scope, Template, Templated};
use crate::units::Span;

const MOST_CONCURRENT: u32 = 256;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Llm {
    #[serde(flatten)]
    endpoint: Endpoint,
    /// The kind of stream. It is told from the end of the address unless given.
    api: Option<Api>,
    /// The model's name, for a server that has several.
    model: Option<Template>,
    /// The environment variable that holds the key, which is sent as a bearer token and stored nowhere.
    api_key_env: Option<String>,
    #[serde(flatten)]
    prompts: Prompts,
    /// Later turns of each conversation. Their metrics start with `follow_up`.
    #[serde(default)]
    follow_ups: Vec<Template>,
    /// The most tokens in an answer.
    #[schemars(extend("default" = 64))]
    max_tokens: Option<Templated<u32>>,
    /// How many conversations run at once, each with a prompt of its own.
    #[schemars(extend("default" = 1))]
    concurrency: Option<Templated<u32>>,
    /// More fields for the request, such as `temperature`. They are sent as they are, and are not templates.
    #[serde(default)]
    body: Map<String, Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
enum Api {
    Chat,
    Completions,
    OllamaChat,
    OllamaGenerate,
}

impl Api {
    fn of(url: &str) -> Result<Self, String> {
        let path = url.split('?').next().unwrap_or(url).trim_end_matches('/');
        let endings = [
            ("/chat/completions", Self::Chat),
            ("/completions", Self::Completions),
            ("/api/chat", Self::OllamaChat),
            ("/api/generate", Self::OllamaGenerate),
        ];
        let found = endings
            .iter()
            .find(|(ending, _)| path.ends_with(ending))
            .map(|(_, api)| *api);
        found.ok_or_else(|| {
            format!(
                "the address ends in none of {}; give `api`",
                endings.map(|(ending, _)| ending).join(", ")
            )
        })
    }
}

/// All that a conversation needs, rendered.
#[derive(Clone)]
struct Client {
    api: Api,
    call: HttpRequest,
    /// The request, but for its prompt.
    body: Value,
    follow_ups: Vec<String>,
    deadline: Option<Moment>,
}

impl Llm {
    fn client(
        &self,
        scope: &Scope,
        key: Option<&str>,
        deadline: Option<Moment>,
    ) -> Result<Client, String> {
        let api = self
            .api
            .map_or_else(|| Api::of(&self.endpoint.url.render(scope)?), Ok)?;
        let most = Templated::render_optional(&self.max_tokens, scope)?.unwrap_or(64);
        let mut body = match api {
            Api::OllamaChat | Api::OllamaGenerate => json!({"options": {"num_predict": most}}),
            _ if self.body.contains_key("max_completion_tokens") => {
                json!({"stream_options": {"include_usage": true}})
            }
            _ => json!({"max_tokens": most, "stream_options": {"include_usage": true}}),
        };
        body["stream"] = true.into();
        if let Some(model) = &self.model {
            body["model"] = model.render(scope)?.into();
        }
        for (name, value) in &self.body {
            match (&mut body[name], value) {
                (Value::Object(ours), Value::Object(more)) => ours.extend(more.clone()),
                (ours, _) => *ours = value.clone(),
            }
        }
        let mut call = self.endpoint.request(scope, "POST", Some("{}".into()))?;
        if let Some(key) = key {
            let value = format!("Bearer {key}")
                .parse()
                .map_err(|_| "the key cannot be sent in a header")?;
            call.0.headers_mut().insert("authorization", value);
        }
        let follow_ups = self
            .follow_ups
            .iter()
            .map(|turn| turn.render(scope))
            .collect::<Result<_, _>>()?;
        Ok(Client {
            api,
            call,
            body,
            follow_ups,
            deadline,
        })
    }
}

impl Client {
    fn converse(&self, prompt: Prompt) -> Result<Vec<Turn>, String> {
        let (mut said, mut turns) = (Vec::new(), Vec::new());
        for text in [&prompt.text].into_iter().chain(&self.follow_ups) {
            said.push(text.clone());
            let mut body = self.body.clone();
            if matches!(self.api, Api::Chat | Api::OllamaChat) {
                let roles = ["user", "assistant"].into_iter().cycle();
                body["messages"] = roles
                    .zip(&said)
                    .map(|(role, text)| json!({"role": role, "content": text}))
                    .collect();
            } else {
                body["prompt"] = said.concat().into();
            }
            let mut call = self.call.clone();
            *call.0.body_mut() = Some(body.to_string());

            let sent = Moment::now();
            let mut response = call.send(self.deadline)?;
            if !response.status().is_success() {
                let problem = format!("the status was {}", response.status().as_u16());
                return Err(with_body_excerpt(
                    &problem,
                    &response.body_mut().read_to_string().unwrap_or_default(),
                ));
            }
            let reply = stream::read(BufReader::new(response.body_mut().as_reader()), Moment::now)?;
            said.push(reply.answer.clone());
            turns.push(Turn {
                sent,
                reply,
                may_be_cached: prompt.repeated || !turns.is_empty(),
            });
        }
        Ok(turns)
    }

    fn converse_at_once(&self, prompts: Vec<Prompt>) -> Result<Vec<Vec<Turn>>, String> {
        std::thread::scope(|threads| {
            let start = |prompt| {
                std::thread::Builder::new().spawn_scoped(threads, || self.converse(prompt))
            };
            let running = prompts
                .into_iter()
                .map(start)
                .collect::<Result<Vec<_>, _>>();
            let running = running.map_err(|error| format!("cannot start a thread: {error}"))?;
            running
                .into_iter()
                .map(|thread| thread.join().unwrap_or(Err("a request was lost".into())))
                .collect()
        })
    }
}

impl StepKind for Llm {
    fn describe(&self) -> String {
        format!("llm `{}`", self.endpoint.url.source())
    }

    fn validate(&self) -> Option<(&'static str, String)> {
        let url = self.endpoint.url.source();
        let is_known = self.api.is_some() || url.ends_with('}');
        let ours = ["stream", "messages", "prompt"]
            .into_iter()
            .find(|key| self.body.contains_key(*key));
        (self.prompts.mistake())
            .or(Api::of(url)
                .err()
                .filter(|_| !is_known)
                .map(|why| ("url", why)))
            .or(ours.map(|key| ("body", format!("`{key}` is set by the step itself"))))
    }

    fn api_key_variable(&self) -> Option<&str> {
        self.api_key_env.as_deref()
    }

    fn metrics(&self) -> Vec<Metric> {
        figures::metrics(!self.follow_ups.is_empty(), self.concurrency.is_some())
    }

    fn default_timeout(&self) -> Option<Span> {
        Some(Span::seconds(600))
    }

    fn perform(&self, attempt: &mut Attempt) -> Result<(), StepFailure> {
        let key = self.api_key_env.as_ref().map(|name| {
            let key = attempt
                .stage
                .env
                .get(OsStr::new(name))
                .and_then(|key| key.to_str())
                .map(str::trim);
            key.filter(|key| !key.is_empty())
                .ok_or_else(|| format!("the variable {name} is not set"))
        });
        let key = key.transpose()?;
        let client = self.client(attempt.scope(), key, attempt.deadline())?;
        let at_once = Templated::render_optional(&self.concurrency, attempt.scope())?.unwrap_or(1);
        if !(1..=MOST_CONCURRENT).contains(&at_once) {
            return Err(format!("`concurrency` is from 1 to {MOST_CONCURRENT}").into());
        }
        attempt.values.clear();
        for prompts in self.prompts.batches(attempt.stage, at_once)? {
            let client = client.clone();
            let conversations = attempt.blocking(move || client.converse_at_once(prompts))?;
            // Some servers repeat the key that they refuse.
            let conversations = conversations
                .map_err(|why| key.map_or(why.clone(), |key| why.replace(key, "***")))?;
            attempt.values.extend(figures::readings(&conversations));
        }
        Ok(())
    }
}
