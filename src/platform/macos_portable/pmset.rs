//! Parses the output of `pmset`, the macOS tool for power management settings.

use crate::results::PowerSource;

/// Parses the output of `pmset -g batt`, which starts with `Now drawing from 'AC Power'`.
pub fn parse_power_source(output: &str) -> PowerSource {
    let quoted_name = output.split('\'').nth(1);
    match quoted_name {
        Some("AC Power") => PowerSource::Mains,
        Some("Battery Power" | "UPS Power") => PowerSource::Battery,
        _ => PowerSource::Unknown,
    }
}

/// Finds in the output of `pmset -g` whether low-power mode is on. Returns `None` for a Mac without
/// that mode. A Mac that also has a high-power mode calls the setting `powermode`.
pub fn parse_low_power_mode(output: &str) -> Option<bool> {
    for line in output.lines() {
        let words: Vec<&str> = line.split_whitespace().collect();
        if let ["lowpowermode" | "powermode", mode] = words[..] {
            return Some(mode == "1");
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_power_source_is_the_quoted_name() {
        let charging = "Now drawing from 'AC Power'\n -InternalBattery-0\t80%; charging";
        assert_eq!(parse_power_source(charging), PowerSource::Mains);
        assert_eq!(
            parse_power_source("Now drawing from 'Battery Power'"),
            PowerSource::Battery
        );
        assert_eq!(parse_power_source(""), PowerSource::Unknown);
    }

    #[test]
    fn low_power_mode_is_found_under_either_name() {
        assert_eq!(
            parse_low_power_mode(" sleep 1\n lowpowermode   1"),
            Some(true)
        );
        assert_eq!(parse_low_power_mode(" powermode  2"), Some(false));
        assert_eq!(parse_low_power_mode(" sleep 1"), None);
    }
}
