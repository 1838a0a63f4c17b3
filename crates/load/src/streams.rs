//! What streams and sockets add to the figures of a step.

use std::cell::RefCell;
use std::mem::take;
use std::rc::{Rc, Weak};
use std::time::{Duration, Instant};

use testrig_metrics::{HistogramRecorder, Metrics, Tags, names};

use crate::recorder::{count, trend};
use crate::request::Failure;
use crate::thread_state::ThreadState;

/// No shorter silence at the end of a load says anything.
const SHORTEST_STALL: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StreamFact {
    /// The time from the start of a request to its first event.
    FirstEvent(Duration),
    Gap(Duration),
    /// A server-sent event has come.
    Event,
    MessageSent,
    MessageReceived,
    /// A socket is open, after so long.
    Opened(Duration),
    /// A socket that was open has closed, with this code.
    Closed(u16),
    /// Bytes that were sent and received, and are in no request.
    Bytes([u64; 2]),
    /// A stream has come to its end, after so long.
    Whole(Duration),
    /// A stream was not read for so long, because its user had not dealt with the earlier messages.
    HeldUp(Duration),
}

/// Times the events of one stream.
#[derive(Clone, Copy, Debug)]
pub struct EventClock {
    /// When the latest event came, or else when the request was due.
    pub latest: Instant,
    pub has_ticked: bool,
    has_gap: bool,
    longest_gap: Duration,
}

impl EventClock {
    pub fn new(start: Instant) -> Self {
        Self {
            latest: start,
            has_ticked: false,
            has_gap: false,
            longest_gap: Duration::ZERO,
        }
    }

    pub fn tick(&mut self, at: Instant) -> StreamFact {
        let time = at - self.latest;
        self.latest += time;
        if !std::mem::replace(&mut self.has_ticked, true) {
            return StreamFact::FirstEvent(time);
        }
        (self.has_gap, self.longest_gap) = (true, self.longest_gap.max(time));
        StreamFact::Gap(time)
    }

    /// The silence at the end of a stream that is cut. It is too short for a gap, so it counts only if it shows a stall.
    pub fn last_silence(&self) -> Option<StreamFact> {
        let time = self.latest.elapsed();
        (self.has_ticked && time > self.longest_gap.max(SHORTEST_STALL))
            .then_some(StreamFact::Gap(time))
    }

    /// Whether a stream has had several events, and this silence is far longer than any between them.
    pub fn has_lost_its_pace(&self, silence: Duration) -> bool {
        self.has_gap && silence > (3 * self.longest_gap).max(SHORTEST_STALL)
    }
}

#[derive(Default)]
pub(crate) struct StreamCounts {
    /// First events, gaps, and the times to open a socket.
    times: [HistogramRecorder; 3],
    /// Events, messages sent and messages received.
    counts: [u64; 3],
    closes: Vec<(u16, u64)>,
    open: u32,
    /// The time that sockets were open, up to `accounted_to`.
    open_time: Duration,
    accounted_to: Option<Instant>,
    /// The total time and the number of the streams that came to their end.
    whole: (Duration, u128),
    pub longest_gap: Duration,
}

impl StreamCounts {
    pub fn add(&mut self, fact: StreamFact, now: Instant) {
        match fact {
            StreamFact::FirstEvent(time) => self.times[0].record(time),
            StreamFact::Gap(time) => {
                self.times[1].record(time);
                self.longest_gap = self.longest_gap.max(time);
            }
            StreamFact::Event => self.counts[0] += 1,
            StreamFact::MessageSent => self.counts[1] += 1,
            StreamFact::MessageReceived => self.counts[2] += 1,
            StreamFact::Opened(time) => {
                self.times[2].record(time);
                self.account(now);
                self.open += 1;
            }
            StreamFact::Closed(code) => {
                self.account(now);
                self.open = self.open.saturating_sub(1);
                match self.closes.iter_mut().find(|one| one.0 == code) {
                    Some((_, count)) => *count += 1,
                    None => self.closes.push((code, 1)),
                }
            }
            StreamFact::Whole(time) => self.whole = (self.whole.0 + time, self.whole.1 + 1),
            StreamFact::Bytes(_) | StreamFact::HeldUp(_) => {}
        }
    }

    /// Whether a stream that is cut after this time would have lasted longer than whole ones do on average.
    pub fn is_long(&self, time: Duration) -> bool {
        time.as_nanos() * self.whole.1 >= self.whole.0.as_nanos()
    }

