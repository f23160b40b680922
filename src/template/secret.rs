//! Keeps the values of secret environment variables out of everything that is stored or printed.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::sync::{PoisonError, RwLock, RwLockReadGuard};

/// A shorter value is not redacted. It would occur by chance in all sorts of output, and replacing
/// it there could change measured figures.
pub const MIN_LENGTH: usize = 8;

/// One way in which a secret may be written, and what replaces it.
struct SecretSpelling {
    text: String,
    /// For example, `[secret API_KEY]`.
    marker: String,
}

impl SecretSpelling {
    /// Whether `bytes` starts with this secret, or ends before it differs from it.
    fn may_start(&self, bytes: &[u8]) -> bool {
        self.text.bytes().zip(bytes).all(|(a, b)| a == *b)
    }
}

/// The longest come first, so that a secret that contains another is replaced as a whole.
static SECRETS: RwLock<Vec<SecretSpelling>> = RwLock::new(Vec::new());

fn registered_secrets() -> RwLockReadGuard<'static, Vec<SecretSpelling>> {
    SECRETS.read().unwrap_or_else(PoisonError::into_inner)
}

/// Redacts the value of the environment variable `name` from now on, both as it is and as it would
/// appear inside a JSON string. A value that is shorter than [`MIN_LENGTH`] is ignored.
pub fn register(name: &str) {
    let untrimmed = std::env::var(name).unwrap_or_default();
    let value = untrimmed.trim();
    if value.len() < MIN_LENGTH {
        return;
    }
    let spellings = [
        SecretSpelling {
            text: value.into(),
            marker: format!("[secret {name}]"),
        },
        SecretSpelling {
            text: escape_for_json(value),
            marker: format!("[secret {name}, escaped]"),
        },
    ];
    let mut secrets = SECRETS.write().unwrap_or_else(PoisonError::into_inner);
    for spelling in spellings {
        if !secrets.iter().any(|secret| secret.text == spelling.text) {
            secrets.push(spelling);
        }
    }
    secrets.sort_by_key(|secret| Reverse(secret.text.len()));
}

/// Returns `text` as a JSON string without the quotes around it.
fn escape_for_json(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].into()
}

pub fn any_registered() -> bool {
    !registered_secrets().is_empty()
}

/// Replaces each secret in `text` by its marker.
pub fn redact(text: &str) -> Cow<'_, str> {
    let mut redacted = Cow::Borrowed(text);
    for secret in registered_secrets().iter() {
        if redacted.contains(&secret.text) {
            redacted = redacted.replace(&secret.text, &secret.marker).into();
        }
    }
    redacted
}

/// Undoes [`redact`].
pub fn unredact(text: &str) -> String {
    let mut restored = text.to_owned();
    for secret in registered_secrets().iter() {
        restored = restored.replace(&secret.marker, &secret.text);
    }
    restored
}

/// Redacts a stream of bytes, even where a secret is split between two chunks.
#[derive(Default)]
pub struct Redactor {
    /// The last bytes that came in, if they may be the start of a secret.
    held_back: Vec<u8>,
}

impl Redactor {
    /// Takes the next chunk, and returns the bytes that are now safe to pass on.
    pub fn redact_chunk<'a>(&mut self, chunk: &'a [u8]) -> Cow<'a, [u8]> {
        let secrets = registered_secrets();
        if secrets.is_empty() {
            return chunk.into();
        }
        self.held_back.extend_from_slice(chunk);
        let mut remaining = self.held_back.as_slice();
        let mut output = Vec::new();
        while let Some((first_byte, after_first_byte)) = remaining.split_first() {
            let Some(secret) = secrets.iter().find(|secret| secret.may_start(remaining)) else {
                output.push(*first_byte);
                remaining = after_first_byte;
                continue;
            };
            let Some(after_secret) = remaining.get(secret.text.len()..) else {
                // Only the next chunk can show whether this is the secret.
                break;
            };
            output.extend(secret.marker.bytes());
            remaining = after_secret;
        }
        self.held_back = remaining.to_vec();
        output.into()
    }

    /// At the end of the stream, returns what was held back. That is redacted too, because the
    /// start of a long secret may contain a shorter one.
    pub fn finish(&mut self) -> Vec<u8> {
        let held_back = std::mem::take(&mut self.held_back);
        let text = String::from_utf8_lossy(&held_back);
        redact(&text).into_owned().into_bytes()
    }
}
