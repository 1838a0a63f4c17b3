//! What `k6/http` keeps for one user.

use std::cell::RefCell;
use std::rc::Rc;

use super::asked::HeldBack;
use super::cookies::Jar;
use super::pool::Pool;
use super::request::Statuses;
use super::steps::Steps;
use crate::user::{Phase, State, User};

pub(super) struct Session {
    pub pool: Pool,
    /// The jar of this iteration. A script may still hold that of an earlier one.
    pub jar: RefCell<Rc<RefCell<Jar>>>,
    /// What `setResponseCallback` has set.
    pub expected: RefCell<Option<Statuses>>,
    pub steps: Steps,
    pub held_back: HeldBack,
}

impl Session {
    pub fn of(user: &User) -> Rc<Self> {
        user.state(|| Self {
            pool: Pool::new(user.id.source),
            jar: RefCell::default(),
            expected: RefCell::new(Some([200..=399].into())),
            steps: Steps::default(),
            held_back: HeldBack::default(),
        })
    }
}

impl State for Session {
    fn call_ended(&self, user: &User) {
        self.held_back.settle_all(user);
        let (settings, is_iteration) = (
            &user.script.network.settings,
            user.phase.get() == Phase::Iteration,
        );
        if !(is_iteration && settings.keeps_cookies) {
            self.jar.take();
        }
        if !is_iteration || settings.closes_after_iteration {
            self.pool.close_all();
        }
        if !is_iteration {
            self.steps.forget();
        }
    }
}
