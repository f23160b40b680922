//! Keeps the values of secret environment variables out of everything that is stored or printed.
//!
//! Only captured text is redacted: what an app, a server or a command produced. A secret may be an
//! ordinary word or a number, so redacting a whole file could change a manifest or break JSON.
//! Patterns see the text before it is redacted. Redact before truncating or changing a text.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::sync::{PoisonError, RwLock, RwLockReadGuard};

/// A shorter value is not redacted. It would occur by chance in all sorts of output, and replacing
/// it there could change measured figures.
pub const MIN_LENGTH: usize = 8;
const MARKER_START: &str = "[secret ";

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

/// Redacts the value of the environment variable `name` from now on.
pub fn register(name: &str) {
    register_value(name, &std::env::var(name).unwrap_or_default());
}

/// Redacts `value` from now on, both as it is and as it would appear inside a JSON string. Output is
/// quoted by the line, so each line of a longer value is redacted too. A value or a line that is
/// shorter than [`MIN_LENGTH`] is ignored.
pub fn register_value(name: &str, value: &str) {
    let value = value.trim();
    if value.len() < MIN_LENGTH {
        return;
    }
    let mut spellings = vec![
        SecretSpelling {
            text: value.into(),
            marker: marker_for(name),
        },
        SecretSpelling {
            text: escape_for_json(value),
            marker: format!("{MARKER_START}{name}, escaped]"),
        },
    ];
    for (index, line) in value.lines().map(str::trim).enumerate() {
        if line.len() >= MIN_LENGTH {
            spellings.push(SecretSpelling {
                text: line.into(),
                marker: format!("{MARKER_START}{name}, line {}]", index + 1),
            });
        }
    }
    let mut secrets = SECRETS.write().unwrap_or_else(PoisonError::into_inner);
    for spelling in spellings {
        if !secrets.iter().any(|secret| secret.text == spelling.text) {
            secrets.push(spelling);
        }
    }
    secrets.sort_by_key(|secret| Reverse(secret.text.len()));
}

/// What stands for the value of the environment variable `name`.
pub fn marker_for(name: &str) -> String {
    format!("{MARKER_START}{name}]")
}

/// Quotes `text` as one word of a shell command. A secret or its marker becomes `"${NAME}"`, so that
/// the command shows no secret and can still be run.
pub fn to_shell_word(text: &str) -> String {
    let quote = |part: &str| shlex::try_quote(part).unwrap_or_default().into_owned();
    let redacted = redact(text);
    let mut word = String::new();
    let mut rest = redacted.as_ref();
    while let Some((before, marker_and_rest)) = rest.split_once(MARKER_START)
        && let Some((name, after)) = marker_and_rest.split_once(']')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    {
        if !before.is_empty() {
            word += &quote(before);
        }
        word += &format!("\"${{{name}}}\"");
        rest = after;
    }
    if !rest.is_empty() || word.is_empty() {
        word += &quote(rest);
    }
    word
}

/// Returns `text` as a JSON string without the quotes around it.
fn escape_for_json(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].into()
}

pub fn any_registered() -> bool {
    !registered_secrets().is_empty()
}

/// Whether `text` contains the value of the secret environment variable `name`.
pub fn occurs_in(name: &str, text: &str) -> bool {
    let value = std::env::var(name).unwrap_or_default();
    value.trim().len() >= MIN_LENGTH && text.contains(value.trim())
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

pub fn redact_in_place(text: &mut String) {
    if let Cow::Owned(redacted) = redact(text) {
        *text = redacted;
    }
}

/// Like [`redact`], for a text that was cut off before we got it, as a process's name is. If it ends
/// with the first [`MIN_LENGTH`] or more bytes of a secret, those are replaced too.
pub fn redact_truncated(text: &str) -> String {
    let redacted = redact(text).into_owned();
    for secret in registered_secrets().iter() {
        for (start, _) in redacted.char_indices() {
            let (head, tail) = redacted.split_at(start);
            if tail.len() >= MIN_LENGTH && secret.text.starts_with(tail) {
                return format!("{head}{}", secret.marker);
            }
        }
    }
    redacted
}

/// The first `max_bytes` of `text` after redaction, to quote in a message.
pub fn redacted_excerpt(text: &str, max_bytes: usize) -> String {
    let redacted = redact(text);
    redacted[..redacted.floor_char_boundary(max_bytes)].to_owned()
}

/// Undoes [`redact`]. Returns `None` if `text` has the marker of a secret that is not registered.
pub fn unredact(text: &str) -> Option<String> {
    let mut restored = text.to_owned();
    for secret in registered_secrets().iter() {
        restored = restored.replace(&secret.marker, &secret.text);
    }
    (!restored.contains(MARKER_START)).then_some(restored)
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
