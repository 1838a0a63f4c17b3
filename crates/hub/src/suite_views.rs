//! What viewers ask of a suite besides its results: its charts, and the output of a running test.
//!
//! Viewers share each answer for a while, so their number does not add to the work of a worker or of the store.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use testrig_protocol::client::Answer;
use testrig_protocol::suite::{ChartData, RunningTest};
use testrig_protocol::view::RunView;
use testrig_protocol::worker::WorkerCommand;
use testrig_protocol::{AgentName, RunId};
use testrig_store::Store;
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep_until, timeout};

use crate::handle::DispatcherHandle;

/// The least time between two questions to a worker, and between two versions of a run's charts.
const OUTPUT_GAP: Duration = Duration::from_millis(200);
const CHARTS_GAP: Duration = Duration::from_millis(400);
/// An answer comes within this time, before the client's own wait ends.
const PATIENCE: Duration = Duration::from_secs(3);
/// One request reads tests from the store for this long. The next request goes on from there.
const LONGEST_READ: Duration = Duration::from_millis(500);
/// In a large suite, the time between two versions of the charts grows to this many times what one takes to draw.
const GAP_PER_COST: u32 = 50;
const CHARTED_RUNS: usize = 8;
/// The tests that were read for charts are forgotten after this time without a viewer.
const KEPT_UNWATCHED: Duration = Duration::from_secs(10);

type Shared<T> = Arc<Mutex<T>>;

#[derive(Default)]
pub(crate) struct SuiteViews {
    outputs: Mutex<BTreeMap<AgentName, Shared<Option<LastOutput>>>>,
    /// The run that was asked for last is at the back.
    charts: Mutex<VecDeque<(RunId, Shared<RunCharts>)>>,
}

struct LastOutput {
    until: Instant,
    test: RunningTest,
    answer: Answer,
}

#[derive(Default)]
struct RunCharts {
    data: ChartData,
    cursor: u64,
    /// The last answer, with when it expires and whether the run had finished.
    last: Option<(Instant, bool, Answer)>,
}

impl RunCharts {
    fn is_abandoned(&self) -> bool {
        matches!(self.last, Some((until, false, _)) if until.elapsed() > KEPT_UNWATCHED)
    }
}

impl SuiteViews {
    pub async fn output(&self, test: RunningTest, hub: &DispatcherHandle) -> Option<Answer> {
        let wanted = test.clone();
        let Some(number) = hub.read(move |rig| rig.running_test(&wanted)).await? else {
            return Some(Answer::Refused(test.absence()));
        };
        let agent = test.agent.clone();
        let last = (self.outputs.lock().await.entry(agent.clone()).or_default()).clone();
        let silence = Answer::Failed(format!("the worker of {agent} does not answer"));
        let ask = async {
            let mut last = last.lock().await;
            match &*last {
                Some(last) if last.test == test && Instant::now() < last.until => {
                    return last.answer.clone();
                }
                Some(last) => sleep_until(last.until).await,
                None => {}
            }
            // This entry holds the next question back, if the worker never answers this one.
            let last = last.insert(LastOutput {
                until: Instant::now() + PATIENCE,
                test: test.clone(),
                answer: silence.clone(),
            });
            let command = WorkerCommand::TestOutput(test.run, number);
            last.answer = match hub.command(agent, command).await {
                Some(Ok(output)) => Answer::Output(output),
                Some(Err(_)) => Answer::Refused(test.absence()),
                None => silence.clone(),
            };
            last.until = Instant::now() + OUTPUT_GAP;
            last.answer.clone()
        };
        Some(timeout(PATIENCE, ask).await.unwrap_or(silence))
    }

    /// The charts of `run`, whose view was taken before its tests are read.
    pub async fn charts(&self, run: Box<RunView>, store: &Store) -> Result<Answer, String> {
        let (id, is_finished) = (run.id, run.verdict.is_some());
        if run.suite.is_none() {
            return Ok(Answer::Refused(format!("run {id} is not a suite")));
        }
        let mut known = self.charts_of(id).await.lock_owned().await;
        if let Some((until, was_finished, answer)) = &known.last
            && (*was_finished || !is_finished && Instant::now() < *until)
        {
            return Ok(answer.clone());
        }
        let deadline = Instant::now() + LONGEST_READ;
        let is_partial = loop {
            let (before, mut add) = (known.cursor, |test| known.data.add(&[test]));
            let cursor = store.each_test(id, before, false, &mut add).await;
            known.cursor = cursor.map_err(|error| error.to_string())?;
            if known.cursor == before || Instant::now() >= deadline {
                break known.cursor != before;
            }
        };
        let draw = spawn_blocking(move || {
            let (began, is_final) = (Instant::now(), is_finished && !is_partial);
            let mut charts = known.data.charts(&run);
            charts.is_partial = is_partial;
            let gap = CHARTS_GAP.max(began.elapsed() * GAP_PER_COST);
            let answer = Answer::SuiteCharts(charts);
            known.last = Some((Instant::now() + gap, is_final, answer.clone()));
            if is_final {
                known.data = ChartData::default();
                testrig_os::memory::release();
            }
            answer
        });
        draw.await.map_err(|error| error.to_string())
    }

    async fn charts_of(&self, run: RunId) -> Shared<RunCharts> {
        let mut all = self.charts.lock().await;
        let place = all.iter().position(|(id, _)| *id == run);
        let known = place.and_then(|place| all.remove(place));
        let charts = known.map(|(_, charts)| charts).unwrap_or_default();
        all.retain(|(_, other)| !other.try_lock().is_ok_and(|other| other.is_abandoned()));
        all.push_back((run, Arc::clone(&charts)));
        if all.len() > CHARTED_RUNS {
            all.pop_front();
        }
        charts
    }
}
