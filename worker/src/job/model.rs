//! Starts a model's executors, and ends them with the lease.

use std::time::Instant;

use testrig_executor::{Brief, Crew, Memory, Method};
use testrig_http::Facts;
use testrig_os::guard::Fault;
use testrig_plan::{Executors, Model};
use testrig_protocol::model::Sought;
use testrig_protocol::worker::{Instance, Stage};
use tokio::time::sleep_until;

use super::Job;

impl Job {
    pub(super) async fn execute(&mut self, model: &Model) -> Result<(), Fault> {
        self.reporter.enter(Stage::Ready);
        let (mut crew, mut is_done, memory) = (None::<Crew>, false, Memory::default());
        loop {
            let (direction, now) = (self.directions.borrow_and_update().clone(), Instant::now());
            self.reporter.revision = direction.revision;
            let until = direction
                .give_up_at
                .map_or(direction.leased_until, |at| at.min(direction.leased_until));
            match (&mut crew, direction.give_up_at) {
                // They start new walks if the lease is renewed.
                (Some(working), _) if now >= until => {
                    let _ = working.end().await;
                    crew = None;
                    continue;
                }
                (Some(working), Some(_)) => working.leave(),
                (None, Some(_)) => {
                    return memory
                        .unreported()
                        .map_or(Ok(()), |fault| Err(self.own(fault)));
                }
                (None, None) if now < until && !is_done => {
                    crew = direction
                        .walking
                        .map(|instance| self.start_crew(model, instance, memory.clone()))
                        .transpose()?;
                }
                _ => {}
            }
            let is_working = crew.is_some();
            tokio::select! {
                changed = self.directions.changed() => if changed.is_err() {
                    return Ok(());
                },
                () = sleep_until(until.into()), if is_working => {}
                Some(outcome) = async { Some(crew.as_mut()?.outcome().await) } => {
                    outcome.map_err(|fault| self.own(fault))?;
                    (crew, is_done) = (None, true);
                }
            }
        }
    }

    fn own(&mut self, fault: testrig_executor::Fault) -> Fault {
        self.reporter.standing.late_failure = fault.late_failure;
        Fault {
            why: fault.why,
            output: String::new(),
        }
    }

    fn start_crew(
        &self,
        model: &Model,
        instance: Instance,
        memory: Memory,
    ) -> std::io::Result<Crew> {
        let method = match (&model.executors, &self.working) {
            (Executors::Command(words, dialect), Some(place)) => Method::Command {
                program: place.base.with(words.iter()),
                dialect: *dialect,
                model: model.names.name.clone(),
                log: |_| {},
            },
            _ => {
                let facts = Facts {
                    secrets: self.secrets.clone(),
                    secret_variables: self.plan.secret_variables.clone(),
                    seed: model.seed,
                    agent_id: self.seat.id,
                    agent_name: self.tools.name.to_string(),
                };
                Method::Requests(self.plan.clone(), facts, self.attachments.clone())
            }
        };
        Crew::start(Brief {
            access: self.tools.access.clone(),
            sought: Sought::Lease(self.lease, instance),
            name: self.tools.name.to_string(),
            count: model.per_agent,
            method,
            mask: self.reporter.mask.clone(),
            memory,
        })
    }
}
