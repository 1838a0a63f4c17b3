//! Asking the hub again and again for a suite's charts or a test's output, while they are on show.

use std::time::Duration;

use testrig_client::{Client, Error};
use testrig_protocol::RunId;
use testrig_protocol::suite::{RunningTest, SuiteCharts};
use tokio::sync::watch;
use tokio::time::sleep;

use crate::app::App;
use crate::tasks::{Context, Task};

const PAUSE: Duration = Duration::from_millis(500);

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Topic {
    /// The charts of a run, and whether that has finished.
    Charts(RunId, bool),
    Output(RunningTest),
}

#[derive(Clone, PartialEq)]
pub(super) enum Reply {
    Charts(RunId, SuiteCharts),
    Output(RunningTest, Result<String, String>),
}

/// The handle of a task that polls one topic at a time. The task ends when this is dropped.
#[derive(Default)]
pub(super) struct Poller(watch::Sender<Option<Topic>>);

impl Poller {
    /// Changes the topic. Returns the task, if it has yet to be started.
    pub fn want(&mut self, topic: Option<Topic>) -> Option<Task> {
        let needs_task = topic.is_some() && self.0.is_closed();
        (self.0).send_if_modified(|known| std::mem::replace(known, topic) != *known);
        let topics = needs_task.then(|| self.0.subscribe())?;
        Some(Box::new(|context| Box::pin(poll(context, topics))))
    }

    #[cfg(test)]
    pub fn topic(&self) -> Option<Topic> {
        self.0.borrow().clone()
    }
}

impl Reply {
    pub fn apply(self, app: &mut App) {
        match self {
            Self::Charts(id, charts) if app.state.suite().is_some_and(|(run, _)| run.id == id) => {
                app.tests_mut().charts = Some(charts)
            }
            Self::Charts(..) => {}
            Self::Output(test, output) => app.tests_mut().output = Some((test, output)),
        }
    }
}

async fn ask(
    client: &mut Option<Client>,
    topic: &Topic,
    context: &Context,
) -> Result<Reply, Error> {
    let mut own = match client.take() {
        Some(client) => client,
        None => Client::connect(&context.access).await?,
    };
    let reply = match topic.clone() {
        Topic::Charts(run, _) => (own.suite_charts(run).await).map(|all| Reply::Charts(run, all)),
        Topic::Output(test) => match own.output(test.clone()).await {
            Err(Error::Failed(why)) => Ok(Reply::Output(test, Err(why))),
            output => output.map(|output| Reply::Output(test, Ok(output))),
        },
    };
    *client = matches!(reply, Ok(_) | Err(Error::Refused(_))).then_some(own);
    reply
}

async fn poll(context: Context, mut topics: watch::Receiver<Option<Topic>>) {
    let (mut client, mut shown) = (None, None);
    loop {
        let topic = topics.borrow_and_update().clone();
        let mut may_change = topic.is_some();
        if let Some(topic) = topic
            && let Ok(reply) = ask(&mut client, &topic, &context).await
        {
            may_change = match (topic, &reply) {
                (Topic::Charts(_, true), Reply::Charts(_, charts)) => charts.is_partial,
                _ => true,
            };
            if shown.replace(reply.clone()).as_ref() != Some(&reply) {
                context.update(|app| reply.apply(app)).await;
            }
        }
        tokio::select! {
            changed = topics.changed() => if changed.is_err() { return },
            () = sleep(PAUSE), if may_change => {}
        }
    }
}
