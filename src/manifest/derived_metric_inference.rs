//! Finds out how the result of an expression behaves: which direction is better, and whether it is a
//! rate or a total. It evaluates the expression with some operands changed, and sees where the result
//! moves.

use crate::results::{Better, Metric};
use crate::units::Unit;

/// How many evaluations [`inherit_behaviour`] needs, besides one for each operand.
pub(super) const FIXED_EVALUATIONS: usize = 3;

/// Gives the factor by which the sample value of an operand is multiplied.
pub(super) type Scaling<'a> = &'a dyn Fn(&Metric) -> f64;

/// Returns `metric` with the behaviour that follows from its `operands`. `evaluate` gives the result
/// for scaled operands, if there is one.
pub(super) fn inherit_behaviour(
    metric: Metric,
    operands: &[&Metric],
    evaluate: impl Fn(Scaling) -> Option<f64>,
) -> Metric {
    let Some(original) = evaluate(&|_| 1.0) else {
        return metric;
    };
    let change = |scaling: Scaling| evaluate(scaling).map_or(0.0, |result| result - original);
    let has_cost_operand = operands.iter().any(|operand| operand.is_cost_of_work());
    let time_averaged = has_cost_operand && change(&at_half_speed) == 0.0;
    Metric {
        better: better_direction(operands, change),
        time_averaged,
        cumulative: has_cost_operand && !time_averaged && change(&with_half_the_work) < 0.0,
        ..metric
    }
}

/// Higher is better if the result falls as operands get worse, and none of them makes it rise.
fn better_direction(operands: &[&Metric], change: impl Fn(Scaling) -> f64) -> Better {
    let mut direction = Better::Lower;
    for operand in operands {
        let worsening = match operand.better {
            Better::Higher => 0.5,
            Better::Lower if is_time_size_or_cost(operand) => 2.0,
            // `lower` may be only the default for a plain number, as in `1000 / tokens_per_second`.
            Better::Lower => return Better::Lower,
            Better::Neither => continue,
        };
        let effect = change(&|other| {
            if other.name == operand.name {
                worsening
            } else {
                1.0
            }
        });
        if effect > 0.0 {
            return Better::Lower;
        }
        if effect < 0.0 {
            direction = Better::Higher;
        }
    }
    direction
}

fn is_time_size_or_cost(operand: &Metric) -> bool {
    operand.unit == Unit::seconds() || operand.unit == Unit::bytes() || operand.is_cost_of_work()
}

/// The same work takes twice as long, at the same costs per second.
fn at_half_speed(operand: &Metric) -> f64 {
    let is_rate_of_work = operand.better == Better::Higher && operand.unit.parts().1 == Some("s");
    if operand.unit == Unit::seconds() || operand.unit == Unit::joules() {
        2.0
    } else if is_rate_of_work {
        0.5
    } else {
        1.0
    }
}

/// Half as many requests are made in a window of the same length.
fn with_half_the_work(operand: &Metric) -> f64 {
    if operand.cumulative || operand.time_averaged || operand.unit == Unit::count() {
        0.5
    } else {
        1.0
    }
}
