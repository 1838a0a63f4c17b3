use testrig_metrics::{Metrics, Tags, Value, names};
use testrig_protocol::RunId;
use testrig_protocol::record::Batch;

use crate::{Place, submission};

const RUN: RunId = RunId(1);

pub async fn a_long_timeline_is_merged_and_loses_no_count(place: Place) {
    let store = place.open().await.unwrap();
    store.commit(&submission(RUN)).await.unwrap();
    let mut one = Metrics::default();
    one.add(names::REQUESTS, &Tags::default(), Value::Counter(1.0));
    // Each batch also has a late report of the first second.
    for start in (0..2000).step_by(500) {
        let seconds = (start..start + 500).chain([0]);
        let mut batch = Batch::default();
        batch
            .series
            .insert(RUN, seconds.map(|second| (second, one.clone())).collect());
        batch.totals.insert(RUN, Default::default());
        store.commit(&batch).await.unwrap();
    }
    // These have only been appended: one is late, and one is new.
    let mut batch = Batch::default();
    batch
        .series
        .insert(RUN, [(1, one.clone()), (2000, one)].into());
    store.commit(&batch).await.unwrap();
    assert_eq!(store.intervals(RUN, 2).await.unwrap()[0].span.second, 0);
    let (mut next, mut widths, mut requests) = (0, Vec::new(), 0);
    while let page @ [_, ..] = &store.intervals(RUN, next).await.unwrap()[..] {
        for interval in page {
            assert_eq!(interval.span.second, next);
            next = interval.span.end();
            widths.push(interval.span.seconds);
            requests += interval.series.all().count(names::REQUESTS);
        }
    }
    assert_eq!((next, requests), (2001, 2005));
    widths.dedup();
    assert_eq!(widths, [4, 1]);
}
