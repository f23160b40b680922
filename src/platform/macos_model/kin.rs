//! Which processes belong to a tree, on a system that has no subreaper. An orphan goes to launchd, but it keeps its
//! session, its group, and the unique id of the process that forked it.

use std::collections::HashSet;

use crate::platform::{Pid, ProcessId};

/// A process in the host's table. `id.start` is the kernel's unique id, which is never used again.
#[derive(Clone, Debug, Default)]
pub struct Row {
    pub id: ProcessId,
    pub parent: Pid,
    pub forked_by: u64,
    pub group: Pid,
    pub session: Pid,
    pub zombie: bool,
    pub name: String,
}

pub struct Kin {
    /// The unique ids of all that ever belonged.
    known: HashSet<u64>,
    /// The sessions and groups that a member made. Their numbers are not given out again while they have a process.
    circles: HashSet<Pid>,
}

impl Kin {
    pub fn new(roots: &[ProcessId]) -> Self {
        Self {
            known: roots.iter().map(|root| root.start).collect(),
            circles: HashSet::new(),
        }
    }

    /// The members in `table`, roots included, each after its parent.
    pub fn members(&mut self, table: &[Row]) -> Vec<Row> {
        let mut table: Vec<&Row> = table.iter().collect();
        table.sort_by_key(|row| row.id.start);
        self.circles.retain(|circle| {
            table
                .iter()
                .any(|row| [row.group, row.session].contains(circle))
        });
        let mut pids = HashSet::new();
        loop {
            let before = pids.len();
            for Row {
                id,
                parent,
                forked_by,
                group,
                session,
                ..
            } in &table
            {
                let descends = self.known.contains(&id.start)
                    || self.known.contains(forked_by)
                    || pids.contains(parent);
                if descends || self.circles.contains(group) || self.circles.contains(session) {
                    self.known.insert(id.start);
                    pids.insert(id.pid);
                    self.circles.extend(
                        [*group, *session]
                            .into_iter()
                            .filter(|circle| *circle == id.pid),
                    );
                }
            }
            if pids.len() == before {
                return table
                    .into_iter()
                    .filter(|row| pids.contains(&row.id.pid))
                    .cloned()
                    .collect();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The pid, the unique id, the parent, who forked it, and the session, which is also its group.
    fn look(kin: &mut Kin, table: &[[u64; 5]]) -> Vec<Pid> {
        let row = |&[pid, start, parent, forked_by, session]: &[u64; 5]| {
            let [pid, parent, session] = [pid, parent, session].map(|pid| pid as Pid);
            Row {
                id: ProcessId { pid, start },
                parent,
                forked_by,
                group: session,
                session,
                zombie: false,
                name: "a".into(),
            }
        };
        let members = kin.members(&table.iter().map(row).collect::<Vec<_>>());
        members
            .into_iter()
            .filter(|row| !row.zombie && row.name == "a")
            .map(|row| row.id.pid)
            .collect()
    }

    #[test]
    fn orphans_stay_members_and_a_stranger_with_an_old_pid_is_none() {
        let (mut kin, shell) = (
            Kin::new(&[ProcessId {
                pid: 10,
                start: 100,
            }]),
            [5, 50, 1, 1, 5],
        );
        assert_eq!(
            look(
                &mut kin,
                &[
                    shell,
                    [11, 101, 10, 100, 11],
                    [10, 100, 5, 50, 5],
                    [6, 60, 5, 50, 5]
                ]
            ),
            [10, 11]
        );
        // 11 is gone. It forked 12, which left its session, and something unseen, which forked 14.
        assert_eq!(
            look(
                &mut kin,
                &[shell, [12, 102, 1, 101, 12], [14, 104, 1, 103, 11]]
            ),
            [12, 14]
        );
        assert_eq!(look(&mut kin, &[shell]), [0; 0]);
        assert_eq!(
            look(
                &mut kin,
                &[shell, [11, 200, 5, 50, 11], [12, 201, 11, 200, 11]]
            ),
            [0; 0]
        );
    }
}
