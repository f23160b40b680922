//! The choice of a backend with its options, in the form that `apply.json` stores.

use serde::{Deserialize, Serialize};

use super::interface::Backend;
use super::local::LocalBackend;
use super::slurm::SlurmBackend;
use super::ssh::SshBackend;

/// Which backend an `apply` uses.
#[derive(Clone, Serialize, Deserialize)]
pub enum BackendConfig {
    #[serde(rename = "Here")]
    Local,
    Ssh(SshBackend),
    Slurm(SlurmBackend),
}

impl BackendConfig {
    pub fn as_backend(&self) -> &dyn Backend {
        match self {
            Self::Local => &LocalBackend,
            Self::Ssh(ssh) => ssh,
            Self::Slurm(slurm) => slurm,
        }
    }

    /// Whether both measure on the same machine or cluster, whatever their other options are.
    pub fn is_same_place(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Local, Self::Local) | (Self::Slurm(_), Self::Slurm(_)) => true,
            (Self::Ssh(first), Self::Ssh(second)) => first.host == second.host,
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_backend_keeps_its_stored_form() {
        for stored in [
            r#""Here""#,
            r#"{"Ssh":{"host":"box","config":null,"runner":"~/runner","id":"0123456789ab"}}"#,
            r#"{"Slurm":["--partition=perf"]}"#,
        ] {
            let config: BackendConfig = serde_json::from_str(stored).unwrap();
            assert_eq!(serde_json::to_string(&config).unwrap(), stored);
        }
    }
}
