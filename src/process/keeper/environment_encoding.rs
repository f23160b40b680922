//! How a program's environment is written in a message. An `OsString` would be an array of numbers,
//! which takes longer to write and to parse than a small program takes to start.

use std::ffi::{OsStr, OsString};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum EncodedText {
    Unicode(String),
    Other(OsString),
}

impl From<&OsStr> for EncodedText {
    fn from(text: &OsStr) -> Self {
        match text.to_str() {
            Some(unicode) => Self::Unicode(unicode.into()),
            None => Self::Other(text.into()),
        }
    }
}

impl From<EncodedText> for OsString {
    fn from(text: EncodedText) -> Self {
        match text {
            EncodedText::Unicode(unicode) => unicode.into(),
            EncodedText::Other(other) => other,
        }
    }
}

pub fn serialize<S: Serializer>(
    env: &[(OsString, OsString)],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let pairs = env
        .iter()
        .map(|(name, value)| [name.as_os_str(), value].map(EncodedText::from));
    serializer.collect_seq(pairs)
}

pub fn deserialize<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<(OsString, OsString)>, D::Error> {
    let pairs = Vec::<(EncodedText, EncodedText)>::deserialize(deserializer)?;
    Ok(pairs
        .into_iter()
        .map(|(name, value)| (name.into(), value.into()))
        .collect())
}
