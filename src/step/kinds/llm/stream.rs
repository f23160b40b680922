//! Parsing a model's streamed answer, in OpenAI's server-sent events or Ollama's JSON lines.

use std::io::{self, BufRead};

use serde_json::Value;

use crate::platform::Moment;
use crate::step::http_client::BodyExcerpt;
use crate::template::scalar_text;

const MAX_STREAM_BYTES: u64 = 256 << 20;
/// Text that belongs to neither format is collected up to this length, for an error message.
const MAX_UNRECOGNISED_BYTES: usize = 200;

/// JSON pointers to the text of the answer in an event, one for each API.
const ANSWER_POINTERS: [&str; 4] = [
    "/choices/0/delta/content",
    "/choices/0/text",
    "/message/content",
    "/response",
];
/// JSON pointers to generated text that is not part of the answer: reasoning and tool calls.
const OTHER_TEXT_POINTERS: [&str; 5] = [
    "/choices/0/delta/reasoning_content",
    "/choices/0/delta/reasoning",
    "/choices/0/delta/tool_calls/0/function/arguments",
    "/message/thinking",
    "/thinking",
];
const ERROR_MESSAGE_POINTERS: [&str; 3] = ["/error/message", "/error", "/message"];

/// A model's answer, with the arrival times and the counts that its metrics are computed from.
#[derive(Debug, Default)]
pub struct LlmReply {
    /// The text of the answer, without any reasoning.
    pub answer: String,
    /// When the first text of any sort arrived, reasoning included.
    pub first_text_at: Option<Moment>,
    /// When the last text arrived, or the event that says that generation has finished. That event
    /// counts because the token that stops an answer has no text.
    pub last_token_at: Moment,
    /// How many events had text. One event may hold several tokens.
    pub text_events: usize,
    /// When the stream ended.
    pub ended_at: Moment,
    /// The server's count of the tokens in the prompt, including cached ones.
    pub prompt_tokens: Option<f64>,
    pub cached_tokens: Option<f64>,
    pub output_tokens: Option<f64>,
    pub server_prefill: Option<ServerTiming>,
    pub server_decode: Option<ServerTiming>,
}

/// The server's own measurement of one part of its work.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ServerTiming {
    pub tokens: f64,
    pub seconds: f64,
}

#[derive(Debug, thiserror::Error)]
pub enum ReplyError {
    #[error("cannot read the response stream: {0}")]
    ReadFailed(io::Error),
    #[error("the server sent an error{0}")]
    ServerError(BodyExcerpt),
    #[error("a stream event is not valid JSON{0}")]
    InvalidEvent(BodyExcerpt),
    #[error("the response is not in a known streaming format{0}")]
    UnrecognisedFormat(BodyExcerpt),
    #[error("the server sent a single response instead of a stream")]
    NotStreamed,
    #[error("the stream ended prematurely, after {text_events} chunks of text")]
    Truncated { text_events: usize },
}

/// Reads a streamed answer to its end. `clock` is asked for the time after each event, and at the
/// end.
pub fn read_reply(
    stream: impl BufRead,
    mut clock: impl FnMut() -> Moment,
) -> Result<LlmReply, ReplyError> {
    let mut parser = ReplyParser::default();
    for line in stream.take(MAX_STREAM_BYTES).split(b'\n') {
        let line = line.map_err(ReplyError::ReadFailed)?;
        parser.add_line(&String::from_utf8_lossy(&line))?;
        if let Some(event) = parser.take_complete_event() {
            parser.record_event(&event, clock())?;
        }
        if parser.saw_end_of_stream {
            break;
        }
    }
    parser.finish(clock())
}

/// Builds an [`LlmReply`] from the lines of a stream.
#[derive(Default)]
struct ReplyParser {
    reply: LlmReply,
    /// The JSON text of the event that is being read. An event may span several `data:` lines.
    pending_event: String,
    /// The start of any text that belongs to neither format, such as an HTML page.
    unrecognised_text: String,
    /// The model has stopped generating. An event with the token counts may still follow.
    generation_finished: bool,
    /// The server has sent `data: [DONE]` or `"done": true`.
    saw_end_of_stream: bool,
}

impl ReplyParser {
    fn add_line(&mut self, line: &str) -> Result<(), ReplyError> {
        match line.trim_end().split_once(':') {
            Some(("data", text)) if text.trim() == "[DONE]" => self.saw_end_of_stream = true,
            Some(("data", text)) => self.pending_event += text,
            Some(("error", text)) => return Err(ReplyError::ServerError(BodyExcerpt::of(text))),
            // Comments, and the other fields of server-sent events, are of no use here.
            Some(("" | "event" | "id" | "retry", _)) => {}
            _ => self.add_line_without_field(line)?,
        }
        Ok(())
    }

