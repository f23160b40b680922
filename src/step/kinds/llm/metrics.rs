//! The metrics of the `llm` step, and their computation from the times and counts of each reply.

use super::client::{Conversation, ConversationTurn};
use super::stream::ServerTiming;
use crate::results::{Better, Metric};
use crate::step::observation::{Observation, ObservationKind};
use crate::units::Unit;

/// No model produces tokens faster than this. Text that seems to was buffered and sent in one go.
const MIN_SECONDS_PER_TOKEN: f64 = 1e-4;

/// Why a metric of a turn has no value.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
enum LlmAbsence {
    #[error("the server sent no token counts")]
    NoTokenCounts,
    #[error("the response had no text")]
    NoText,
    #[error("the server does not report the number of cached prompt tokens")]
    NoCachedCount,
    #[error("the whole prompt was cached")]
    WholePromptCached,
    #[error("the response had only one token")]
    OnlyOneToken,
    #[error("the text arrived all at once")]
    TextArrivedAtOnce,
    #[error("the server sent no timings of its own")]
    NoServerTimings,
}

type TurnValue = Result<f64, LlmAbsence>;

/// The metrics of the first turn of a conversation.
pub fn turn_metrics() -> Vec<Metric> {
    vec![
        time_metric(
            "ttft",
            "from sending the request to the first text, reasoning included",
        ),
        rate_metric("prefill", "prompt tokens that were not cached, over ttft"),
        rate_metric(
            "decode",
            "output tokens after the first, over their time of arrival",
        ),
        as_detail(time_metric(
            "inter_token",
            "the mean time between output tokens",
        )),
        as_detail(time_metric(
            "total_time",
            "from sending the request to the end of the stream",
        )),
        as_detail(rate_metric("server_prefill", "the server's own timings")),
        rate_metric("server_decode", "the server's own timings"),
        as_detail(token_count_metric("prompt_tokens")),
        token_count_metric("cached_tokens"),
        as_detail(token_count_metric("output_tokens")),
    ]
}

/// The same metrics for the later turns. The main table shows only those that tell whether the
/// server reused its cache.
pub fn follow_up_metrics() -> Vec<Metric> {
    let for_follow_ups = |metric: Metric| Metric {
        name: follow_up_name(&metric.name),
        detail: !matches!(metric.name.as_str(), "ttft" | "cached_tokens"),
        ..metric
    };
    turn_metrics().into_iter().map(for_follow_ups).collect()
}

pub fn throughput_metric() -> Metric {
    rate_metric(
        "throughput",
        "the output tokens of all conversations, over their time",
    )
}

fn follow_up_name(name: &str) -> String {
    format!("follow_up.{name}")
}

fn time_metric(name: &str, source: &str) -> Metric {
    Metric::new(name, Unit::seconds(), source)
}

fn rate_metric(name: &str, source: &str) -> Metric {
    Metric {
        better: Better::Higher,
        ..Metric::new(name, Unit::tokens().per_second(), source)
    }
}

fn token_count_metric(name: &str) -> Metric {
    Metric {
        work: true,
        ..Metric::new(name, Unit::tokens(), "the server's usage figures")
    }
}

fn as_detail(metric: Metric) -> Metric {
    Metric {
        detail: true,
        ..metric
    }
}

/// An observation for every turn of `conversations`, which ran at the same time. The last one also
/// has their combined throughput.
pub fn observations(
    conversations: &[Conversation],
    prompt_length: Option<u32>,
) -> Vec<Observation> {
    let mut requests = Vec::new();
    for conversation in conversations {
        for (index, turn) in conversation.iter().enumerate() {
            let mut request = Observation::new(ObservationKind::Request, turn.sent_at);
            request.prompt_length = prompt_length;
            request
                .labels
                .insert("turn".into(), (index + 1).to_string());
            for (name, value) in turn_values(turn) {
                let name = if index == 0 {
                    name.to_owned()
                } else {
                    follow_up_name(name)
                };
                request.readings.push((name, value.into()));
            }
            requests.push(request);
        }
    }
    if let Some(last) = requests.last_mut() {
        let throughput = throughput(conversations).ok_or(LlmAbsence::NoTokenCounts);
        last.readings.push(("throughput".into(), throughput.into()));
    }
    requests
}

/// All output tokens, divided by the time from the first request to the end of the last reply.
fn throughput(conversations: &[Conversation]) -> Option<f64> {
    let turns = || conversations.iter().flatten();
    let start = turns().map(|turn| turn.sent_at).min()?;
    let end = turns().map(|turn| turn.reply.ended_at).max()?;
    let tokens: Option<f64> = turns().map(|turn| turn.reply.output_tokens).sum();
    Some(tokens? / (end - start).as_secs_f64())
}

