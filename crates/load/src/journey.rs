//! A load's scenarios, made ready, and one user's way through one of them.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use rand::RngExt;
use testrig_http::{
    Action, Driver, Ending, Exchange, Facts, Record, Scope, Session, Unprepared, Web,
};
use testrig_os::guard::{Mode, Program};
use testrig_plan::{Load, Per, Plan, RowOrder, Scalar, Scenario, Secrets, Template, Words};
use testrig_protocol::tally::{Cause, Outcome};
use testrig_protocol::units;
use testrig_protocol::worker::Seat;

use testrig_replay::{Player, Replayer};
use testrig_secrets::Mask;

use crate::rows::Rows;

/// What a load needs besides its plan.
pub struct Inputs {
    pub secrets: Secrets,
    /// The contents of the plan's.
    pub attachments: Vec<Vec<u8>>,
    pub agent: String,
    pub seat: Seat,
    /// The folder and the variables of commands.
    pub program: Option<Program>,
    /// Users take these in turn.
    pub sources: Vec<Ipv4Addr>,
    /// With one, an iteration is a pass of its script.
    pub replayer: Option<Arc<Replayer>>,
}

pub(crate) struct Journeys {
    /// With its credentials sealed, so its words can be shown.
    pub load: Load,
    variables: Vec<(String, Scalar)>,
    pub web: Web,
    pub mask: Mask,
    pub sources: Vec<Ipv4Addr>,
    facts: Arc<Facts>,
    /// By their scenarios, as are the words of commands.
    actions: Vec<Vec<Action>>,
    words: Vec<Vec<Template>>,
    /// Each with the row that is next in a cycle.
    tables: Vec<(Rows, AtomicU64)>,
    users: AtomicU64,
    program: Option<Program>,
    longest_command: Duration,
    replayer: Option<Arc<Replayer>>,
}

impl Journeys {
    pub async fn prepare(plan: &Plan, load: &Load, inputs: Inputs) -> Result<Self, Unprepared> {
        let web = Web::prepare(plan, &load.http, &inputs.secrets).await?;
        let attachments: Vec<Bytes> = inputs.attachments.into_iter().map(Bytes::from).collect();
        let unsealed = inputs.secrets.unseal(plan);
        let typed = unsealed.work.load().unwrap_or(load);
        let actions = |scenario: &Scenario| {
            Action::in_order(&scenario.steps, scenario.first_step, &web, &attachments)
        };
        let words = |scenario: &Scenario| {
            let words = scenario.command.iter().flat_map(|words| words.iter());
            words.flat_map(|word| word.parse()).collect()
        };
        let Seat { id, agents, .. } = inputs.seat;
        let tables = load.tables.iter().map(|table| {
            let rows = Rows::new(table.columns.clone(), attachments[table.attachment].clone());
            // Each agent starts its cycle at another row.
            let first = table.rows * u64::from(id.saturating_sub(1)) / u64::from(agents.max(1));
            (rows, AtomicU64::new(first))
        });
        Ok(Self {
            variables: typed.variables.clone(),
            actions: typed.scenarios.iter().map(actions).collect(),
            words: typed.scenarios.iter().map(words).collect(),
            tables: tables.collect(),
            mask: inputs.secrets.mask_with(plan, &attachments),
            facts: Arc::new(Facts {
                secrets: inputs.secrets,
                secret_variables: plan.secret_variables.clone(),
                seed: load.seed,
                agent_id: id,
                agent_name: inputs.agent,
            }),
            load: load.clone(),
            web,
            sources: inputs.sources,
            users: AtomicU64::new(0),
            program: inputs.program,
            replayer: inputs.replayer,
            longest_command: plan.timeouts.test.get(),
        })
    }

    /// Gives a user a row, if its scenario takes one so often. `granted` is its number from a stock.
    #[inline]
    fn put_row(&self, scenario: usize, per: Per, granted: u64, scope: &mut Scope) {
        let Some(data) = self.load.scenarios[scenario]
            .data
            .filter(|data| data.per == per)
        else {
            return;
        };
        let (rows, next) = &self.tables[data.table];
        let number = match data.order {
            _ if data.stock.is_some() => granted,
            RowOrder::Random => scope.draw(|random| random.random_range(0..rows.count())),
            _ => next.fetch_add(1, Relaxed),
        };
        rows.put(number, scope);
    }
}

