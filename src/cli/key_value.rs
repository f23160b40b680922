//! Parsing the `KEY=VALUE` form that several options take.

/// An option's value is not of the form `KEY=VALUE`.
#[derive(Debug, thiserror::Error)]
#[error("expected a key and a value, separated by `=`")]
pub struct MissingEqualsSign;

/// Splits at the first `=`. Spaces around the key are dropped, and the value is kept as it is.
pub fn parse_key_value(text: &str) -> Result<(String, String), MissingEqualsSign> {
    let (key, value) = text.split_once('=').ok_or(MissingEqualsSign)?;
    Ok((key.trim().into(), value.into()))
}