    /// Handles a line that is not a field of a server-sent event.
    fn add_line_without_field(&mut self, line: &str) -> Result<(), ReplyError> {
        // A blank line ends an event. If the event were valid JSON, it would have been taken.
        if line.trim().is_empty() && !self.pending_event.trim().is_empty() {
            let event = BodyExcerpt::of(&self.pending_event);
            return Err(ReplyError::InvalidEvent(event));
        }
        let is_json_line = line.starts_with('{') && line.trim_end().ends_with('}');
        if is_json_line {
            self.pending_event = line.to_owned();
        } else if self.unrecognised_text.len() < MAX_UNRECOGNISED_BYTES {
            self.unrecognised_text += line.trim();
        }
        Ok(())
    }

    /// Takes the pending event as soon as it is valid JSON, without waiting for the blank line.
    fn take_complete_event(&mut self) -> Option<Value> {
        let event = serde_json::from_str(&self.pending_event).ok()?;
        self.pending_event.clear();
        Some(event)
    }

    fn record_event(&mut self, event: &Value, arrived_at: Moment) -> Result<(), ReplyError> {
        let finish_reason = nonempty_text(event, "/choices/0/finish_reason");
        check_for_error(event, finish_reason)?;
        self.reply.record_text(event, arrived_at);

        let is_done = event["done"] == true;
        if (finish_reason.is_some() || is_done) && !self.generation_finished {
            self.generation_finished = true;
            self.reply.last_token_at = arrived_at;
        }
        self.saw_end_of_stream |= is_done;
        self.reply.record_usage(event);
        Ok(())
    }

    /// Returns the reply if it is complete. A stream without an end marker is accepted if the model
    /// finished and the token counts arrived.
    fn finish(mut self, ended_at: Moment) -> Result<LlmReply, ReplyError> {
        self.reply.ended_at = ended_at;
        let has_token_counts = self.reply.output_tokens.is_some();
        if self.saw_end_of_stream || (self.generation_finished && has_token_counts) {
            return Ok(self.reply);
        }
        let text_events = self.reply.text_events;
        if text_events == 0 && !self.unrecognised_text.is_empty() {
            let text = BodyExcerpt::of(&self.unrecognised_text);
            return Err(ReplyError::UnrecognisedFormat(text));
        }
        Err(ReplyError::Truncated { text_events })
    }
}

/// Fails if `event` reports an error, or is a whole response instead of a part of one.
fn check_for_error(event: &Value, finish_reason: Option<&str>) -> Result<(), ReplyError> {
    let is_error = !event["error"].is_null()
        || event["object"] == "error"
        || matches!(finish_reason, Some("error" | "abort"));
    if is_error {
        let message = ERROR_MESSAGE_POINTERS
            .iter()
            .find_map(|pointer| event.pointer(pointer));
        let message = scalar_text(message.unwrap_or(event));
        return Err(ReplyError::ServerError(BodyExcerpt::of(&message)));
    }
    if event.pointer("/choices/0/message").is_some() {
        return Err(ReplyError::NotStreamed);
    }
    Ok(())
}

impl LlmReply {
    fn record_text(&mut self, event: &Value, arrived_at: Moment) {
        if let Some(text) = find_text(event, &ANSWER_POINTERS) {
            self.answer += text;
        } else if find_text(event, &OTHER_TEXT_POINTERS).is_none() {
            return;
        }
        self.first_text_at.get_or_insert(arrived_at);
        self.last_token_at = arrived_at;
        self.text_events += 1;
    }

