//! The self-test's loads, and what is expected of each metric on them.

use crate::platform::Capabilities;

/// What a measured value is compared with.
#[derive(Clone, Copy)]
pub enum Truth {
    /// These four are from the load's own account.
    Cpu,
    ChildCpu,
    Wakeups,
    Writes,
    /// This many bytes more than the same metric without the load's last flag.
    Added(f64),
}

pub struct Target {
    pub metric: &'static str,
    pub truth: Truth,
    /// The error allowed, given the host's sources. `None` where the value must be marked as incomplete.
    pub tolerance: fn(&Capabilities) -> Option<f64>,
}

pub struct Load {
    pub name: &'static str,
    pub description: &'static str,
    /// For the sample app.
    pub flags: &'static str,
    pub targets: &'static [Target],
}

const fn target(
    metric: &'static str,
    truth: Truth,
    tolerance: fn(&Capabilities) -> Option<f64>,
) -> Target {
    Target {
        metric,
        truth,
        tolerance,
    }
}

pub const LOADS: [Load; 8] = [
    Load {
        name: "idle-tree",
        description: "17 processes of 8 threads, near 1% of a core in all",
        flags: "--workers=16 --threads=7 --poll=1s --work=50us",
        targets: &[
            target("cpu", Truth::Cpu, |_| Some(0.02)),
            target("wakeups", Truth::Wakeups, |_| Some(0.03)),
        ],
    },
    Load {
        name: "probe",
        description: "a 5 ms child twice a second",
        flags: "--workers=0 --threads=0 --probe-every=500ms --probe-work=4ms",
        targets: &[
            target("cpu", Truth::Cpu, |host| {
                Some(if host.cgroup.is_ok() { 0.10 } else { 0.15 })
            }),
            target("main.child_cpu", Truth::ChildCpu, |host| {
                Some(if host.exit_records.is_ok() {
                    0.10
                } else {
                    0.15
                })
            }),
            target("probe.cpu", Truth::ChildCpu, |host| {
                host.exit_records.is_ok().then_some(0.10)
            }),
        ],
    },
    Load {
        name: "unwaited-probe",
        description: "the same, with SIGCHLD ignored",
        flags: "--workers=0 --threads=0 --probe-every=500ms --probe-work=4ms --ignore-children",
        targets: &[target("cpu", Truth::Cpu, |host| {
            host.cgroup.is_ok().then_some(0.10)
        })],
    },
    Load {
        name: "daemon",
        description: "a double-forked daemon in its own session",
        flags: "--workers=0 --threads=1 --poll=20ms --work=200us --daemon",
        targets: &[target("cpu", Truth::Cpu, |_| Some(0.02))],
    },
    Load {
        name: "short-threads",
        description: "threads that live 10 ms",
        flags: "--workers=0 --threads=0 --churn=10ms",
        targets: &[
            target("cpu", Truth::Cpu, |_| Some(0.10)),
            target("wakeups", Truth::Wakeups, |host| {
                host.exit_records.is_ok().then_some(0.03)
            }),
        ],
    },
    Load {
        name: "shared-memory",
        description: "8 processes sharing 200 MB",
        flags: "--workers=7 --threads=0 --shared=200MB",
        targets: &[target("footprint", Truth::Added(200e6), |_| Some(0.03))],
    },
    Load {
        name: "spike",
        description: "a 300 MB spike between two samples",
        flags: "--workers=0 --threads=0 --spike-after=1.3s --spike=300MB",
        targets: &[target("rss.max", Truth::Added(300e6), |_| Some(0.03))],
    },
    Load {
        name: "writes",
        description: "10 kB/s of writes",
        flags: "--workers=0 --threads=0 --log={{run.home}}/log --log-rate=10kB",
        targets: &[
            target("writes", Truth::Writes, |_| Some(0.02)),
            target("log", Truth::Writes, |_| Some(0.02)),
        ],
    },
];
