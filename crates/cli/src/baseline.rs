//! Finding the run that another is held against, and comparing the two.

use std::str::FromStr;

use testrig_client::{Client, Error};
use testrig_compare::{MOST_RUNS, baseline, compare_load, compare_outcomes};
use testrig_plan::{Baseline, Invalid, Latest, Plan, Tolerance};
use testrig_protocol::client::BaselineQuery;
use testrig_protocol::comparison::Comparison;
use testrig_protocol::conditions::Conditions;
use testrig_protocol::view::{Kind, RunState, RunView};
use testrig_protocol::{RunFilter, RunId, Verdict};

use crate::failure::{Failure, Outcome};

/// The most runs of the same name that are read, to find those of the same plan.
const MOST_READ: u32 = 100;

#[derive(clap::Args)]
pub struct BaselineArgs {
    /// Fail on a regression from this run: an id, `last` for the latest sound run of this name, target and level, or branch:NAME for the latest on a branch
    #[arg(long, value_name = "RUN")]
    baseline: Option<Choice>,
    /// A change of a load from its baseline that does not count, such as 15% [default: 10%, or the noise of earlier runs but at least 5%]
    #[arg(long, value_name = "PERCENT", requires = "baseline")]
    tolerance: Option<Tolerance>,
}

#[derive(Clone)]
enum Choice {
    Run(RunId),
    Latest(Latest),
}

impl FromStr for Choice {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        match (text.parse(), text.strip_prefix("branch:")) {
            (Ok(id), _) => Ok(Self::Run(id)),
            (_, Some(branch)) if !branch.is_empty() => Ok(Self::Latest(Latest {
                branch: Some(branch.to_owned()),
            })),
            _ if text.eq_ignore_ascii_case("last") => Ok(Self::Latest(Latest { branch: None })),
            _ => Err(Invalid::new(
                format!("`{text}` names no run"),
                "write an id from `testrig runs list`, last, or branch:NAME",
            )),
        }
    }
}

fn passed_runs(name: &str, kind: Kind) -> RunFilter {
    RunFilter {
        verdicts: vec![Verdict::Passed],
        ..RunFilter::of_plan(name, kind)
    }
}

impl BaselineArgs {
    pub async fn find(
        &self,
        plan: &mut Plan,
        client: &mut Client,
        is_local: bool,
    ) -> Outcome<Option<Baseline>> {
        let found = match &self.baseline {
            None => None,
            Some(Choice::Run(id)) => Some(self.named(*id, plan, client).await?),
            Some(Choice::Latest(latest)) => self.latest(latest, plan, client).await?,
        };
        Ok(found.map(|found| Baseline { is_local, ..found }))
    }

    async fn named(&self, id: RunId, plan: &Plan, client: &mut Client) -> Outcome<Baseline> {
        let (run, kind) = (finished(client, id).await?, Kind::from(&plan.work));
        if run.kind != kind {
            return Err(Failure::bad_input(format!(
                "run {id} is of the kind {}; choose a baseline of the kind {kind}",
                run.kind
            )));
        }
        if !matches!(run.verdict, Some(Verdict::Passed | Verdict::Failed)) {
            return Err(Failure::bad_input(format!(
                "run {id} is {}; choose a baseline that has passed or failed",
                run.phase()
            )));
        }
        let others = earlier(client, &run, None).await?;
        Ok(baseline(&run, &others, self.tolerance))
    }

    /// If there is no baseline, the plan gets a warning.
    async fn latest(
        &self,
        latest: &Latest,
        plan: &mut Plan,
        client: &mut Client,
    ) -> Outcome<Option<Baseline>> {
        let mut query = BaselineQuery {
            name: plan.name.clone(),
            conditions: Conditions::of(plan, false),
            latest: latest.clone(),
            tolerance: self.tolerance,
        };
        let found = match Kind::from(&plan.work) {
            Kind::Load => client.baseline(query.clone()).await?,
            kind => latest_passed(client, &query, kind).await?,
        };
        if found.is_none() {
            let place = latest.branch.iter().map(|branch| format!(" on {branch}"));
            // On a branch, any target would have done.
            query.conditions.target.take_if(|_| latest.branch.is_some());
            plan.warnings.push(format!(
                "no run named {} has passed{}{}, so this one has no baseline",
                plan.name,
                String::from_iter(place),
                query.conditions
            ));
        }
        Ok(found)
    }
}

/// The baseline of a run that is no load. On a branch that has none with the target, it is the latest of all.
async fn latest_passed(
    client: &mut Client,
    query: &BaselineQuery,
    kind: Kind,
) -> Result<Option<Baseline>, Error> {
    let branch = query.latest.branch.as_deref();
    let mut fits = passed_runs(&query.name, kind);
    fits.branch.clone_from(&query.latest.branch);
    let mut fallback = None;
    for summary in client.runs_where(MOST_READ, None, &fits).await? {
        let Some(run) = unless_pruned(client.run(summary.id).await)? else {
            continue;
        };
        let found = Some(baseline(&run, &[], None));
        if run.conditions.unwrap_or_default().target == query.conditions.target {
            return Ok(found);
        }
        fallback = fallback.or(found.filter(|_| branch.is_some()));
    }
    Ok(fallback)
}

pub async fn finished(client: &mut Client, id: RunId) -> Outcome<RunView> {
    match client.run(id).await? {
        run if run.state == RunState::Finished => Ok(run),
        _ => Err(Failure::bad_input(format!(
            "run {id} has not ended; wait for it with `testrig runs attach {id}`"
        ))),
    }
}

/// The loads of the same plan that have passed, the newest first.
async fn earlier(
    client: &mut Client,
    run: &RunView,
    before: Option<RunId>,
) -> Result<Vec<RunView>, Error> {
    let mut same = Vec::new();
    if run.kind == Kind::Load {
        let fits = passed_runs(&run.name, run.kind);
        for summary in client.runs_where(MOST_READ, before, &fits).await? {
            let other = unless_pruned(client.run(summary.id).await)?;
            same.extend(other.filter(|one| testrig_compare::is_same_load(run, one)));
            if same.len() == MOST_RUNS {
                break;
            }
        }
    }
    Ok(same)
}

/// A run may go between being listed and being read.
pub fn unless_pruned<T>(answer: Result<T, Error>) -> Result<Option<T>, Error> {
    match answer {
        Err(Error::Refused(_)) => Ok(None),
        answer => answer.map(Some),
    }
}

/// Compares two finished runs of one kind.
pub async fn compare(
    client: &mut Client,
    [before, after]: [&RunView; 2],
    tolerance: Option<Tolerance>,
) -> Result<Comparison, Error> {
    let mut others = earlier(client, before, Some(before.id.max(after.id))).await?;
    others.retain(|one| one.id != after.id);
    if let Some(comparison) = compare_load(&baseline(before, &others, tolerance), after) {
        return Ok(comparison);
    }
    let old = client.results(before.id).await?;
    let new = client.results(after.id).await?;
    Ok(compare_outcomes((before, &old), (after, &new)))
}
