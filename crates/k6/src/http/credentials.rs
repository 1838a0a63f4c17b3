//! The credentials that a user has exchanged with servers, so that they are masked when its script prints them.
//!
//! To search every response would cost as much as the request. So the latest ones are kept, and are searched
//! when something is printed. A user's first ones are always searched, since that is where it logs in.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;

use testrig_http::Outgoing;
use testrig_secrets::{Mask, credentials_in};

use super::request::{Outcome, Request};
use crate::user::{Phase, State, User};

/// How many exchanges and messages count as the first, and as the latest.
const WINDOW: usize = 8;
/// How many bytes are kept of those before the last.
const MOST_KEPT: usize = 64 << 10;
/// How many credentials a user remembers, outside of `setup`.
const MOST_LEARNED: usize = 64;
/// How much of a body is searched for a line that is being printed.
const LONGEST_BODY: usize = 1 << 20;
const LONGEST_MESSAGE: usize = 4096;

enum Traffic {
    Exchange(Rc<Outcome>),
    Message(Box<[u8]>),
}

impl Traffic {
    fn size(&self) -> usize {
        match self {
            Self::Exchange(outcome) => {
                outcome.request.as_ref().map_or(0, Request::size)
                    + outcome.last.incoming.body().len()
            }
            Self::Message(bytes) => bytes.len(),
        }
    }

    fn credentials(&self, longest_body: usize) -> Vec<String> {
        let in_bytes = |bytes: &[u8]| credentials_in(&String::from_utf8_lossy(bytes));
        let exchange = match self {
            Self::Message(bytes) => return in_bytes(bytes),
            Self::Exchange(outcome) => &outcome.last,
        };
        let (sent, body) = (exchange.outgoing.as_ref(), exchange.incoming.body());
        let texts = sent.map(Outgoing::text).into_iter();
        let texts = texts.chain([exchange.incoming.text()]);
        let found = texts.flat_map(|text| credentials_in(&text));
        Vec::from_iter(found.chain(in_bytes(&body[..body.len().min(longest_body)])))
    }
}

#[derive(Default)]
pub(crate) struct Credentials {
    seen: Cell<usize>,
    latest: RefCell<VecDeque<Traffic>>,
    learned: RefCell<VecDeque<String>>,
}

impl State for Credentials {
    fn call_ended(&self, _: &User) {
        self.latest.borrow_mut().clear();
    }
}

impl Credentials {
    pub fn of(user: &User) -> Rc<Self> {
        user.state(Self::default)
    }

    pub(super) fn note_exchange(&self, user: &User, outcome: &Rc<Outcome>) {
        self.note(user, Traffic::Exchange(outcome.clone()));
    }

    pub(super) fn note_message(&self, user: &User, message: &[u8]) {
        let start = &message[..message.len().min(LONGEST_MESSAGE)];
        self.note(user, Traffic::Message(start.into()));
    }

    fn note(&self, user: &User, traffic: Traffic) {
        if user.phase.get() == Phase::Setup {
            return self.learn(traffic.credentials(LONGEST_BODY), usize::MAX);
        }
        if self.seen.replace(self.seen.get().saturating_add(1)) < WINDOW {
            self.learn(traffic.credentials(0), MOST_LEARNED);
        }
        let mut latest = self.latest.borrow_mut();
        while latest.len() >= WINDOW || latest.iter().map(Traffic::size).sum::<usize>() > MOST_KEPT
        {
            latest.pop_front();
        }
        latest.push_back(traffic);
    }

    fn learn(&self, credentials: Vec<String>, most: usize) {
        let mut learned = self.learned.borrow_mut();
        for credential in credentials {
            if !learned
                .iter()
                .rev()
                .take(MOST_LEARNED)
                .any(|old| *old == credential)
            {
                learned.push_back(credential);
            }
        }
        let surplus = learned.len().saturating_sub(most);
        learned.drain(..surplus);
    }

    /// Those that stand in `text`.
    pub fn within(&self, text: &str) -> BTreeSet<String> {
        for traffic in self.latest.take() {
            self.learn(traffic.credentials(LONGEST_BODY), MOST_LEARNED);
        }
        let learned = self.learned.borrow();
        let present = learned.iter().filter(|one| text.contains(&***one));
        present.cloned().collect()
    }
}

/// `mask`, and the credentials in `text` that the user or the script's `setup` has met.
pub(crate) fn mask_for(user: &User, text: &str, mask: &Mask) -> Mask {
    let (own, mut mask) = (Credentials::of(user).within(text), mask.clone());
    let shared = user.script.setup_credentials.get().into_iter().flatten();
    let shared = shared.filter(|one| text.contains(&***one));
    (own.iter().chain(shared)).for_each(|one| mask.add_credential(one));
    mask
}
