//! Changing the environment of this process.

use std::io;

use super::os;

/// Sets these environment variables, leaving out any that the C library could not hold. Fails if
/// this process has a second thread, which could be reading the environment at the same time.
pub fn set_environment(variables: &[(String, String)]) -> io::Result<()> {
    for (name, value) in variables {
        if name.is_empty() || name.contains(['=', '\0']) || value.contains('\0') {
            continue;
        }
        if os::own_thread_count() != Some(1) {
            return Err(io::Error::other(
                "the environment can only be set while the process has a single thread",
            ));
        }
        // SAFETY: this is the only thread, so nothing else reads the environment, and nothing else
        // can have started a thread since the check.
        unsafe { std::env::set_var(name, value) };
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_environment_is_left_alone_while_another_thread_runs() {
        let variables = [("RUNNER_TEST_NEVER_SET".to_owned(), "1".to_owned())];
        let second_thread = std::thread::spawn(move || set_environment(&variables));
        assert!(second_thread.join().unwrap().is_err());
        assert!(std::env::var_os("RUNNER_TEST_NEVER_SET").is_none());
    }
}
