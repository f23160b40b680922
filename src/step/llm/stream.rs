//! Reading a model's answer: OpenAI's server-sent events, or Ollama's JSON lines.

use std::io::BufRead;

use serde_json::Value;

use crate::platform::Moment;
use crate::step::http::with_body_excerpt;
use crate::template::scalar_text;

const LARGEST: u64 = 256 << 20;
const ANSWER: [&str; 4] = [
    "/choices/0/delta/content",
    "/choices/0/text",
    "/message/content",
    "/response",
];
const OTHER_TEXT: [&str; 5] = [
    "/choices/0/delta/reasoning_content",
    "/choices/0/delta/reasoning",
    "/choices/0/delta/tool_calls/0/function/arguments",
    "/message/thinking",
    "/thinking",
];

#[derive(Debug, Default)]
pub struct Reply {
    /// Without any reasoning.
    pub answer: String,
    pub first_text: Option<Moment>,
    /// The last text, or the word that there will be no more: a token that stops an answer has no text.
    pub last_token: Moment,
    pub pieces: usize,
    pub ended: Moment,
    /// Counts are the server's. The prompt's includes what was cached.
    pub prompt_tokens: Option<f64>,
    pub cached_tokens: Option<f64>,
    pub output_tokens: Option<f64>,
    /// The server's own timings, as tokens and seconds.
    pub server_prefill: Option<(f64, f64)>,
    pub server_decode: Option<(f64, f64)>,
    finished: bool,
    closed: bool,
}

pub fn read(stream: impl BufRead, mut now: impl FnMut() -> Moment) -> Result<Reply, String> {
    let (mut reply, mut data, mut foreign) = (Reply::default(), String::new(), String::new());
    for line in stream.take(LARGEST).split(b'\n') {
        let line = line.map_err(|error| format!("the stream broke off: {error}"))?;
        let line = String::from_utf8_lossy(&line);
        match line.trim_end().split_once(':') {
            Some(("data", text)) if text.trim() == "[DONE]" => reply.closed = true,
            Some(("data", text)) => data += text,
            Some(("error", text)) => {
                return Err(with_body_excerpt("the server sent an error", text));
            }
            Some(("" | "event" | "id" | "retry", _)) => {}
            _ if line.trim().is_empty() && !data.trim().is_empty() => {
                return Err(with_body_excerpt("an event is not JSON", &data));
            }
            _ if line.starts_with('{') && line.trim_end().ends_with('}') => {
                data = line.into_owned()
            }
            _ if foreign.len() < 200 => foreign += line.trim(),
            _ => {}
        }
        // An event may take several lines.
        if let Ok(event) = serde_json::from_str(&data) {
            reply.take(&event, now())?;
            data.clear();
        }
        if reply.closed {
            break;
        }
    }
    reply.ended = now();
    match () {
        () if reply.closed || reply.finished && reply.output_tokens.is_some() => Ok(reply),
        () if reply.pieces == 0 && !foreign.is_empty() => {
            Err(with_body_excerpt("the answer is no stream", &foreign))
        }
        () => Err(format!(
            "the stream stopped before its end, after {} pieces of text",
            reply.pieces
        )),
    }
}