    /// Whether a silence is far longer than the streams that came to their end have lasted in all.
    pub fn is_a_stall(&self, silence: Duration) -> bool {
        let usual = self.whole.0.as_nanos().checked_div(self.whole.1);
        usual.is_some_and(|usual| silence.as_nanos() > 3 * usual) && silence > SHORTEST_STALL
    }

    fn account(&mut self, now: Instant) {
        let from = self.accounted_to.unwrap_or(now);
        self.open_time += (now - from) * self.open;
        self.accounted_to = Some(now.max(from));
    }

    pub fn flush(&mut self, until: Instant, tags: &Tags, series: &mut Metrics) {
        let trends = [names::FIRST_EVENT, names::EVENT_GAP, names::CONNECTING];
        for (name, times) in trends.into_iter().zip(&mut self.times) {
            trend(series, name, tags, times);
        }
        let counters = [
            names::EVENTS,
            names::MESSAGES_SENT,
            names::MESSAGES_RECEIVED,
        ];
        for (name, sum) in counters.into_iter().zip(take(&mut self.counts)) {
            count(series, name, tags, sum as f64);
        }
        self.account(until);
        count(
            series,
            names::OPEN_SOCKETS,
            tags,
            take(&mut self.open_time).as_secs_f64(),
        );
        for (code, sum) in self.closes.drain(..) {
            let tags = tags.clone().with(names::CODE, code.to_string());
            count(series, names::CLOSES, &tags, sum as f64);
        }
    }
}

thread_local! {
    static CURRENT: RefCell<Weak<ThreadState>> = const { RefCell::new(Weak::new()) };
}

/// Records for one step of a plan, on whichever load thread it is used. A socket outlives the step
/// that opened it, and so has no driver at hand. On any other thread this does nothing.
#[derive(Clone, Copy, Debug)]
pub struct StreamMeter {
    pub step: usize,
}

impl StreamMeter {
    pub(crate) fn serve(thread: &Rc<ThreadState>) {
        CURRENT.set(Rc::downgrade(thread));
    }

    pub fn note(self, at: Instant, facts: impl IntoIterator<Item = StreamFact>) {
        if let Some(thread) = CURRENT.with_borrow(Weak::upgrade) {
            thread.recorder.borrow_mut().note(self.step, at, facts);
        }
    }

    /// The longest gap of any of the step's streams on this thread.
    pub fn longest_gap(self) -> Duration {
        let thread = CURRENT.with_borrow(Weak::upgrade);
        thread.map_or(Duration::ZERO, |thread| {
            thread.recorder.borrow().longest_gap(self.step)
        })
    }

    /// See [`Meter::has_stalled`](crate::Meter::has_stalled).
    pub fn has_stalled(self, silence: Duration) -> bool {
        let thread = CURRENT.with_borrow(Weak::upgrade);
        thread.is_some_and(|thread| thread.recorder.borrow().has_stalled(self.step, silence))
    }

    /// Fails the step once more, between its requests. `kind` is as in a [`Request`](crate::Request).
    pub fn fail(self, kind: u32, describe: impl FnOnce() -> Failure) {
        if let Some(thread) = CURRENT.with_borrow(Weak::upgrade) {
            let mut recorder = thread.recorder.borrow_mut();
            recorder.at(Instant::now()).outcome(self.step, false);
            recorder.failure(self.step, kind, || thread.sample(self.step, describe()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_of_open_sockets_is_split_between_flushes() {
        let (start, mut counts) = (Instant::now(), StreamCounts::default());
        let at = |millis| start + Duration::from_millis(millis);
        let flushed = |counts: &mut StreamCounts, until| {
            let mut series = Metrics::default();
            counts.flush(at(until), &Tags::default(), &mut series);
            series.all().sum(names::OPEN_SOCKETS)
        };
        counts.add(StreamFact::Opened(Duration::ZERO), at(0));
        counts.add(StreamFact::Opened(Duration::ZERO), at(500));
        assert_eq!(flushed(&mut counts, 1000), 1.5);
        counts.add(StreamFact::Closed(1000), at(1250));
        assert_eq!(flushed(&mut counts, 2000), 1.25);
    }

    #[test]
    fn the_silence_at_the_end_is_a_gap_only_if_it_is_the_longest() {
        let (now, seconds) = (Instant::now(), Duration::from_secs);
        let silence = |ago: &[u64]| {
            let mut clock = EventClock::new(now - seconds(200));
            ago.iter()
                .for_each(|&ago| _ = clock.tick(now - seconds(ago)));
            clock.last_silence().is_some()
        };
        assert_eq!(
            [&[][..], &[190, 10], &[100, 90]].map(silence),
            [false, false, true]
        );
    }
}
