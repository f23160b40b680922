//! Sending prompts to a language model, and recording each turn of the conversations.

use std::io::BufReader;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use super::api::LlmApi;
use super::events::ReplyError;
use super::prompts::Prompt;
use super::stream::{self, LlmReply};
use crate::platform::Moment;
use crate::process::wait::lock;
use crate::step::error::ThreadNotStarted;
use crate::step::http_client::{HttpError, HttpRequest};
use crate::step::kept_connection::KeptConnection;

/// A word is at least one token, so a prompt with fewer tokens for each word than this was cut.
const MIN_TOKENS_PER_WORD: f64 = 0.95;

/// One request, from the moment at which it is started.
pub struct ConversationTurn {
    /// The positions, from 0, of the conversation in its batch and of the turn in its conversation.
    pub conversation: usize,
    pub turn: usize,
    pub started_at: Moment,
    /// `None` while the request is in progress.
    pub result: Option<Result<Exchange, RequestFailure>>,
}

/// A request that was answered.
pub struct Exchange {
    pub connect_time: Duration,
    /// When the connection was ready and the request was sent.
    pub sent_at: Moment,
    pub was_resent: bool,
    /// Whether the server may have seen the beginning of this prompt before.
    pub may_be_cached: bool,
    pub reply: LlmReply,
}

/// The turns of a batch of conversations. They are recorded as they happen, so that a step that
/// times out still knows which requests were answered and which were not.
#[derive(Default)]
pub struct TurnLog(Mutex<Vec<ConversationTurn>>);

impl TurnLog {
    /// Takes the turns so far, by conversation. Whatever ends later is not recorded.
    pub fn take(&self) -> Vec<ConversationTurn> {
        let mut turns = std::mem::take(&mut *lock(&self.0));
        turns.sort_by_key(|turn| turn.conversation);
        turns
    }

    fn start(&self, conversation: usize, turn: usize) {
        lock(&self.0).push(ConversationTurn {
            conversation,
            turn,
            started_at: Moment::now(),
            result: None,
        });
    }

    /// Ends the latest turn of `conversation`.
    fn end(&self, conversation: usize, result: Result<Exchange, RequestFailure>) {
        let mut turns = lock(&self.0);
        let latest = turns
            .iter_mut()
            .rfind(|turn| turn.conversation == conversation);
        if let Some(turn) = latest {
            turn.result = Some(result);
        }
    }
}

#[derive(Debug, thiserror::Error)]
enum RequestError {
    #[error(transparent)]
    Http(#[from] HttpError),
    #[error(transparent)]
    Reply(#[from] ReplyError),
    #[error(
        "the server truncated the prompt: it counted {tokens} tokens for {words} words; check the \
        size of its context"
    )]
    PromptTruncated { tokens: f64, words: usize },
}

/// The message of a [`RequestError`] with the API key masked, because some servers echo a key that
/// they reject.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct RequestFailure(String);

#[derive(Debug, thiserror::Error)]
pub enum ConversationError {
    #[error(transparent)]
    Request(#[from] RequestFailure),
    #[error(transparent)]
    Thread(#[from] ThreadNotStarted),
    #[error("the thread that sent a request panicked")]
    ThreadPanicked,
}

/// Everything that is needed to hold a conversation, with all templates rendered.
pub struct LlmClient {
    pub api: LlmApi,
    /// The URL and the headers.
    pub request: HttpRequest,
    pub api_key: Option<String>,
    /// The JSON body of each request, except for its prompt or messages.
    pub common_body: Value,
    pub follow_ups: Vec<String>,
    /// Whether the manifest asks the server to cut a prompt that is too long.
    pub allows_truncation: bool,
}

impl LlmClient {
    /// Holds a conversation for each prompt, all at the same time and each on its own connection.
    /// Returns the first error once all of them have ended.
    pub fn run_conversations(
        &self,
        prompts: &[Prompt],
        connections: &[Arc<KeptConnection>],
        log: &TurnLog,
    ) -> Result<(), ConversationError> {
        thread::scope(|scope| {
            let mut threads = Vec::new();
            for (index, (prompt, connection)) in prompts.iter().zip(connections).enumerate() {
                let converse = move || self.run_conversation(index, prompt, connection, log);
                let thread = thread::Builder::new().spawn_scoped(scope, converse);
                threads.push(thread.map_err(ThreadNotStarted)?);
            }
            for thread in threads {
                match thread.join() {
                    Ok(result) => result?,
                    Err(_) => return Err(ConversationError::ThreadPanicked),
                }
            }
            Ok(())
        })
    }

    /// Sends `prompt` and then each follow-up, each time together with all that was said before.
    fn run_conversation(
        &self,
        conversation: usize,
        prompt: &Prompt,
        connection: &KeptConnection,
        log: &TurnLog,
    ) -> Result<(), RequestFailure> {
        let mut transcript = Vec::new();
        let user_messages = std::iter::once(&prompt.text).chain(&self.follow_ups);
        for (turn, user_message) in user_messages.enumerate() {
            transcript.push(user_message.clone());
            log.start(conversation, turn);
            let may_be_cached = prompt.may_be_cached || turn > 0;
            match self.send(connection, &transcript, may_be_cached) {
                Ok(exchange) => {
                    transcript.push(exchange.reply.answer.clone());
                    log.end(conversation, Ok(exchange));
                }
                Err(error) => {
                    let failure = self.mask_api_key(&error);
                    log.end(conversation, Err(failure.clone()));
                    return Err(failure);
                }
            }
        }
        Ok(())
    }

    /// The JSON body for `transcript`, in which the user's and the model's messages alternate.
    fn build_body(&self, transcript: &[String]) -> String {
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
        body.to_string()
    }

    /// Sends `transcript` and reads the streamed reply to its end.
    fn send(
        &self,
        connection: &KeptConnection,
        transcript: &[String],
        may_be_cached: bool,
    ) -> Result<Exchange, RequestError> {
        let mut started = connection.send(&self.request, &self.build_body(transcript))?;
        let status = started.response.status();
        let body = started.response.body_mut();
        if !status.is_success() {
            let text = body.read_to_string().unwrap_or_default();
            return Err(HttpError::unexpected_status(status.as_u16(), &text).into());
        }
        let reply = stream::read_reply(BufReader::new(body.as_reader()), Moment::now)?;
        connection.release(started.response);
        if !self.allows_truncation {
            check_prompt_is_whole(transcript, &reply)?;
        }
        Ok(Exchange {
            connect_time: started.connect_time,
            sent_at: started.sent_at,
            was_resent: started.was_resent,
            may_be_cached,
            reply,
        })
    }

    fn mask_api_key(&self, error: &RequestError) -> RequestFailure {
        let message = error.to_string();
        RequestFailure(match &self.api_key {
            Some(api_key) => message.replace(api_key, "***"),
            None => message,
        })
    }
}

/// Fails if the server counted too few tokens for the user's messages in `transcript`. The model's
/// are left out, because a chat template may drop their reasoning.
fn check_prompt_is_whole(transcript: &[String], reply: &LlmReply) -> Result<(), RequestError> {
    let Some(tokens) = reply.usage.prompt else {
        return Ok(());
    };
    let user_messages = transcript.iter().step_by(2);
    let words = user_messages
        .flat_map(|text| text.split_whitespace())
        .count();
    // Some gateways leave the cached tokens out of the prompt's count.
    let most_tokens = tokens + reply.usage.cached.unwrap_or(0.0);
    if most_tokens < words as f64 * MIN_TOKENS_PER_WORD {
        return Err(RequestError::PromptTruncated { tokens, words });
    }
    Ok(())
}
