//! What `KERN_PROCARGS2` and `pmset` give.

use crate::platform::ProcessIdentity;
use crate::results::PowerSource;

/// `arguments` is a count, the program's path, padding, and then each argument, all ended by NULs. The name is
/// the end of the first argument, as `ps` has it; the kernel's own `short_name` is cut at 15 bytes.
pub fn identity(short_name: &str, arguments: &[u8]) -> ProcessIdentity {
    let words = arguments.split_first_chunk().map(|(count, rest)| {
        let words = rest
            .split(|byte| *byte == 0)
            .skip(1)
            .skip_while(|padding| padding.is_empty());
        words
            .take(u32::from_ne_bytes(*count) as usize)
            .map(String::from_utf8_lossy)
            .collect::<Vec<_>>()
    });
    let words = words.filter(|words| !words.is_empty());
    let name = words
        .as_ref()
        .and_then(|words| words[0].rsplit('/').next())
        .filter(|name| !name.is_empty());
    ProcessIdentity {
        name: name.unwrap_or(short_name).into(),
        cmdline: words.map(|words| words.join(" ")),
    }
}

/// From `pmset -g batt`.
pub fn power(text: &str) -> PowerSource {
    match text.split('\'').nth(1) {
        Some("AC Power") => PowerSource::Mains,
        Some("Battery Power" | "UPS Power") => PowerSource::Battery,
        _ => PowerSource::Unknown,
    }
}

/// From `pmset -g`. A Mac that has a high-power mode too calls the setting `powermode`.
pub fn low_power_mode(text: &str) -> Option<bool> {
    text.lines().find_map(
        |line| match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["lowpowermode" | "powermode", mode] => Some(mode == "1"),
            _ => None,
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_end_before_the_environment() {
        let block = [
            &3_u32.to_ne_bytes()[..],
            b"/A.app/x\0\0\0/A.app/Helper (Renderer)\0\0--type=r\0KEY=secret\0",
        ]
        .concat();
        let found = identity("short", &block);
        assert_eq!(
            (&*found.name, found.cmdline.as_deref()),
            (
                "Helper (Renderer)",
                Some("/A.app/Helper (Renderer)  --type=r")
            )
        );
        assert_eq!(
            identity("short", b"\x01"),
            ProcessIdentity {
                name: "short".into(),
                cmdline: None
            }
        );
    }

    #[test]
    fn pmset_tells_the_source_and_the_mode() {
        let sources = [
            "Now drawing from 'AC Power'\n -InternalBattery-0\t80%; charging",
            "Now drawing from 'Battery Power'",
            "",
        ];
        assert_eq!(
            sources.map(power),
            [
                PowerSource::Mains,
                PowerSource::Battery,
                PowerSource::Unknown
            ]
        );
        assert_eq!(
            [" sleep 1\n lowpowermode   1", " powermode  2", " sleep 1"].map(low_power_mode),
            [Some(true), Some(false), None]
        );
    }
}