/// What one user keeps from iteration to iteration.
pub(crate) struct Traveller {
    pub scenario: usize,
    pub session: Session,
    /// The numbers of the steps with `once` that it has passed.
    passed: Vec<usize>,
    player: Option<Box<Player>>,
}

impl Traveller {
    /// `id` counts from 0, and `row` is the number from its scenario's stock, if that is per user.
    pub fn new(journeys: &Journeys, scenario: usize, id: u64, row: u64) -> Self {
        let mut scope = Scope::new(journeys.facts.clone(), id + 1);
        for variable in journeys.variables.chunks(1) {
            // One that cannot be filled in has no value, which fails the step that needs it.
            let _ = scope.assign(variable);
        }
        journeys.put_row(scenario, Per::User, row, &mut scope);
        let (sources, turn) = (
            &journeys.sources,
            journeys.users.fetch_add(1, Relaxed) as usize,
        );
        let source = sources.get(turn % sources.len().max(1)).copied();
        Self {
            scenario,
            session: Session::new(scope, source),
            passed: Vec::new(),
            player: journeys
                .replayer
                .as_ref()
                .map(|replayer| Player::new(replayer, source).into()),
        }
    }

    /// The thinking after its last step is left to the caller.
    pub async fn iterate(
        &mut self,
        journeys: &Journeys,
        row: u64,
        driver: &mut impl Driver,
    ) -> Ending {
        if let (Some(player), Some(replayer)) = (&mut self.player, &journeys.replayer) {
            return Box::pin(player.pass(replayer, &journeys.web, driver)).await;
        }
        self.session.scope.iteration += 1;
        journeys.put_row(self.scenario, Per::Iteration, row, &mut self.session.scope);
        if let Some(command) = &journeys.load.scenarios[self.scenario].command {
            return Box::pin(self.run(journeys, command, driver)).await;
        }
        let mut ending = Ending::Passed;
        for action in &journeys.actions[self.scenario] {
            if action.step.once && self.passed.contains(&action.number) {
                continue;
            }
            match self.session.perform(&journeys.web, action, driver).await {
                Some(Ending::Passed) if action.step.once => self.passed.push(action.number),
                Some(Ending::Passed) | None => {}
                Some(other) => {
                    ending = other;
                    break;
                }
            }
        }
        if journeys.load.http.new_connections {
            self.session.hang_up();
        }
        ending
    }

    async fn run(
        &mut self,
        journeys: &Journeys,
        command: &Words,
        driver: &mut impl Driver,
    ) -> Ending {
        let (scenario, scope) = (&journeys.load.scenarios[self.scenario], &self.session.scope);
        let Some(start) = driver.admit(scenario.first_step).await else {
            return Ending::Interrupted;
        };
        let words = journeys.words[self.scenario].iter().enumerate();
        let words = words.map(|(at, word)| scope.word(word, command.is_script(at)));
        let (outcome, detail, texts) =
            match (words.collect::<Result<Vec<_>, _>>(), &journeys.program) {
                (Ok(words), Some(program)) => {
                    let mut program = program.with(&words);
                    program.set("TESTRIG_USER", scope.user.to_string());
                    program.set("TESTRIG_ITERATION", scope.iteration.to_string());
                    let finished = program
                        .run(Mode::Merged, journeys.longest_command, |_| {})
                        .await;
                    let (outcome, detail) = match &finished.exit {
                        _ if finished.is_success() => (Outcome::Done, String::new()),
                        Some(exit) => (Outcome::Error(Cause::Command), format!("it {exit}")),
                        None => (Outcome::Error(Cause::CommandTimeout), String::new()),
                    };
                    (
                        outcome,
                        detail,
                        [words.join(" "), units::without_colour(&finished.output)],
                    )
                }
                (words, _) => {
                    let texts = [command.to_string(), String::new()];
                    (
                        Outcome::Error(Cause::Unfilled),
                        words.err().unwrap_or_default(),
                        texts,
                    )
                }
            };
        let mut record = Record::of_texts(Exchange::bare(outcome, start), detail, texts);
        record.user = Some((scope, None));
        driver.record(record);
        self.session.think(scenario.think);
        if outcome.is_failure() {
            Ending::Failed
        } else {
            Ending::Passed
        }
    }
}
