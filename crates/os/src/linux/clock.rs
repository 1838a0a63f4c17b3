//! An alarm that is finer than the runtime's, and what a thread has done with its time.

use std::io;
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use rustix::time::{
    ClockId, Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec, clock_gettime,
    timerfd_create, timerfd_settime,
};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// Tokio's timers ring up to two milliseconds late, which is longer than many responses take.
#[derive(Debug)]
pub struct Alarm(AsyncFd<OwnedFd>);

impl Alarm {
    #[expect(
        deprecated,
        reason = "it is sound for an OwnedFd, and its successor is unsafe"
    )]
    pub fn new() -> io::Result<Self> {
        let flags = TimerfdFlags::NONBLOCK | TimerfdFlags::CLOEXEC;
        let timer = timerfd_create(TimerfdClockId::Monotonic, flags)?;
        AsyncFd::with_interest(timer, Interest::READABLE).map(Self)
    }

    /// Sleeps until `moment`. This is safe to cancel.
    pub async fn until(&self, moment: Instant) {
        // A ring of an earlier setting may be heard first.
        while let Some(left) = moment.checked_duration_since(Instant::now()) {
            let setting = Itimerspec {
                it_interval: Timespec::default(),
                // A time of 0 would switch the timer off.
                it_value: (left + Duration::from_nanos(1))
                    .try_into()
                    .unwrap_or_default(),
            };
            let set = timerfd_settime(&self.0, TimerfdTimerFlags::empty(), &setting);
            set.expect("any time from now can be set");
            // Setting the timer again starts it afresh, so it need not be read.
            match self.0.readable().await {
                Ok(mut ring) => ring.clear_ready(),
                Err(_) => return,
            }
        }
    }
}

/// How long this thread has been on a core, and how long it has waited for one.
pub fn thread_times() -> [Duration; 2] {
    let running = clock_gettime(ClockId::ThreadCPUTime).try_into();
    let figures = std::fs::read_to_string("/proc/thread-self/schedstat").unwrap_or_default();
    let queued = figures
        .split(' ')
        .nth(1)
        .and_then(|nanos| nanos.parse().ok());
    [
        running.unwrap_or_default(),
        Duration::from_nanos(queued.unwrap_or(0)),
    ]
}
