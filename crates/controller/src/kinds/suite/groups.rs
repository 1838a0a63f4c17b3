//! Sets of groups, and the room that a lease has in them.

/// A set of the plan's rules, or of its groups, with a bit for each.
pub(super) type Bits = u64;

pub(super) fn members(bits: Bits) -> impl Iterator<Item = usize> {
    (0..(Bits::BITS - bits.leading_zeros()) as usize).filter(move |index| bits >> index & 1 == 1)
}

/// How many more sequences of each group one lease may take.
pub(super) struct GroupRoom {
    /// For each group: the slots that it may use on this lease, and the sequences that the lease holds.
    pub groups: Vec<(u32, u32)>,
    pub slots: u32,
}

impl GroupRoom {
    pub fn admits(&self, groups: Bits) -> bool {
        members(groups).all(|group| {
            let (free, held) = self.groups[group];
            held < free || self.slots <= free
        })
    }

    pub fn claim(&mut self, groups: Bits) {
        members(groups).for_each(|group| self.groups[group].1 += 1);
    }
}
