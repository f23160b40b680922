//! The name by which Slurm knows a job.

use std::fmt;
use std::str::FromStr;

/// A job's id, in the form that `sbatch --parsable` prints: `NUMBER` or `NUMBER;CLUSTER`. Each
/// cluster numbers its own jobs, so the number alone may be that of another job.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SlurmJobId {
    pub number: u32,
    /// `None` is the cluster that this machine belongs to.
    pub cluster: Option<String>,
}

impl FromStr for SlurmJobId {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (number, cluster) = text.trim().split_once(';').unwrap_or((text.trim(), ""));
        Ok(Self {
            number: number.parse()?,
            cluster: (!cluster.is_empty()).then(|| cluster.into()),
        })
    }
}

impl SlurmJobId {
    /// The text that [`from_str`](Self::from_str) reads.
    pub fn to_parsable(&self) -> String {
        match &self.cluster {
            Some(cluster) => format!("{};{cluster}", self.number),
            None => self.number.to_string(),
        }
    }
}

impl fmt::Display for SlurmJobId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.cluster {
            Some(cluster) => write!(f, "{} on cluster {cluster}", self.number),
            None => write!(f, "{}", self.number),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_keeps_its_cluster_and_other_text_is_no_id() {
        for (stored, shown) in [("42", "42"), ("42;far", "42 on cluster far")] {
            let id: SlurmJobId = stored.parse().unwrap();
            assert_eq!(id.to_parsable(), stored);
            assert_eq!(id.to_string(), shown);
        }
        for text in ["", ";far", "Your quota is 90% used", "-1"] {
            assert!(text.parse::<SlurmJobId>().is_err(), "{text}");
        }
    }
}
