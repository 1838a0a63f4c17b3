//! Counts the memory of each user, and of all users of a worker together.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// A user adds to the total in steps of this size, so that threads seldom meet there.
const STEP: usize = 32 << 10;

/// An allocation of this size is refused at the limit. A smaller one is granted while the call ends.
pub const LARGE: usize = 64 << 10;

/// How far small allocations may exceed the limit. QuickJS needs some to throw an error.
const SLACK: usize = 64 << 20;

pub struct TotalMemory {
    limit: usize,
    used: AtomicUsize,
    users: AtomicUsize,
}

impl TotalMemory {
    pub fn new(limit: usize) -> Arc<Self> {
        let (used, users) = Default::default();
        Arc::new(Self { limit, used, users })
    }

    pub fn users(&self) -> usize {
        self.users.load(Relaxed)
    }

    /// Once the total is used up, only a user with far less than an equal share may still grow.
    fn allows(&self, own: usize, more: usize) -> bool {
        self.used.load(Relaxed).saturating_add(more) <= self.limit
            || own <= self.limit / self.users().max(1) / 2
    }
}

/// A limit that was reached, with its bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shortage {
    User(usize),
    Total(usize),
}

pub struct Memory {
    total: Arc<TotalMemory>,
    used: Cell<usize>,
    /// What this user has added to the total, which is at least `used`.
    reserved: Cell<usize>,
    pub limit: Cell<usize>,
    /// The use beyond which nothing is granted. It is set at the first shortage.
    ceiling: Cell<Option<usize>>,
}

impl Memory {
    pub fn new(total: Arc<TotalMemory>, limit: usize) -> Self {
        total.users.fetch_add(1, Relaxed);
        Self {
            total,
            used: Cell::new(0),
            reserved: Cell::new(0),
            limit: Cell::new(limit),
            ceiling: Cell::new(None),
        }
    }

    pub fn used(&self) -> usize {
        self.used.get()
    }

    pub fn has_run_out(&self) -> bool {
        self.ceiling.get().is_some()
    }

    /// The limit that `more` bytes would break.
    pub fn shortage(&self, more: usize) -> Option<Shortage> {
        let (wanted, reserved) = (self.used().saturating_add(more), self.reserved.get());
        let shortage = if wanted > self.limit.get() {
            Shortage::User(self.limit.get())
        } else if wanted > reserved && !self.total.allows(wanted, wanted - reserved) {
            Shortage::Total(self.total.limit)
        } else {
            return None;
        };
        (self.ceiling).update(|ceiling| ceiling.or(Some(self.used() + SLACK)));
        Some(shortage)
    }

    /// Whether `more` bytes are granted in spite of a shortage.
    pub fn has_slack(&self, more: usize) -> bool {
        more < LARGE && Some(self.used() + more) <= self.ceiling.get()
    }

    pub fn add(&self, bytes: usize) {
        self.used.set(self.used() + bytes);
        if self.used() > self.reserved.get() {
            let reserved = self.used().next_multiple_of(STEP);
            (self.total.used).fetch_add(reserved - self.reserved.replace(reserved), Relaxed);
        }
    }

    pub fn subtract(&self, bytes: usize) {
        self.used.set(self.used().saturating_sub(bytes));
        if self.used() + 3 * STEP < self.reserved.get() {
            let reserved = self.used().next_multiple_of(STEP) + STEP;
            (self.total.used).fetch_sub(self.reserved.replace(reserved) - reserved, Relaxed);
        }
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        self.total.used.fetch_sub(self.reserved.get(), Relaxed);
        self.total.users.fetch_sub(1, Relaxed);
    }
}

/// Memory outside of QuickJS that counts as a user's until this is dropped.
pub struct Charge(Rc<Memory>, usize);

impl Charge {
    pub fn new(memory: &Rc<Memory>, bytes: usize) -> Self {
        memory.add(bytes);
        Self(memory.clone(), bytes)
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.0.subtract(self.1);
    }
}