impl Reply {
    fn take(&mut self, event: &Value, at: Moment) -> Result<(), String> {
        let number = |pointer| event.pointer(pointer).and_then(Value::as_f64);
        let text = |pointer: &&str| {
            event
                .pointer(pointer)?
                .as_str()
                .filter(|text| !text.is_empty())
        };
        let reason = text(&"/choices/0/finish_reason");
        if !event["error"].is_null()
            || event["object"] == "error"
            || matches!(reason, Some("error" | "abort"))
        {
            let message = ["/error/message", "/error", "/message"]
                .iter()
                .find_map(|key| event.pointer(key));
            return Err(with_body_excerpt(
                "the server sent an error",
                &scalar_text(message.unwrap_or(event)),
            ));
        }
        if event.pointer("/choices/0/message").is_some() {
            return Err("the server answered in one piece instead of streaming".into());
        }
        let answer = ANSWER.iter().find_map(text);
        if answer
            .or_else(|| OTHER_TEXT.iter().find_map(text))
            .is_some()
        {
            self.answer += answer.unwrap_or_default();
            self.first_text.get_or_insert(at);
            (self.last_token, self.pieces) = (at, self.pieces + 1);
        }
        let done = event["done"] == true;
        if (reason.is_some() || done) && !self.finished {
            (self.last_token, self.finished) = (at, true);
        }
        self.closed |= done;

        let timed = |count, time, unit: f64| Some((number(count)?, number(time)? / unit));
        self.prompt_tokens = number("/usage/prompt_tokens")
            .or(number("/prompt_eval_count"))
            .or(self.prompt_tokens);
        self.output_tokens = number("/usage/completion_tokens")
            .or(number("/eval_count"))
            .or(self.output_tokens);
        self.cached_tokens = number("/usage/prompt_tokens_details/cached_tokens")
            .or(number("/timings/cache_n"))
            .or(self.cached_tokens);
        self.server_prefill = timed("/timings/prompt_n", "/timings/prompt_ms", 1e3)
            .or(timed("/prompt_eval_count", "/prompt_eval_duration", 1e9))
            .or(self.server_prefill);
        self.server_decode = timed("/timings/predicted_n", "/timings/predicted_ms", 1e3)
            .or(timed("/eval_count", "/eval_duration", 1e9))
            .or(self.server_decode);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// Events arrive a second apart.
    fn replay(stream: &[u8]) -> Result<Reply, String> {
        let mut clock = Moment::default();
        read(stream, || {
            clock = clock + Duration::from_secs(1);
            clock
        })
    }

    fn recorded(name: &str) -> Result<Reply, String> {
        replay(
            &std::fs::read(format!(
                "{}/tests/fixtures/streams/{name}",
                env!("CARGO_MANIFEST_DIR")
            ))
            .unwrap(),
        )
    }

    #[test]
    fn real_streams_give_the_servers_counts() {
        let chat = recorded("llama-9222-chat.sse").unwrap();
        assert_eq!(
            [chat.prompt_tokens, chat.cached_tokens, chat.output_tokens],
            [41.0, 0.0, 32.0].map(Some)
        );
        // The first event has a role and no text.
        assert_eq!(
            (chat.first_text.unwrap().seconds(), chat.server_decode),
            (2.0, Some((32.0, 3100.405 / 1e3)))
        );

        let multibyte = recorded("llama-9222-completions-multibyte.sse").unwrap();
        assert!(multibyte.output_tokens == Some(32.0) && multibyte.pieces < 20);

        let ollama = recorded("ollama-chat.sse").unwrap();
        assert_eq!(
            (
                ollama.output_tokens,
                ollama.cached_tokens,
                ollama.server_decode
            ),
            (Some(32.0), None, None)
        );
        let native = recorded("ollama-generate.ndjson").unwrap();
        assert_eq!(native.server_prefill, Some((15.0, 0.072621849)));
        assert!(native.answer.starts_with("The reason why"));
        assert!(
            recorded("llama-9222-truncated.sse")
                .unwrap_err()
                .contains("stopped before its end")
        );
    }

    #[test]
    fn reasoning_is_the_first_text_and_an_event_may_take_several_lines() {
        let stream = ": ping\r\n\r\ndata: {\"choices\":[{\"delta\":\r\ndata: {\"reasoning_content\":\"hm\"}}]}\r\n\r\n\
                      data:{\"choices\":[{\"delta\":{\"content\":\"yes\"}}]}\r\n\r\ndata: [DONE]\r\n\r\n";
        let reply = replay(stream.as_bytes()).unwrap();
        assert_eq!(
            (
                reply.first_text.unwrap().seconds(),
                &*reply.answer,
                reply.output_tokens
            ),
            (1.0, "yes", None)
        );
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded(1000))]
        #[test]
        fn no_stream_panics(stream in r#"(data:|error:|\{|\}|"choices"|"done":true|"error"|\[DONE\]|[:,\[\]\n0é"]){0,16}"#) {
            let _ = replay(stream.as_bytes());
        }
    }
}
