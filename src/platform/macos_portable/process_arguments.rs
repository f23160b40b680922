//! Parses the name and command line of a process from the `KERN_PROCARGS2` sysctl.

use std::borrow::Cow;

use crate::platform::process_id::ProcessIdentity;

/// Names a process after the file name in its first argument, as `ps` does. Without arguments it
/// falls back on `kernel_name`, which the kernel truncates to 15 bytes.
pub fn parse_identity(kernel_name: &str, procargs: &[u8]) -> ProcessIdentity {
    let arguments = parse_arguments(procargs);
    let file_name = arguments
        .first()
        .and_then(|program| program.rsplit('/').next())
        .filter(|file_name| !file_name.is_empty());
    ProcessIdentity {
        name: file_name.unwrap_or(kernel_name).into(),
        cmdline: (!arguments.is_empty()).then(|| arguments.join(" ")),
    }
}

/// `procargs` holds the number of arguments, the path of the executable, some NULs as padding, the
/// arguments, and then the environment. Each string ends with a NUL.
fn parse_arguments(procargs: &[u8]) -> Vec<Cow<'_, str>> {
    let Some((count, strings)) = procargs.split_first_chunk() else {
        return Vec::new();
    };
    let argument_count = u32::from_ne_bytes(*count) as usize;
    let after_executable = strings.split(|byte| *byte == 0).skip(1);
    after_executable
        .skip_while(|padding| padding.is_empty())
        .take(argument_count)
        .map(String::from_utf8_lossy)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_end_before_the_environment() {
        let procargs = [
            &3_u32.to_ne_bytes()[..],
            b"/A.app/x\0\0\0/A.app/Helper (Renderer)\0\0--type=r\0KEY=secret\0",
        ]
        .concat();
        let identity = parse_identity("short", &procargs);
        assert_eq!(identity.name, "Helper (Renderer)");
        assert_eq!(
            identity.cmdline.as_deref(),
            Some("/A.app/Helper (Renderer)  --type=r")
        );
        assert_eq!(
            parse_identity("short", b"\x01"),
            ProcessIdentity {
                name: "short".into(),
                cmdline: None
            }
        );
    }
}
