//! Turns the requests of one batch of conversations into observations, whatever became of them.

use super::client::{ConversationTurn, Exchange};
use super::metrics::{self, THROUGHPUT};
use crate::results::Metric;
use crate::step::error::StepError;
use crate::step::observation::{Observation, ObservationKind, ObservationOutcome};

/// The requests that a step sent at the same time, with their follow-ups.
pub struct RequestBatch<'a> {
    pub turns: Vec<ConversationTurn>,
    /// The number of tokens that was asked for, if the prompts were generated.
    pub prompt_length: Option<u32>,
    /// What ended the step, if it did not get all of its answers.
    pub error: Option<&'a StepError>,
    pub step_metrics: &'a [Metric],
}

impl RequestBatch<'_> {
    /// An observation for every request. If all were answered, the last has their throughput too.
    pub fn observations(&self) -> Vec<Observation> {
        let mut requests: Vec<Observation> = self.turns.iter().map(|turn| self.of(turn)).collect();
        let has_throughput = self
            .step_metrics
            .iter()
            .any(|metric| metric.name == THROUGHPUT);
        if has_throughput
            && self.error.is_none()
            && let Some(last) = requests.last_mut()
        {
            let exchanges: Vec<&Exchange> = self.turns.iter().filter_map(exchange_of).collect();
            let throughput = metrics::throughput(&exchanges);
            last.readings.push((THROUGHPUT.into(), throughput));
        }
        requests
    }

    fn of(&self, turn: &ConversationTurn) -> Observation {
        let mut request = Observation::new(ObservationKind::Request, turn.started_at);
        request.prompt_length = self.prompt_length;
        for (label, index) in [("conversation", turn.conversation), ("turn", turn.turn)] {
            request.labels.insert(label.into(), (index + 1).to_string());
        }
        request = match &turn.result {
            Some(Ok(exchange)) => return with_exchange(request, exchange, turn.turn > 0),
            Some(Err(failure)) => request.with_outcome(ObservationOutcome::Failed, failure),
            None => request.with_error(self.error.unwrap_or(&StepError::Cancelled)),
        };
        // A request without an answer ends its step, so the later turns and lengths are missing too.
        for metric in self.step_metrics {
            request = request.with_missing_value(&metric.name);
        }
        request
    }
}

fn exchange_of(turn: &ConversationTurn) -> Option<&Exchange> {
    turn.result.as_ref()?.as_ref().ok()
}

fn with_exchange(mut request: Observation, exchange: &Exchange, is_follow_up: bool) -> Observation {
    if let Some(reason) = &exchange.reply.finish_reason {
        request
            .labels
            .insert("finish_reason".into(), reason.clone());
    }
    if exchange.was_resent {
        request.labels.insert("resent".into(), "true".into());
    }
    request.readings = metrics::readings(exchange, is_follow_up);
    request
}
