//! What all scenarios of a load share on one worker.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use rand::RngExt;
use testrig_http::{Facts, PrepareError, Scope, Session, Web};
use testrig_load::UserId;
use testrig_os::guard::Program;
use testrig_plan::{Data, Load, Plan, RowOrder, Scalar, Secrets};
use testrig_protocol::worker::AgentPosition;
use testrig_secrets::Mask;

use crate::rows::Rows;

/// What a load needs besides its plan.
pub struct Inputs {
    pub secrets: Secrets,
    /// The contents of the plan's attachments.
    pub attachments: Vec<Vec<u8>>,
    pub agent: String,
    pub position: AgentPosition,
    /// The folder and the variables of commands.
    pub program: Option<Program>,
    /// Users take these addresses in turn.
    pub sources: Vec<Ipv4Addr>,
}

pub(crate) struct Context {
    /// The load's credentials are sealed, so its words can be shown.
    pub load: Load,
    pub web: Arc<Web>,
    pub mask: Mask,
    pub facts: Arc<Facts>,
    pub attachments: Vec<Bytes>,
    pub program: Option<Program>,
    pub longest_command: Duration,
    variables: Vec<(String, Scalar)>,
    /// Each table has the row that is next in a cycle.
    tables: Vec<(Rows, AtomicU64)>,
}

impl Context {
    /// `typed` is the load with its credentials.
    pub async fn prepare(
        plan: &Plan,
        [load, typed]: [&Load; 2],
        inputs: Inputs,
    ) -> Result<Self, PrepareError> {
        let attachments = Vec::from_iter(inputs.attachments.into_iter().map(Bytes::from));
        let AgentPosition { id, agents, .. } = inputs.position;
        let tables = load.tables.iter().map(|table| {
            let rows = Rows::new(table.columns.clone(), attachments[table.attachment].clone());
            // Each agent starts its cycle at another row.
            let first = table.rows * u64::from(id.saturating_sub(1)) / u64::from(agents.max(1));
            (rows, AtomicU64::new(first))
        });
        Ok(Self {
            load: load.clone(),
            web: Web::prepare(plan, &load.http, &inputs.secrets)
                .await?
                .into(),
            mask: inputs.secrets.mask_with(plan, &attachments),
            facts: Arc::new(Facts {
                secrets: inputs.secrets,
                secret_variables: plan.secret_variables.clone(),
                seed: load.seed,
                agent_id: id,
                agent_name: inputs.agent,
                ..Facts::default()
            }),
            program: inputs.program,
            longest_command: plan.timeouts.test.get(),
            variables: typed.variables.clone(),
            tables: tables.collect(),
            attachments,
        })
    }

    /// A new user's session, with the plan's variables. A value from the setup replaces the plan's.
    pub fn session(&self, id: UserId) -> Session {
        let mut scope = Scope::new(self.facts.clone(), id.number);
        let is_shared = |name| self.facts.shared.get().is_some_and(|all| all.has(name));
        for variable in self.variables.chunks(1).filter(|one| !is_shared(&one[0].0)) {
            // A variable that cannot be filled in has no value, which fails the step that needs it.
            let _ = scope.assign(variable);
        }
        Session::new(scope, id.source)
    }

    /// Gives a user a row. `granted` is its number, if the hub hands the rows out.
    pub fn put_row(&self, data: Data, granted: u64, scope: &mut Scope) {
        let (rows, next) = &self.tables[data.table];
        let number = match data.order {
            _ if data.quota.is_some() => granted,
            RowOrder::Random => scope.draw(|random| random.random_range(0..rows.count())),
            _ => next.fetch_add(1, Relaxed),
        };
        rows.put(number, scope);
    }
}
