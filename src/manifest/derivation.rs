//! What the names in a derived metric stand for, and the metrics that it therefore gives.

use serde::Deserialize;

use super::diagnostic::{Problem, suggest};
use super::node::key_path;
use super::types::{Derived, Scenario};
use crate::results::Metric;
use crate::template::Scope;
use crate::units::{Quantity, Term, Unit};

/// The metric that `name` means in `phase`: that phase's own, or else one with just this name.
pub fn find_operand<'a>(
    metrics: &'a [Metric],
    phase: Option<&str>,
    name: &str,
) -> Option<&'a Metric> {
    let named = |name: &str| {
        metrics
            .iter()
            .find(|metric| metric.name == name && !metric.keyed)
    };
    named(&Metric::full_name(phase, name)).or_else(|| named(name))
}

/// The value of a name that is no metric. `None` for any other name.
pub fn derived_constant(name: &str, scope: &Scope) -> Option<Result<Quantity, String>> {
    let unit = match name.split('.').collect::<Vec<_>>()[..] {
        ["inputs", _, "duration"] => Some(Unit::seconds()),
        ["inputs", _, "size"] => Some(Unit::bytes()),
        ["vars" | "case" | "host", _, ..] => None,
        _ => return None,
    };
    Some(
        scope
            .value(name)
            .map_err(String::from)
            .and_then(|value| match unit {
                // An input may not be there yet when a manifest is only checked.
                Some(unit) => Ok(Quantity {
                    value: value.as_f64().unwrap_or(f64::NAN),
                    unit,
                }),
                None => Quantity::deserialize(value).map_err(|why| format!("`{name}`: {why}")),
            }),
    )
}

impl Derived {
    /// The names in it that are metrics.
    pub fn operands(&self) -> Vec<&str> {
        let nowhere = Scope::new("".as_ref(), true);
        let names = self
            .expr
            .iter()
            .flat_map(|expr| expr.names())
            .filter(|name| derived_constant(name, &nowhere).is_none());
        names
            .chain(self.fit.iter().flat_map(|fit| [&*fit.x, &*fit.y]))
            .collect()
    }

    /// Its metrics in `phase`, without the phase in their names.
    fn metrics(
        &self,
        name: &str,
        known: &[Metric],
        phase: Option<&str>,
        scope: &Scope,
    ) -> Result<Vec<Metric>, String> {
        let find = |name: &str| {
            find_operand(known, phase, name).ok_or_else(|| format!("there is no metric `{name}`"))
        };
        let mut metrics = Vec::new();
        if let Some(expr) = &self.expr {
            let (result, _) = expr.evaluate(self.unit.as_ref(), |name| {
                match derived_constant(name, scope) {
                    Some(value) => Ok(Term::constant(&value?)),
                    None => Ok(Term::measured(
                        &Quantity {
                            value: 1.0,
                            unit: find(name)?.unit.clone(),
                        },
                        false,
                    )),
                }
            })?;
            metrics.push(Metric::new(name, result.unit, expr.source()));
        }
        if let Some(fit) = &self.fit {
            let (x, y) = (find(&fit.x)?, find(&fit.y)?);
            if let Some(single) = [&fit.x, &fit.y]
                .iter()
                .find(|name| find(&format!("{name}.count")).is_err())
            {
                return Err(format!(
                    "`{single}` has one value in a run, and a fit needs many"
                ));
            }
            let source = format!("the least-squares line of {} over {}", fit.y, fit.x);
            metrics.push(Metric::new(
                format!("{name}.fixed"),
                y.unit.clone(),
                &source,
            ));
            metrics.push(Metric::new(
                format!("{name}.per_unit"),
                y.unit.per(&x.unit),
                &source,
            ));
        }
        Ok(metrics
            .into_iter()
            .map(|metric| Metric {
                aggregate: self.aggregate,
                ..self.judging.apply(metric)
            })
            .collect())
    }
}

/// The metrics that the derived metric `name` adds to the `known` ones.
pub fn metrics(
    scenario: &Scenario,
    name: &str,
    known: &[Metric],
    scope: &Scope,
) -> Result<Vec<Metric>, Problem> {
    let derived = &scenario.derived[name];
    let at = key_path![
        "derived",
        name,
        if derived.fit.is_some() { "fit" } else { "expr" }
    ];
    if derived.expr.is_some() == derived.fit.is_some()
        || derived.fit.is_some() && derived.unit.is_some()
    {
        return Err(Problem::in_key(
            key_path!["derived", name],
            "give `expr`, perhaps with its `unit`, or else `fit`",
        ));
    }
    let operands = derived.operands();
    let resolves = |phase: &Option<&str>| {
        operands
            .iter()
            .all(|name| find_operand(known, *phase, name).is_some())
    };
    let phases: Vec<Option<&str>> = match resolves(&None) {
        true => vec![None],
        false => scenario
            .phases
            .iter()
            .map(|phase| Some(&*phase.name))
            .filter(resolves)
            .collect(),
    };
    if phases.is_empty() {
        let unknown = operands.iter().find(|name| {
            !known
                .iter()
                .any(|metric| metric.matches_name(name) && !metric.keyed)
        });
        let why = unknown.map_or(
            "no one phase has all of these metrics; name them with their phases".into(),
            |name| {
                let hint = if name.contains('-') {
                    "; a minus needs spaces around it".into()
                } else {
                    suggest(name, Metric::known_names(known))
                };
                format!("there is no metric `{name}`{hint}")
            },
        );
        return Err(Problem::new(at, why));
    }
    let mut all = Vec::new();
    for phase in phases {
        let own = derived
            .metrics(name, known, phase, scope)
            .map_err(|why| Problem::new(at.clone(), why))?;
        all.extend(own.into_iter().map(|metric| metric.in_phase(phase)));
    }
    Ok(all)
}
