//! Finding the run that another is held against, and comparing the two.

use std::str::FromStr;

use testrig_client::{Client, Error};
use testrig_compare::{MOST_RUNS, baseline, compare_load, compare_outcomes};
use testrig_plan::{Baseline, Invalid, Plan, Tolerance};
use testrig_protocol::comparison::Comparison;
use testrig_protocol::view::{Kind, RunState, RunSummary, RunView};
use testrig_protocol::{RunId, Verdict};

use crate::failure::{Failure, Outcome};

/// So many runs of the same name are read, to find those of the same plan.
const MOST_READ: u32 = 100;

#[derive(clap::Args)]
pub struct BaselineArgs {
    /// Fail on a regression from this run: an id, `last` for the latest passed run of this name, or branch:NAME for the latest on a branch
    #[arg(long, value_name = "RUN")]
    baseline: Option<Choice>,
    /// A change of a load from its baseline that does not count, such as 15%
    #[arg(long, value_name = "PERCENT", requires = "baseline")]
    tolerance: Option<Tolerance>,
}

#[derive(Clone)]
enum Choice {
    Run(RunId),
    /// With the branch, if it matters.
    Latest(Option<String>),
}

impl FromStr for Choice {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        match (text.parse(), text.strip_prefix("branch:")) {
            (Ok(id), _) => Ok(Self::Run(id)),
            (_, Some(branch)) if !branch.is_empty() => Ok(Self::Latest(Some(branch.to_owned()))),
            _ if text.eq_ignore_ascii_case("last") => Ok(Self::Latest(None)),
            _ => Err(Invalid::new(
                format!("`{text}` names no run"),
                "write an id from `testrig runs list`, last, or branch:NAME",
            )),
        }
    }
}

fn has_passed(run: &RunSummary, name: &str, kind: Kind) -> bool {
    run.verdict == Some(Verdict::Passed) && run.name == name && run.kind == kind
}

impl BaselineArgs {
    pub async fn find(&self, plan: &mut Plan, client: &mut Client) -> Outcome<Option<Baseline>> {
        let kind = Kind::from(&plan.work);
        let id = match &self.baseline {
            None => return Ok(None),
            Some(Choice::Run(id)) => *id,
            Some(Choice::Latest(branch)) => {
                let fits = |run: &RunSummary| {
                    has_passed(run, &plan.name, kind)
                        && (branch.is_none() || run.origin.branch() == branch.as_deref())
                };
                let Some(latest) = client.runs_where(1, None, fits).await?.pop() else {
                    let place =
                        String::from_iter(branch.iter().map(|branch| format!(" on {branch}")));
                    plan.warnings.push(format!(
                        "no run named {} has passed{place}, so this one has no baseline",
                        plan.name
                    ));
                    return Ok(None);
                };
                latest.id
            }
        };
        let run = finished(client, id).await?;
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
        Ok(Some(baseline(
            &run,
            &earlier(client, &run, None).await?,
            self.tolerance,
        )))
    }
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
        for summary in client
            .runs_where(MOST_READ, before, |one| {
                has_passed(one, &run.name, run.kind)
            })
            .await?
        {
            same.extend(
                unless_pruned(client.run(summary.id).await)?
                    .filter(|one| testrig_compare::is_same_load(run, one)),
            );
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

/// Both are finished, and of one kind.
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
    let (old, new) = (
        client.results(before.id).await?,
        client.results(after.id).await?,
    );
    Ok(compare_outcomes((before, &old), (after, &new)))
}
