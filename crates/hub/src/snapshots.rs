//! Making snapshots, once for all viewers and no more often than the hub can afford.

use std::time::Duration;

use axum::extract::ws::Utf8Bytes;
use testrig_controller::Controller;
use testrig_protocol::client::{KEEP_ALIVE, ToClient};
use testrig_protocol::pace::SMALL_RIG;
use tokio::sync::watch;
use tokio::time::Instant;

use crate::socket::json;

/// The least time between two snapshots, unless a run has ended.
const LEAST_GAP: Duration = Duration::from_millis(100);
/// The time between two snapshots while a run is going on.
const LIVE_GAP: Duration = Duration::from_millis(500);
/// In a large rig the time between snapshots grows to this many times what one takes to make, up to
/// `KEEP_ALIVE`, and the least time to a fifth of it.
const GAP_PER_COST: u32 = 50;
/// A snapshot of more agents might not fit into a message.
const MOST_LISTED: usize = 5000;

#[derive(Clone, Copy)]
pub(crate) enum Viewer {
    /// The viewer fetches the agents of a large rig itself.
    Paging,
    Plain,
}

pub(crate) struct Snapshots {
    /// A channel for each kind of viewer.
    channels: [watch::Sender<Utf8Bytes>; 2],
    /// When the next snapshot may come, and when it must.
    earliest: Instant,
    pub next: Instant,
}

impl Snapshots {
    pub fn new() -> Self {
        Self {
            channels: Default::default(),
            earliest: Instant::now(),
            next: Instant::now(),
        }
    }

    pub fn subscribe(&mut self, viewer: Viewer) -> watch::Receiver<Utf8Bytes> {
        self.refresh();
        self.channels[viewer as usize].subscribe()
    }

    pub fn are_watched(&self) -> bool {
        self.channels.iter().any(|channel| !channel.is_closed())
    }

    /// Has the next one come as soon as it may.
    pub fn refresh(&mut self) {
        self.next = self.next.min(self.earliest);
    }

    pub fn publish(&mut self, controller: &Controller) {
        let (now, agents) = (Instant::now(), controller.agent_count());
        // Both kinds of viewer mostly get the same text.
        let mut texts = [None, None];
        for (channel, most) in self.channels.iter().zip([SMALL_RIG, MOST_LISTED]) {
            if !channel.is_closed() {
                let make = || json(&ToClient::Snapshot(controller.snapshot_of_up_to(most)));
                let text = texts[usize::from(agents > most)].get_or_insert_with(make);
                channel.send_replace(text.clone());
            }
        }
        let usual = controller.busy_since().map_or(KEEP_ALIVE, |_| LIVE_GAP);
        let affordable = (now.elapsed() * GAP_PER_COST).min(KEEP_ALIVE);
        self.earliest = now + LEAST_GAP.max(affordable / 5);
        self.next = now + usual.max(affordable);
    }
}
