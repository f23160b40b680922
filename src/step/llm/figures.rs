//! The `llm` step's metrics, and working them out from an answer's times and counts.

use super::stream::Reply;
use crate::platform::Moment;
use crate::results::{Better, Metric, Reading};
use crate::units::Unit;

/// No model is this quick, in seconds a token. Such text was held back and sent in one go.
const IMPOSSIBLE_PACE: f64 = 1e-4;
const FOLLOW_UP: &str = "follow_up";

pub struct Turn {
    pub sent: Moment,
    pub reply: Reply,
    /// The server has seen the beginning of this prompt before.
    pub may_be_cached: bool,
}

pub fn metrics(follow_ups: bool, concurrent: bool) -> Vec<Metric> {
    let time = |name, source| Metric::new(name, Unit::seconds(), source);
    let rate = |name, source| Metric {
        better: Better::Higher,
        ..Metric::new(name, Unit::tokens().per_second(), source)
    };
    let count = |name| Metric {
        work: true,
        ..Metric::new(name, Unit::tokens(), "the server's usage figures")
    };
    let detail = |metric| Metric {
        detail: true,
        ..metric
    };
    let turn = [
        time(
            "ttft",
            "from sending the request to the first text, reasoning included",
        ),
        rate("prefill", "prompt tokens that were not cached, over ttft"),
        rate(
            "decode",
            "output tokens after the first, over their time of arrival",
        ),
        detail(time("inter_token", "the mean time between output tokens")),
        detail(time(
            "total_time",
            "from sending the request to the end of the stream",
        )),
        detail(rate("server_prefill", "the server's own timings")),
        rate("server_decode", "the server's own timings"),
        detail(count("prompt_tokens")),
        count("cached_tokens"),
        detail(count("output_tokens")),
    ];
    let later = turn.iter().filter(|_| follow_ups).map(|metric| Metric {
        name: format!("{FOLLOW_UP}.{}", metric.name),
        detail: !matches!(&*metric.name, "ttft" | "cached_tokens"),
        ..metric.clone()
    });
    let together = concurrent.then(|| {
        rate(
            "throughput",
            "the output tokens of all conversations, over their time",
        )
    });
    turn.iter().cloned().chain(later).chain(together).collect()
}

/// Of conversations that ran at once.
pub fn readings(conversations: &[Vec<Turn>]) -> Vec<(String, Reading)> {
    let mut all = Vec::new();
    for (index, turn) in conversations
        .iter()
        .flat_map(|turns| turns.iter().enumerate())
    {
        let name = |name: &str| {
            if index == 0 {
                name.into()
            } else {
                format!("{FOLLOW_UP}.{name}")
            }
        };
        all.extend(turn.figures().map(|(own, value)| (name(own), value.into())));
    }
    let turns = || conversations.iter().flatten();
    let span = turns()
        .map(|turn| turn.reply.ended)
        .max()
        .zip(turns().map(|turn| turn.sent).min());
    let tokens = turns()
        .map(|turn| turn.reply.output_tokens)
        .sum::<Option<f64>>();
    let throughput = tokens
        .zip(span)
        .map(|(tokens, (end, start))| tokens / (end - start).as_secs_f64());
    all.push(("throughput".into(), throughput.ok_or(NO_USAGE).into()));
    all
}

const NO_USAGE: &str = "the server sent no token counts";

impl Turn {
    fn figures(&self) -> [(&'static str, Result<f64, &'static str>); 10] {
        let reply = &self.reply;
        let first = reply.first_text.ok_or("the answer had no text");
        let (prompt, output) = (
            reply.prompt_tokens.ok_or(NO_USAGE),
            reply.output_tokens.ok_or(NO_USAGE),
        );
        let cached = reply
            .cached_tokens
            .ok_or("the server does not say how much of a prompt it had cached");
        let known_cached = cached.or_else(|why| {
            if self.may_be_cached {
                Err(why)
            } else {
                Ok(0.0)
            }
        });
        let ttft = first.map(|first| (first - self.sent).as_secs_f64());
        let prefill = || match prompt? - known_cached? {
            fresh if fresh > 0.0 => Ok(fresh / ttft?),
            _ => Err("the whole prompt was cached"),
        };
        let pace = || match (reply.last_token - first?).as_secs_f64() / (output? - 1.0) {
            _ if output? < 2.0 => Err("the answer had only one token"),
            pace if reply.pieces < 2 || pace < IMPOSSIBLE_PACE => {
                Err("the text arrived all at once")
            }
            pace => Ok(pace),
        };
        let own = |timing: Option<(f64, f64)>| {
            let timing = timing.filter(|(_, seconds)| *seconds > 0.0);
            timing
                .map(|(tokens, seconds)| tokens / seconds)
                .ok_or("the server sent no timings of its own")
        };
        [
            ("ttft", ttft),
            ("prefill", prefill()),
            ("decode", pace().map(f64::recip)),
            ("inter_token", pace()),
            ("total_time", Ok((reply.ended - self.sent).as_secs_f64())),
            // Ollama counts cached tokens as if it had worked them out.
            (
                "server_prefill",
                own(reply.server_prefill).and_then(|rate| known_cached.and(Ok(rate))),
            ),
            ("server_decode", own(reply.server_decode)),
            ("prompt_tokens", prompt),
            ("cached_tokens", cached),
            ("output_tokens", output),
        ]
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn figure(name: &str, change: impl Fn(&mut Turn)) -> Result<f64, &'static str> {
        let at = |seconds| Moment::default() + Duration::from_secs(seconds);
        let mut reply = Reply::default();
        (
            reply.first_text,
            reply.last_token,
            reply.ended,
            reply.pieces,
        ) = (Some(at(3)), at(7), at(8), 5);
        (
            reply.prompt_tokens,
            reply.cached_tokens,
            reply.output_tokens,
        ) = (Some(100.0), Some(40.0), Some(21.0));
        let mut turn = Turn {
            sent: at(1),
            reply,
            may_be_cached: true,
        };
        change(&mut turn);
        turn.figures()
            .into_iter()
            .find(|(own, _)| *own == name)
            .unwrap()
            .1
    }

    #[test]
    fn rates_come_from_counts_and_leave_out_what_was_cached() {
        let found = ["ttft", "prefill", "decode", "inter_token", "total_time"]
            .map(|name| figure(name, |_| ()));
        assert_eq!(found, [2.0, 30.0, 5.0, 0.2, 7.0].map(Ok));
        assert!(figure("prefill", |turn| turn.reply.cached_tokens = None).is_err());
        let fresh =
            |turn: &mut Turn| (turn.reply.cached_tokens, turn.may_be_cached) = (None, false);
        assert_eq!(figure("prefill", fresh), Ok(50.0));
        assert_eq!(
            figure("decode", |turn| turn.reply.output_tokens = None),
            Err(NO_USAGE)
        );
        assert_eq!(
            figure("decode", |turn| turn.reply.pieces = 1),
            Err("the text arrived all at once")
        );
    }
}