/// The value of each of [`turn_metrics`], by name.
fn turn_values(turn: &ConversationTurn) -> [(&'static str, TurnValue); 10] {
    let reply = &turn.reply;
    let total_time = (reply.ended_at - turn.sent_at).as_secs_f64();
    let prompt_tokens = reply.prompt_tokens.ok_or(LlmAbsence::NoTokenCounts);
    let cached_tokens = reply.cached_tokens.ok_or(LlmAbsence::NoCachedCount);
    let output_tokens = reply.output_tokens.ok_or(LlmAbsence::NoTokenCounts);
    [
        ("ttft", time_to_first_token(turn)),
        ("prefill", prefill_rate(turn)),
        ("decode", seconds_per_token(turn).map(f64::recip)),
        ("inter_token", seconds_per_token(turn)),
        ("total_time", Ok(total_time)),
        ("server_prefill", server_prefill_rate(turn)),
        ("server_decode", server_rate(reply.server_decode)),
        ("prompt_tokens", prompt_tokens),
        ("cached_tokens", cached_tokens),
        ("output_tokens", output_tokens),
    ]
}

fn time_to_first_token(turn: &ConversationTurn) -> TurnValue {
    let first_text_at = turn.reply.first_text_at.ok_or(LlmAbsence::NoText)?;
    Ok((first_text_at - turn.sent_at).as_secs_f64())
}

/// How many tokens of the prompt were cached. If the server does not say, this is known only for a
/// prompt that it cannot have seen before.
fn known_cached_tokens(turn: &ConversationTurn) -> TurnValue {
    match turn.reply.cached_tokens {
        Some(tokens) => Ok(tokens),
        None if turn.may_be_cached => Err(LlmAbsence::NoCachedCount),
        None => Ok(0.0),
    }
}

/// The prompt tokens that the server had to process, per second until the first token.
fn prefill_rate(turn: &ConversationTurn) -> TurnValue {
    let prompt_tokens = turn.reply.prompt_tokens.ok_or(LlmAbsence::NoTokenCounts)?;
    let processed_tokens = prompt_tokens - known_cached_tokens(turn)?;
    if processed_tokens <= 0.0 {
        return Err(LlmAbsence::WholePromptCached);
    }
    Ok(processed_tokens / time_to_first_token(turn)?)
}

/// The mean time between two output tokens, from the first token to the last.
fn seconds_per_token(turn: &ConversationTurn) -> TurnValue {
    let reply = &turn.reply;
    let first_text_at = reply.first_text_at.ok_or(LlmAbsence::NoText)?;
    let output_tokens = reply.output_tokens.ok_or(LlmAbsence::NoTokenCounts)?;
    if output_tokens < 2.0 {
        return Err(LlmAbsence::OnlyOneToken);
    }
    let seconds = (reply.last_token_at - first_text_at).as_secs_f64() / (output_tokens - 1.0);
    if reply.text_events < 2 || seconds < MIN_SECONDS_PER_TOKEN {
        return Err(LlmAbsence::TextArrivedAtOnce);
    }
    Ok(seconds)
}

fn server_prefill_rate(turn: &ConversationTurn) -> TurnValue {
    let rate = server_rate(turn.reply.server_prefill)?;
    // Ollama counts cached tokens as if it had processed them, so the rate cannot be trusted when
    // an unknown part of the prompt was cached.
    known_cached_tokens(turn)?;
    Ok(rate)
}

/// Tokens per second, by the server's own clock.
fn server_rate(timing: Option<ServerTiming>) -> TurnValue {
    match timing {
        Some(timing) if timing.seconds > 0.0 => Ok(timing.tokens / timing.seconds),
        _ => Err(LlmAbsence::NoServerTimings),
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::super::stream::LlmReply;
    use super::*;
    use crate::platform::Moment;

    fn example_turn() -> ConversationTurn {
        let at = |seconds| Moment::default() + Duration::from_secs(seconds);
        ConversationTurn {
            sent_at: at(1),
            reply: LlmReply {
                first_text_at: Some(at(3)),
                last_token_at: at(7),
                ended_at: at(8),
                text_events: 5,
                prompt_tokens: Some(100.0),
                cached_tokens: Some(40.0),
                output_tokens: Some(21.0),
                ..LlmReply::default()
            },
            may_be_cached: true,
        }
    }

    fn value_of(metric: &str, turn: &ConversationTurn) -> TurnValue {
        let values = turn_values(turn);
        values.iter().find(|(name, _)| *name == metric).unwrap().1
    }

    #[test]
    fn rates_come_from_counts_and_leave_out_cached_tokens() {
        let turn = example_turn();
        assert_eq!(value_of("ttft", &turn), Ok(2.0));
        assert_eq!(value_of("prefill", &turn), Ok(30.0));
        assert_eq!(value_of("decode", &turn), Ok(5.0));
        assert_eq!(value_of("inter_token", &turn), Ok(0.2));
        assert_eq!(value_of("total_time", &turn), Ok(7.0));
    }

    #[test]
    fn without_a_cached_count_prefill_is_known_only_for_a_new_prompt() {
        let mut turn = example_turn();
        turn.reply.cached_tokens = None;
        assert_eq!(value_of("prefill", &turn), Err(LlmAbsence::NoCachedCount));
        turn.may_be_cached = false;
        assert_eq!(value_of("prefill", &turn), Ok(50.0));
    }

    #[test]
    fn decode_needs_token_counts_and_a_streamed_answer() {
        let mut turn = example_turn();
        turn.reply.output_tokens = None;
        assert_eq!(value_of("decode", &turn), Err(LlmAbsence::NoTokenCounts));

        let mut turn = example_turn();
        turn.reply.text_events = 1;
        let reason = value_of("decode", &turn).unwrap_err();
        assert_eq!(reason.to_string(), "the text arrived all at once");
    }
}
