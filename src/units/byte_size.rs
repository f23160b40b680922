//! A size as a manifest writes it, such as `300 MB` or `1.5 GiB`.

use std::str::FromStr;

use super::quantity::{ParseQuantityError, Quantity};
use super::schema_macros::manifest_string;
use super::unit::Unit;

/// A number of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ByteSize(pub u64);

#[derive(Debug, thiserror::Error)]
pub enum ParseByteSizeError {
    #[error(transparent)]
    InvalidQuantity(#[from] ParseQuantityError),
    /// It is negative, or its unit is missing or is not a unit of size.
    #[error("`{0}` is not a size; write one like 300MB or 1.5GiB")]
    NotASize(String),
}

impl FromStr for ByteSize {
    type Err = ParseByteSizeError;

    /// Parses a size. Only zero may be written without a unit.
    fn from_str(text: &str) -> Result<Self, ParseByteSizeError> {
        let quantity = Quantity::from_str(text)?;
        if quantity.value_in(&Unit::bytes()).is_err() || quantity.value < 0.0 {
            return Err(ParseByteSizeError::NotASize(text.into()));
        }
        Ok(Self(quantity.value as u64))
    }
}

manifest_string!(ByteSize, "Size", {
    "type": "string",
    "description": "A size with its unit.",
    "examples": ["300 MB", "1.5 GiB"]
});
