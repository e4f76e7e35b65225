//! One container of the fake cluster. Its log has the real runner's format, and its runs' states come from that.

use crate::model::run::record::Records;
use crate::model::run::{Header, Member, RunStatus, run_name};

#[derive(Clone)]
pub struct Container {
    pub id: String,
    pub header: Header,
    pub recipe: String,
    pub members: Vec<Member>,
    pub log: Vec<String>,
}

impl Container {
    pub fn has_run(&self, index: usize) -> bool {
        self.members.iter().any(|member| member.index == index)
    }

    pub fn has_ended(&self) -> bool {
        self.statuses().iter().all(|run| run.state.has_ended())
    }

    pub fn print(&mut self, index: usize, text: &str) {
        self.log.push(format!("[{}] {text}", run_name(&self.header.sweep, index)));
    }

    /// Adds a record such as `failed exit=7`, unless the run has ended.
    pub fn record(&mut self, index: usize, event: &str) {
        let open = self.statuses().into_iter().find(|run| run.member.index == index && !run.state.has_ended());
        if let Some(run) = open {
            self.log.push(format!("#sweep/1 run={index} {event} try={} at=100+1", run.member.earlier_attempts + 1));
        }
    }

    pub fn statuses(&self) -> Vec<RunStatus> {
        let mut records = Records::default();
        self.log.iter().for_each(|line| records.read_line(line.as_bytes()));
        let status = |member: &Member| {
            let queued = RunStatus::queued(*member, self.header.batch.number);
            let queued = RunStatus { container_id: Some(self.id.clone()), ..queued };
            match records.get(member.index) {
                Some(record) => queued.with_record(record),
                None => queued,
            }
        };
        self.members.iter().map(status).collect()
    }
}
