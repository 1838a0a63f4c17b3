//! A load thread watches itself, so that its own slowness is not blamed on the target.

use std::rc::Rc;
use std::time::{Duration, Instant};

use testrig_os::clock::{Alarm, thread_times};

use crate::thread_state::ThreadState;

const BEAT: Duration = Duration::from_millis(20);
const BEATS_PER_SAMPLE: u32 = 10;
/// An alarm that is heard this late means that the thread stood still.
const STALL: Duration = Duration::from_millis(100);

/// The alarm waits in line with the responses, so it is as late as they are timed.
pub(crate) async fn run(thread: Rc<ThreadState>, alarm: Alarm) {
    let has_arrivals = thread.scenarios.iter().all(|one| one.has_rate);
    loop {
        while !thread.has_work() {
            thread.resume.notified().await;
        }
        let (began, before) = (Instant::now(), thread_times());
        let mut now = began;
        for _ in 0..BEATS_PER_SAMPLE {
            let due = now + BEAT;
            alarm.until(due).await;
            now = Instant::now();
            if thread.has_work() && now < thread.leased_until.get() {
                let (mut recorder, late) = (thread.recorder.borrow_mut(), now - due);
                recorder.at(now).strain().stalled +=
                    if late > STALL { late } else { Duration::ZERO };
                if !has_arrivals {
                    recorder.lateness(late);
                }
            }
            if now - began > BEAT * BEATS_PER_SAMPLE {
                break;
            }
        }
        if thread.has_work() && now < thread.leased_until.get() {
            let ([running, queued], mut recorder) = (thread_times(), thread.recorder.borrow_mut());
            let strain = recorder.at(now).strain();
            strain.watched += now - began;
            strain.running += running.saturating_sub(before[0]);
            strain.queued += queued.saturating_sub(before[1]);
        }
    }
}
