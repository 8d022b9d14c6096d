//! The four ways in which room is charged.

use heddle_model::Resources;

/// What an application, a user or a queue is charged in one partition.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Tally {
    /// Containers, reservations and plans' claims together.
    pub used: Resources,
    pub reserved: Resources,
    pub claimed: Resources,
    /// The part of the containers that plans will take.
    pub marked: Resources,
}

/// What a change of usage is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Charge {
    Container,
    Reservation,
    Claim,
    Mark,
}

impl Tally {
    #[inline]
    pub fn add(&mut self, what: Charge, amount: &Resources) {
        match what {
            Charge::Container => {}
            Charge::Reservation => self.reserved += amount,
            Charge::Claim => self.claimed += amount,
            Charge::Mark => return self.marked += amount,
        }
        self.used += amount;
    }

    pub fn allocated(&self) -> Resources {
        &(&self.used - &self.reserved) - &self.claimed
    }

    /// The containers and the plans' claims.
    pub fn unreserved(&self) -> Resources {
        &self.used - &self.reserved
    }

    /// The containers that there will be when all plans are carried out.
    pub fn planned(&self) -> Resources {
        &(&self.used - &self.reserved) - &self.marked
    }

    /// The charges that add up to this.
    pub fn parts(&self) -> [(Charge, Resources); 4] {
        [
            (Charge::Container, self.allocated()),
            (Charge::Reservation, self.reserved.clone()),
            (Charge::Claim, self.claimed.clone()),
            (Charge::Mark, self.marked.clone()),
        ]
    }
}
