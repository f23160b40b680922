//! Values from the environment that nothing stored or printed may hold.

use std::borrow::Cow;
use std::sync::{PoisonError, RwLock, RwLockReadGuard};

/// A shorter one would be found in all sorts of output, and figures would be changed with it.
pub const MIN_LENGTH: usize = 8;

/// Each spelling of a secret with what stands for it, the longest first.
static KNOWN: RwLock<Vec<(String, String)>> = RwLock::new(Vec::new());

fn known() -> RwLockReadGuard<'static, Vec<(String, String)>> {
    KNOWN.read().unwrap_or_else(PoisonError::into_inner)
}

/// From here on the value of the environment variable `name` is hidden, if it is long enough.
pub fn register(name: &str) {
    let value = std::env::var(name).unwrap_or_default();
    let in_json = serde_json::Value::from(value.trim()).to_string();
    let spellings = [
        (value.trim(), ""),
        (&in_json[1..in_json.len() - 1], ", escaped"),
    ];
    let mut all = KNOWN.write().unwrap_or_else(PoisonError::into_inner);
    for (spelling, how) in spellings
        .into_iter()
        .filter(|_| value.trim().len() >= MIN_LENGTH)
    {
        if all.iter().all(|(known, _)| known != spelling) {
            all.push((spelling.into(), format!("[secret {name}{how}]")));
        }
    }
    all.sort_by_key(|(spelling, _)| std::cmp::Reverse(spelling.len()));
}

pub fn any_registered() -> bool {
    !known().is_empty()
}

pub fn redact(text: &str) -> Cow<'_, str> {
    known().iter().fold(text.into(), |text, (secret, mark)| {
        if text.contains(secret) {
            text.replace(secret, mark).into()
        } else {
            text
        }
    })
}

/// Undoes [`hide`].
pub fn unredact(text: &str) -> String {
    known().iter().fold(text.into(), |text, (secret, mark)| {
        text.replace(mark, secret)
    })
}

/// Hides secrets in a stream, however it is cut into pieces.
#[derive(Default)]
pub struct Redactor {
    /// The end of what has come, which may be the start of a secret.
    held: Vec<u8>,
}

impl Redactor {
    pub fn redact_chunk<'a>(&mut self, piece: &'a [u8]) -> Cow<'a, [u8]> {
        let known = known();
        if known.is_empty() {
            return piece.into();
        }
        self.held.extend_from_slice(piece);
        let (mut rest, mut passed) = (&self.held[..], Vec::new());
        while let Some(byte) = rest.first() {
            match known
                .iter()
                .find(|(secret, _)| secret.bytes().zip(rest).all(|(own, seen)| own == *seen))
            {
                Some((secret, _)) if rest.len() < secret.len() => break,
                Some((secret, mark)) => {
                    passed.extend(mark.bytes());
                    rest = &rest[secret.len()..];
                }
                None => {
                    passed.push(*byte);
                    rest = &rest[1..];
                }
            }
        }
        self.held = rest.to_vec();
        passed.into()
    }

    /// What was held back when the stream ended.
    pub fn finish(&mut self) -> Vec<u8> {
        redact(&String::from_utf8_lossy(&std::mem::take(&mut self.held)))
            .as_bytes()
            .into()
    }
}
