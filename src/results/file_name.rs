//! Turns a name that a user chose into part of a file name.

const MAX_LENGTH: usize = 40;

/// `name`, shortened and with `_` for each character that is unsafe in a file name. A leading dot
/// is replaced too, so that the result is neither a hidden file nor `..`.
pub fn safe_file_name(name: &str) -> String {
    let mut safe = String::new();
    for (index, c) in name.chars().take(MAX_LENGTH).enumerate() {
        let is_safe = c.is_alphanumeric() || c == '-' || c == '_' || (c == '.' && index > 0);
        safe.push(if is_safe { c } else { '_' });
    }
    safe
}
