//! A load thread watches itself, so that its own slowness is not laid at the target's door.

use std::rc::Rc;
use std::time::{Duration, Instant};

use testrig_os::clock::{Alarm, thread_times};

use crate::crew::Crew;

const BEAT: Duration = Duration::from_millis(20);
const BEATS_PER_SAMPLE: u32 = 10;
/// An alarm that is heard this late means that the thread stood still.
const STALL: Duration = Duration::from_millis(100);

/// The alarm waits in line with the responses, so it is as late as they are timed.
pub(crate) async fn run(crew: Rc<Crew>, alarm: Alarm) {
    let has_arrivals = crew.job.journeys.load.arrivals.is_some();
    loop {
        while !crew.has_work() {
            crew.resume.notified().await;
        }
        let (began, before) = (Instant::now(), thread_times());
        let mut now = began;
        for _ in 0..BEATS_PER_SAMPLE {
            let due = now + BEAT;
            alarm.until(due).await;
            now = Instant::now();
            if crew.has_work() && now < crew.leased_until.get() {
                let (mut recorder, late) = (crew.recorder.borrow_mut(), now - due);
                let strain = &mut recorder.at(now).strain;
                strain.stalled += if late > STALL { late } else { Duration::ZERO };
                if !has_arrivals {
                    strain.lateness.record(late);
                }
            }
            if now - began > BEAT * BEATS_PER_SAMPLE {
                break;
            }
        }
        if crew.has_work() && now < crew.leased_until.get() {
            let ([running, queued], mut recorder) = (thread_times(), crew.recorder.borrow_mut());
            let strain = &mut recorder.at(now).strain;
            strain.watched += now - began;
            strain.running += running.saturating_sub(before[0]);
            strain.queued += queued.saturating_sub(before[1]);
        }
    }
}
