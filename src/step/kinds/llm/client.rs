//! Sending prompts to a language model, and recording each turn of the conversations.

use std::io::BufReader;
use std::thread;

use serde_json::{Value, json};

use super::api::LlmApi;
use super::prompts::Prompt;
use super::stream::{self, LlmReply, ReplyError};
use crate::platform::Moment;
use crate::step::error::ThreadNotStarted;
use crate::step::http_client::{HttpError, HttpRequest};

/// One request and its reply.
pub struct ConversationTurn {
    pub sent_at: Moment,
    pub reply: LlmReply,
    /// Whether the server may have seen the beginning of this prompt before.
    pub may_be_cached: bool,
}

/// The turn for a prompt, followed by one for each of the step's `follow_ups`.
pub type Conversation = Vec<ConversationTurn>;

#[derive(Debug, thiserror::Error)]
pub enum ConversationError {
    #[error(transparent)]
    Http(#[from] HttpError),
    #[error(transparent)]
    Reply(#[from] ReplyError),
    #[error(transparent)]
    Thread(#[from] ThreadNotStarted),
    #[error("the thread that sent a request panicked")]
    ThreadPanicked,
}

/// Everything that is needed to hold a conversation, with all templates rendered.
#[derive(Clone)]
pub struct LlmClient {
    pub api: LlmApi,
    /// The URL and the headers. The body is replaced for each turn.
    pub request: HttpRequest,
    /// The JSON body of each request, except for its prompt or messages.
    pub common_body: Value,
    pub follow_ups: Vec<String>,
    pub deadline: Option<Moment>,
}

impl LlmClient {
    /// Holds a conversation for each prompt, all at the same time.
    pub fn run_conversations(
        &self,
        prompts: Vec<Prompt>,
    ) -> Result<Vec<Conversation>, ConversationError> {
        thread::scope(|scope| self.run_on_threads(scope, prompts))
    }

    fn run_on_threads<'scope>(
        &'scope self,
        scope: &'scope thread::Scope<'scope, '_>,
        prompts: Vec<Prompt>,
    ) -> Result<Vec<Conversation>, ConversationError> {
        let mut threads = Vec::new();
        for prompt in prompts {
            let thread = thread::Builder::new()
                .spawn_scoped(scope, move || self.run_conversation(prompt))
                .map_err(ThreadNotStarted)?;
            threads.push(thread);
        }
        let mut conversations = Vec::new();
        for thread in threads {
            let Ok(conversation) = thread.join() else {
                return Err(ConversationError::ThreadPanicked);
            };
            conversations.push(conversation?);
        }
        Ok(conversations)
    }

    /// Sends `prompt` and then each follow-up, each time together with all that was said before.
    fn run_conversation(&self, prompt: Prompt) -> Result<Conversation, ConversationError> {
        let mut transcript = Vec::new();
        let mut turns = Vec::new();
        for user_message in std::iter::once(&prompt.text).chain(&self.follow_ups) {
            transcript.push(user_message.clone());
            let request = self.build_request(&transcript);
            let sent_at = Moment::now();
            let reply = self.send(request)?;
            transcript.push(reply.answer.clone());
            let is_follow_up = !turns.is_empty();
            turns.push(ConversationTurn {
                sent_at,
                reply,
                may_be_cached: prompt.may_be_cached || is_follow_up,
            });
        }
        Ok(turns)
    }

    /// Builds the request for `transcript`, in which the user's and the model's messages alternate.
    fn build_request(&self, transcript: &[String]) -> HttpRequest {
        let mut body = self.common_body.clone();
        if self.api.is_chat() {
            let roles = ["user", "assistant"].into_iter().cycle();
            body["messages"] = roles
                .zip(transcript)
                .map(|(role, text)| json!({"role": role, "content": text}))
                .collect();
        } else {
            body["prompt"] = transcript.concat().into();
        }
        let mut request = self.request.clone();
        request.set_body(body.to_string());
        request
    }

    /// Sends `request` and reads the streamed reply to its end.
    fn send(&self, request: HttpRequest) -> Result<LlmReply, ConversationError> {
        let mut response = request.send(self.deadline)?;
        let status = response.status();
        if !status.is_success() {
            let body = response.body_mut().read_to_string().unwrap_or_default();
            return Err(HttpError::unexpected_status(status.as_u16(), &body).into());
        }
        let body = BufReader::new(response.body_mut().as_reader());
        Ok(stream::read_reply(body, Moment::now)?)
    }
}
