//! The interface between the engine and what users do.

use std::net::Ipv4Addr;
use std::time::Duration;

use crate::driver::Driver;
use crate::meter::Meter;
use crate::request::Ending;

/// What the users of one scenario do. All threads share it.
///
/// The page of `ScriptKind`, in `testrig-workloads`, has an example.
pub trait Workload: Send + Sync + 'static {
    /// What one user keeps from iteration to iteration. It stays on one thread.
    type User: 'static;

    fn user(&self, id: UserId) -> Self::User;

    /// With a number, a user that is no longer wanted is kept on its thread. The spare with the lowest
    /// number then takes the place of a new user, in any scenario of this workload's type.
    fn number_as_a_spare(_user: &Self::User) -> Option<u64> {
        None
    }

    /// Does what a new user would do at its first iteration, before the load begins.
    fn prepare(&self, _user: &mut Self::User, _meter: &Meter) -> impl Future<Output = ()> {
        async {}
    }

    /// At a rate, each iteration has a task of its own. A user that is bound to its task hears of that here.
    fn change_task(_user: &mut Self::User) {}

    /// Does one iteration. `row` is a number from the scenario's quota, if it takes one for each iteration.
    fn iterate(
        &self,
        user: &mut Self::User,
        row: u64,
        driver: &mut Driver,
    ) -> impl Future<Output = Iteration>;
}

#[derive(Clone, Copy, Debug, Default)]
pub struct UserId {
    /// The user's number, from 1 over the whole rig.
    pub number: u64,
    /// A number from the scenario's quota, if it takes one for each user.
    pub row: u64,
    /// The address to connect from.
    pub source: Option<Ipv4Addr>,
}

/// An iteration that has ended.
#[derive(Clone, Copy, Debug)]
pub struct Iteration {
    pub ending: Ending,
    /// The pause before the user's next one, from the end of its last request.
    pub think: Duration,
}
