//! Working out a run's derived metrics from what it measured.

use indexmap::IndexMap;

use crate::manifest::{Scenario, derived_constant, find_operand};
use crate::results::{Aggregate, FitRecord, Metric, Reading, RunRecord};
use crate::stats::{LinearFit, least_squares};
use crate::template::Scope;
use crate::units::{Expression, Quantity, Term, WrittenUnit, format_value};

/// The single values behind each metric that has many, with a hole where one is missing.
pub type Series = IndexMap<String, Vec<Option<f64>>>;

pub fn all(
    scenario: &Scenario,
    metrics: &[Metric],
    scope: &Scope,
    series: &Series,
    record: &mut RunRecord,
) {
    for (name, derived) in &scenario.derived {
        let first = if derived.fit.is_some() {
            format!("{name}.fixed")
        } else {
            name.clone()
        };
        for metric in metrics
            .iter()
            .filter(|metric| metric.name_without_phase() == first)
        {
            let phase = metric.phase.as_deref();
            let find = |name: &str| {
                find_operand(metrics, phase, name).ok_or_else(|| format!("{name} was not measured"))
            };
            if let Some(expr) = &derived.expr {
                let value_of = |name: &str| match derived_constant(name, scope) {
                    Some(value) => Ok((value?, None)),
                    None => find(name)
                        .and_then(|metric| measured(metric, record.readings.get(&metric.name))),
                };
                let reading = work_out(expr, derived.unit.as_ref(), metric, value_of)
                    .unwrap_or_else(Reading::Absent);
                let shown = |name: &str| {
                    value_of(name).map_or("?".into(), |(found, _)| {
                        format_value(found.value, &found.unit)
                    })
                };
                let working =
                    (metric.aggregate != Aggregate::Median).then(|| expr.substitute_names(shown));
                record
                    .workings
                    .extend(working.map(|working| (metric.name.clone(), working)));
                record.readings.insert(metric.name.clone(), reading);
            }
            if let Some((x, y)) = derived
                .fit
                .as_ref()
                .and_then(|fit| find(&fit.x).ok().zip(find(&fit.y).ok()))
            {
                let fit = fit(Metric::full_name(phase, name), x, y, series);
                for (part, index) in [("fixed", 0), ("per_unit", 1)] {
                    let value = fit
                        .as_ref()
                        .map(|fit| [fit.fixed, fit.per_unit][index])
                        .map_err(String::clone);
                    record.readings.insert(
                        Metric::full_name(phase, &format!("{name}.{part}")),
                        value.into(),
                    );
                }
                record.fits.extend(fit);
            }
        }
    }
}

/// A value, with the reason if it is only a lower bound.
type Operand = (Quantity, Option<String>);

fn measured(metric: &Metric, reading: Reading) -> Result<Operand, String> {
    let why = reading
        .reason()
        .map(|why| format!("{}: {why}", metric.name));
    let value = reading
        .value()
        .ok_or_else(|| format!("it needs {}", why.clone().unwrap_or_default()))?;
    Ok((
        Quantity {
            value,
            unit: metric.unit.clone(),
        },
        why,
    ))
}

fn work_out(
    expr: &Expression,
    unit: Option<&WrittenUnit>,
    metric: &Metric,
    value_of: impl Fn(&str) -> Result<Operand, String>,
) -> Result<Reading, String> {
    let (result, at_least) = expr.evaluate(unit, |name| {
        let (value, gap) = value_of(name)?;
        let is_constant = derived_constant(name, &Scope::new("".as_ref(), true)).is_some();
        Ok(if is_constant {
            Term::constant(&value)
        } else {
            Term::measured(&value, gap.is_some())
        })
    })?;
    if result.unit != metric.unit {
        return Err(format!(
            "with this arm's variables it works out in {}, not in {}",
            result.unit, metric.unit
        ));
    }
    let gap = expr
        .names()
        .find_map(|name| value_of(name).ok()?.1)
        .filter(|_| at_least);
    Ok(Reading::lower_bound_if(result.value, gap.as_deref()))
}

fn fit(name: String, x: &Metric, y: &Metric, series: &Series) -> Result<FitRecord, String> {
    let [xs, ys] = [x, y].map(|metric| series.get(&metric.name).map_or(&[][..], Vec::as_slice));
    if xs.len() != ys.len() {
        return Err(format!(
            "{} has {} values and {} has {}, so they are not pairs",
            x.name,
            xs.len(),
            y.name,
            ys.len()
        ));
    }
    let points: Vec<[f64; 2]> = xs
        .iter()
        .zip(ys)
        .filter_map(|(x, y)| Some([(*x)?, (*y)?]))
        .collect();
    let LinearFit { intercept, slope } = least_squares(&points).ok_or_else(|| {
        format!(
            "a fit needs three points or more, and two values of {}",
            x.name
        )
    })?;
    let interval = |(estimate, reach): (f64, f64)| [estimate - reach, estimate + reach];
    Ok(FitRecord {
        name,
        x: x.name.clone(),
        y: y.name.clone(),
        fixed: intercept.0,
        fixed_interval: interval(intercept),
        per_unit: slope.0,
        per_unit_interval: interval(slope),
        points,
    })
}
