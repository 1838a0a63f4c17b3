//! The tests that the feed has sent. They are examined beside the screen, and join the list a batch at a time.

use std::collections::VecDeque;
use std::sync::Arc;
use std::vec::IntoIter;

use testrig_protocol::suite::TestRecord;

use super::list::ExaminedTest;
use crate::app::App;

/// Adding this many tests to the list keeps a key waiting for a few milliseconds.
pub(super) const BATCH: usize = 2000;

#[derive(Default)]
pub(super) struct Arrivals {
    /// What is left of each update, the oldest first.
    waiting: VecDeque<IntoIter<TestRecord>>,
    /// The batch that is being examined holds a clone of this. So one batch is examined at a time,
    /// and one of a run that is no longer on show is told apart.
    token: Arc<()>,
}

pub(super) fn add(app: &mut App, tests: Vec<TestRecord>) {
    app.tests_mut()
        .arrivals
        .waiting
        .push_back(tests.into_iter());
    examine_next(app);
}

fn examine_next(app: &mut App) -> Option<()> {
    if Arc::strong_count(&app.tests().arrivals.token) > 1 {
        return None;
    }
    let suite = app.state.suite()?.1.clone();
    let arrivals = &mut app.tests_mut().arrivals;
    let (mut tests, token) = (arrivals.waiting.pop_front()?, arrivals.token.clone());
    app.compute(
        move || {
            let batch = tests.by_ref().take(BATCH);
            let batch = Vec::from_iter(batch.map(|test| ExaminedTest::new(&test, &suite)));
            (batch, Some(tests).filter(|rest| rest.len() > 0))
        },
        move |app, (batch, rest)| {
            let tab = app.tests_mut();
            if Arc::ptr_eq(&token, &tab.arrivals.token) {
                drop(token);
                batch.into_iter().for_each(|test| tab.list.add(test));
                tab.arranged_for = None;
                if let Some(rest) = rest {
                    tab.arrivals.waiting.push_front(rest);
                }
                examine_next(app);
            }
        },
    );
    Some(())
}
