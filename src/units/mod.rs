//! Units as types: reading `"1.5 GiB"` or `"1m30s"`, and writing values for people.

mod display;
mod expression;
mod quantity;
mod unit;

pub use display::{Scale, format_percent_change, format_value};
pub use expression::{Expression, Term};
pub use quantity::{ByteSize, Quantity, Span};
pub use unit::{Unit, WrittenUnit};

/// Makes a type that implements `FromStr` a string in the manifest, under its own name in the schema.
macro_rules! manifest_string {
    ($type:ty, $name:literal, $schema:tt) => {
        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                String::deserialize(from)?
                    .parse()
                    .map_err(serde::de::Error::custom)
            }
        }
        $crate::units::named_schema!($type, $name, $schema);
    };
}

/// Gives a type a hand-written schema. The manifest's checks find values by this name.
macro_rules! named_schema {
    ($type:ty, $name:literal, $schema:tt) => {
        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                $name.into()
            }
            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!($schema)
            }
        }
    };
}

pub(crate) use {manifest_string, named_schema};
