//! `testrig runs compare`, `trend`, `flaky` and `slowest`

use clap::value_parser;
use testrig_client::{Access, Client};
use testrig_compare::{TestHistories, TestHistory};
use testrig_plan::Tolerance;
use testrig_protocol::view::{Kind, RunSummary, RunView};
use testrig_protocol::{RunFilter, RunId, Verdict, units};
use testrig_report::TrendRow;

use super::filter::Filter;
use crate::baseline::{compare, finished, unless_pruned};
use crate::failure::{Failure, Outcome};
use crate::output::{print, print_json, tell};

/// Show what has changed from one run to another. Exits with 0 whatever it finds
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  testrig runs compare 11 12\n  testrig runs compare 11 12 --tolerance 15% --json"
)]
pub struct Compare {
    /// The run to start from
    before: RunId,
    /// The run to hold against it
    after: RunId,
    /// A change of a load that does not count, such as 15%
    #[arg(long, value_name = "PERCENT")]
    tolerance: Option<Tolerance>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Compare {
    pub async fn run(self, client: &mut Client) -> Outcome<()> {
        let (before, after) = (
            finished(client, self.before).await?,
            finished(client, self.after).await?,
        );
        if before.kind != after.kind {
            return Err(Failure::bad_input(format!(
                "run {} is of the kind {}, and run {} of the kind {}; choose two of one kind",
                before.id, before.kind, after.id, after.kind
            )));
        }
        let mut comparison = compare(client, [&before, &after], self.tolerance).await?;
        let [old, new] = [&before, &after].map(|run| {
            run.load.iter().fold(run.name.clone(), |name, load| {
                format!("{name} ({}, {})", load.request, load.asked)
            })
        });
        comparison.notes.extend(
            (old != new)
                .then(|| {
                    [
                        format!("run {} is {old}", before.id),
                        format!("run {} is {new}", after.id),
                    ]
                })
                .into_iter()
                .flatten(),
        );
        if self.json {
            print_json(&comparison)
        } else {
            print(testrig_report::comparison(&comparison))
        }
    }
}

#[derive(clap::Args)]
pub struct Series {
    /// How many of the latest runs to look at
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = value_parser!(u32).range(1..=1000))]
    last: u32,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filter: Filter,
    /// The project of the current folder, if only its runs are wanted.
    #[arg(skip)]
    pub project: Option<String>,
}

impl Series {
    fn finished(&self) -> RunFilter {
        let mut filter = RunFilter::from(self.filter.clone());
        if filter.verdicts.is_empty() {
            filter.verdicts = Verdict::ALL.to_vec();
        }
        filter
    }

    /// The runs of suites, the newest first. Those of other projects are left out, unless there are no others.
    async fn suite_runs(&self, client: &mut Client) -> Outcome<Vec<RunSummary>> {
        let mut filter = self.finished();
        if *filter.kind.get_or_insert(Kind::Tests) != Kind::Tests {
            return Ok(Vec::new());
        }
        filter.project.clone_from(&self.project);
        let own = client.runs_where(self.last, None, &filter).await?;
        match own.is_empty() && filter.project.take().is_some() {
            true => Ok(client.runs_where(self.last, None, &filter).await?),
            false => Ok(own),
        }
    }

    /// The latest run that has `plan` as its name or its id.
    async fn latest(&self, client: &mut Client, plan: Option<String>) -> Outcome<RunSummary> {
        let (mut filter, mut runs) = (self.finished(), Vec::new());
        if let Some(id) = plan.as_ref().and_then(|plan| plan.parse::<RunId>().ok()) {
            let next = id.0.checked_add(1).map(RunId);
            runs = client.runs_where(1, next, &filter).await?;
            runs.retain(|run| run.id == id);
        }
        filter.name = plan;
        runs.extend(client.runs_where(1, None, &filter).await?);
        let latest = runs.into_iter().max_by_key(|run| run.id);
        latest.ok_or_else(|| {
            Failure::bad_input("no finished run matches; see the names in `testrig runs list`")
        })
    }

    /// `plan` is a name, or the id of a run that has it.
    pub async fn trend(self, client: &mut Client, plan: Option<String>) -> Outcome<()> {
        let (latest, mut filter) = (self.latest(client, plan).await?, self.finished());
        (filter.name, filter.kind) = (Some(latest.name.clone()), Some(latest.kind));
        let (listed, mut runs) = (
            client.runs_where(self.last, None, &filter).await?,
            Vec::new(),
        );
        for run in listed.iter().rev() {
            runs.extend(unless_pruned(client.run(run.id).await)?);
        }
        // A search for capacity has other figures than a load of the same name.
        let is_search = |run: &RunView| {
            run.load
                .as_ref()
                .is_some_and(|load| load.capacity.is_some())
        };
        let wanted = runs.last().map(is_search);
        runs.retain(|run| Some(is_search(run)) == wanted);
        if self.json {
            return print_json(&Vec::from_iter(runs.iter().map(TrendRow::from)));
        }
        print(format!(
            "{}\n{}",
            units::printable(&latest.name),
            testrig_report::trend(&runs)
        ))
    }

    /// `rank` chooses and orders the tests, and `none` is what to say if it finds none. Returns those of its table.
    pub async fn tests(
        self,
        (access, client): (&Access, &mut Client),
        limit: usize,
        rank: fn(TestHistories) -> Vec<TestHistory>,
        none: &str,
    ) -> Outcome<Vec<TestHistory>> {
        let (runs, mut histories) = (self.suite_runs(client).await?, TestHistories::default());
        // The hub reads one run while another is on its way.
        let mut second = Client::connect(access).await?;
        let fetch = async |client: &mut Client, run: Option<&RunSummary>| match run {
            Some(run) => unless_pruned(client.results(run.id).await),
            None => Ok(None),
        };
        for pair in runs.chunks(2) {
            let both =
                tokio::try_join!(fetch(client, pair.first()), fetch(&mut second, pair.get(1)))?;
            for (run, tests) in pair.iter().zip([both.0, both.1]) {
                histories.add(run, tests.unwrap_or_default());
            }
        }
        let tests = rank(histories);
        let (shown, has_runs, runs) = (
            &tests[..tests.len().min(limit)],
            !runs.is_empty(),
            units::counted(runs.len() as u64, "run"),
        );
        match shown {
            _ if self.json => print_json(&shown)?,
            [] if !has_runs => tell("no finished run of a suite matches"),
            [] => tell(format!("{none} in {runs} of suites")),
            _ => {
                print(testrig_report::test_histories(shown))?;
                tell(format!(
                    "{} of {}, from the last {runs} of suites",
                    shown.len(),
                    units::counted(tests.len() as u64, "test")
                ));
                return Ok(shown.to_vec());
            }
        }
        Ok(Vec::new())
    }
}
