//! Macros for the types that a manifest writes as strings, such as durations and regexes.

/// Implements `Deserialize` by parsing a string with `FromStr`, and `JsonSchema` as
/// [`named_schema`] does.
macro_rules! manifest_string {
    ($type:ty, $name:literal, $schema:tt) => {
        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?
                    .parse()
                    .map_err(serde::de::Error::custom)
            }
        }
        $crate::units::schema_macros::named_schema!($type, $name, $schema);
    };
}

/// Implements `JsonSchema` with the given name and schema. Validation finds the values of this type
/// in a manifest by that name.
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