    /// Takes the token counts and the timings that `event` has, and keeps the earlier values of
    /// those that it lacks. `usage` is OpenAI's, `timings` is llama.cpp's in milliseconds, and the
    /// `eval` fields are Ollama's in nanoseconds.
    fn record_usage(&mut self, event: &Value) {
        let number = |pointer| event.pointer(pointer).and_then(Value::as_f64);
        let timing = |tokens_pointer, time_pointer, units_per_second: f64| {
            Some(ServerTiming {
                tokens: number(tokens_pointer)?,
                seconds: number(time_pointer)? / units_per_second,
            })
        };
        self.prompt_tokens = number("/usage/prompt_tokens")
            .or(number("/prompt_eval_count"))
            .or(self.prompt_tokens);
        self.output_tokens = number("/usage/completion_tokens")
            .or(number("/eval_count"))
            .or(self.output_tokens);
        self.cached_tokens = number("/usage/prompt_tokens_details/cached_tokens")
            .or(number("/timings/cache_n"))
            .or(self.cached_tokens);
        self.server_prefill = timing("/timings/prompt_n", "/timings/prompt_ms", 1e3)
            .or(timing("/prompt_eval_count", "/prompt_eval_duration", 1e9))
            .or(self.server_prefill);
        self.server_decode = timing("/timings/predicted_n", "/timings/predicted_ms", 1e3)
            .or(timing("/eval_count", "/eval_duration", 1e9))
            .or(self.server_decode);
    }
}

/// The string at `pointer`, unless it is empty.
fn nonempty_text<'a>(event: &'a Value, pointer: &str) -> Option<&'a str> {
    let text = event.pointer(pointer)?.as_str()?;
    (!text.is_empty()).then_some(text)
}

/// The text at the first of `pointers` that has any.
fn find_text<'a>(event: &'a Value, pointers: &[&str]) -> Option<&'a str> {
    pointers
        .iter()
        .find_map(|pointer| nonempty_text(event, pointer))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// Parses `stream` as if its events arrived a second apart.
    fn replay(stream: &[u8]) -> Result<LlmReply, ReplyError> {
        let mut now = Moment::default();
        read_reply(stream, || {
            now = now + Duration::from_secs(1);
            now
        })
    }

    /// Parses a stream that was recorded from a real server.
    fn replay_fixture(name: &str) -> Result<LlmReply, ReplyError> {
        let root = env!("CARGO_MANIFEST_DIR");
        replay(&std::fs::read(format!("{root}/tests/fixtures/streams/{name}")).unwrap())
    }

    fn timing(tokens: f64, seconds: f64) -> Option<ServerTiming> {
        Some(ServerTiming { tokens, seconds })
    }

    #[test]
    fn llama_cpp_streams_give_the_servers_counts() {
        let chat = replay_fixture("llama-9222-chat.sse").unwrap();
        assert_eq!(chat.prompt_tokens, Some(41.0));
        assert_eq!(chat.cached_tokens, Some(0.0));
        assert_eq!(chat.output_tokens, Some(32.0));
        // The first event has a role and no text.
        assert_eq!(chat.first_text_at.unwrap().seconds(), 2.0);
        assert_eq!(chat.server_decode, timing(32.0, 3100.405 / 1e3));

        let multibyte = replay_fixture("llama-9222-completions-multibyte.sse").unwrap();
        assert_eq!(multibyte.output_tokens, Some(32.0));
        assert!(multibyte.text_events < 20);
    }

    #[test]
    fn ollama_streams_give_the_servers_counts() {
        let chat = replay_fixture("ollama-chat.sse").unwrap();
        assert_eq!(chat.output_tokens, Some(32.0));
        assert_eq!(chat.cached_tokens, None);
        assert_eq!(chat.server_decode, None);

        let native = replay_fixture("ollama-generate.ndjson").unwrap();
        assert_eq!(native.server_prefill, timing(15.0, 0.072621849));
        assert!(native.answer.starts_with("The reason why"));
    }

    #[test]
    fn a_truncated_stream_is_an_error() {
        let error = replay_fixture("llama-9222-truncated.sse").unwrap_err();
        assert!(error.to_string().contains("ended prematurely"));
    }

    #[test]
    fn reasoning_is_the_first_text_and_an_event_may_take_several_lines() {
        let stream = ": ping\r\n\r\ndata: {\"choices\":[{\"delta\":\r\ndata: {\"reasoning_content\":\"hm\"}}]}\r\n\r\n\
                      data:{\"choices\":[{\"delta\":{\"content\":\"yes\"}}]}\r\n\r\ndata: [DONE]\r\n\r\n";
        let reply = replay(stream.as_bytes()).unwrap();
        assert_eq!(reply.first_text_at.unwrap().seconds(), 1.0);
        assert_eq!(reply.answer, "yes");
        assert_eq!(reply.output_tokens, None);
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded(1000))]
        #[test]
        fn no_stream_panics(stream in r#"(data:|error:|\{|\}|"choices"|"done":true|"error"|\[DONE\]|[:,\[\]\n0é"]){0,16}"#) {
            let _ = replay(stream.as_bytes());
        }
    }
}
