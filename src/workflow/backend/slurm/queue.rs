//! What `squeue` says about jobs.

use std::collections::HashMap;

use super::job_id::SlurmJobId;

/// The `--format` of `squeue` that [`parse_queue`] reads: the number, the state and the node.
pub const QUEUE_FORMAT: &str = "%A %T %N";

/// The states in which a job has no processes and will get none. Any other state counts as active,
/// including one that a later Slurm adds. For example, `COMPLETING` may still be running its
/// teardown, and `REVOKED` is running on another cluster of a federation.
const FINAL_STATES: [&str; 9] = [
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PREEMPTED",
    "TIMEOUT",
];

/// The jobs that Slurm knows. It forgets a job some minutes after its end.
pub type SlurmQueue = HashMap<SlurmJobId, QueueEntry>;

#[derive(Clone, Debug, PartialEq)]
pub struct QueueEntry {
    /// Slurm's name for the state, such as `RUNNING`.
    pub state: String,
    /// `None` if the job has not been given a node.
    pub node: Option<String>,
}

impl QueueEntry {
    pub fn is_active(&self) -> bool {
        !FINAL_STATES.contains(&self.state.as_str())
    }

    /// Whether the job exited with 0, which ours does only after it has recorded its ending.
    pub fn is_completed(&self) -> bool {
        self.state == "COMPLETED"
    }
}

/// Reads the output of `squeue` for one cluster. Other lines, such as `CLUSTER: name`, are skipped.
pub fn parse_queue(output: &str, cluster: Option<&str>) -> SlurmQueue {
    let mut queue = SlurmQueue::new();
    for line in output.lines() {
        let mut fields = line.split_whitespace();
        if let Some(Ok(number)) = fields.next().map(str::parse)
            && let Some(state) = fields.next()
        {
            let id = SlurmJobId {
                number,
                cluster: cluster.map(String::from),
            };
            let entry = QueueEntry {
                state: state.into(),
                node: fields.next().map(String::from),
            };
            queue.insert(id, entry);
        }
    }
    queue
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_is_active_unless_its_state_is_known_to_be_final() {
        let output = "CLUSTER: far\n1 PENDING \n2 COMPLETING n1\n3 NEW_STATE n1\n4 TIMEOUT n1\n";
        let queue = parse_queue(output, Some("far"));
        let entry = |id: &str| queue.get(&id.parse().unwrap());
        let active = ["1;far", "2;far", "3;far", "4;far"].map(|id| entry(id).unwrap().is_active());
        assert_eq!(active, [true, true, true, false]);
        assert_eq!(entry("1;far").unwrap().node, None);
        assert_eq!(entry("1"), None);
        assert_eq!(queue.len(), 4);
    }
}
