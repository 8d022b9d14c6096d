//! Comparing and rounding resources, by memory alone or by dominant share.

use std::cmp::Ordering;

use heddle_model::settings::{Calculator, SchedulerSettings};
use heddle_model::{ResourceTypes, Resources};

#[derive(Clone)]
pub(crate) struct Measure {
    pub calculator: Calculator,
    /// The minimum allocation, which is the smallest container.
    pub minimum: Resources,
    /// What sizes are a multiple of.
    increment: Resources,
    pub types: ResourceTypes,
}

impl Measure {
    pub fn new(settings: &SchedulerSettings, increment: &Resources) -> Measure {
        Measure {
            calculator: settings.calculator,
            minimum: settings.minimum_allocation.clone(),
            increment: increment.clone(),
            types: settings.resource_types.clone(),
        }
    }

    /// How many types, from the first on, must fit.
    pub fn width(&self) -> usize {
        match self.calculator {
            Calculator::Memory => 1,
            Calculator::Dominant => self.types.all().len(),
        }
    }

    /// `amount`, without the types that do not count.
    pub fn counted(&self, amount: &Resources) -> Resources {
        match self.calculator {
            Calculator::Memory => Resources::new(amount.memory, 0),
            Calculator::Dominant => amount.clone(),
        }
    }

    #[inline]
    pub fn fits(&self, size: &Resources, room: &Resources) -> bool {
        match self.calculator {
            Calculator::Memory => size.memory <= room.memory,
            Calculator::Dominant => size.fits_in(room),
        }
    }

    #[inline]
    pub fn fits_smallest(&self, room: &Resources) -> bool {
        self.fits(&self.minimum, room)
    }

    /// The largest fraction of `total` that `amount` takes, over the types that count and exist.
    pub fn share(&self, amount: &Resources, total: &Resources) -> f64 {
        if self.calculator == Calculator::Memory && total.memory > 0 {
            return f64::max(0.0, amount.memory as f64 / total.memory as f64);
        }
        self.shares(amount, total).fold(0.0, f64::max)
    }

    /// The smallest such fraction.
    pub fn least_share(&self, amount: &Resources, total: &Resources) -> f64 {
        self.shares(amount, total).fold(f64::INFINITY, f64::min)
    }

    /// How many times `base` it takes to hold `amount`. Infinite if `base` has none of a type.
    pub fn times(&self, amount: &Resources, base: &Resources) -> f64 {
        let wanted = (0..self.width()).filter(|&i| amount.get(i) > 0);
        wanted.map(|i| amount.get(i) as f64 / base.get(i).max(0) as f64).fold(0.0, f64::max)
    }

    fn shares<'a>(
        &self,
        amount: &'a Resources,
        total: &'a Resources,
    ) -> impl Iterator<Item = f64> + use<'a> {
        let present = (0..self.width()).filter(|&i| total.get(i) > 0);
        present.map(|i| amount.get(i) as f64 / total.get(i) as f64)
    }

    /// Orders by the largest share of `total`, then by the next largest.
    pub fn compare(&self, a: &Resources, b: &Resources, total: &Resources) -> Ordering {
        if self.calculator == Calculator::Memory || total.is_zero() {
            return a.memory.cmp(&b.memory);
        }
        let descending = |amount| {
            let mut shares: Vec<f64> = self.shares(amount, total).collect();
            shares.sort_by(|x, y| y.total_cmp(x));
            shares
        };
        let dominant = self.share(a, total).total_cmp(&self.share(b, total));
        dominant.then_with(|| descending(a).partial_cmp(&descending(b)).unwrap_or(Ordering::Equal))
    }

    pub fn larger(&self, a: Resources, b: Resources, total: &Resources) -> Resources {
        if self.compare(&a, &b, total).is_ge() { a } else { b }
    }

    pub fn smaller(&self, a: Resources, b: Resources, total: &Resources) -> Resources {
        if self.compare(&a, &b, total).is_le() { a } else { b }
    }

    pub fn round_up(&self, amount: &Resources) -> Resources {
        amount.zip(&self.increment, |amount, unit| match unit {
            0 => amount,
            _ => amount.saturating_add(unit - 1) / unit * unit,
        })
    }

    pub fn round_down(&self, amount: &Resources) -> Resources {
        amount.zip(
            &self.increment,
            |amount, unit| if unit == 0 { amount } else { amount / unit * unit },
        )
    }

    /// `amount × factor`, up to a whole increment. The product is taken in single precision, as in
    /// Hadoop, so that a tenth of 100 increments is 10 and not a hair more.
    pub fn scale_up(&self, amount: &Resources, factor: f64) -> Resources {
        self.round_up(&amount.map(|amount| ((amount as f64 * factor) as f32).ceil() as i64))
    }

    /// The limit of a user who has this weight, where `limit` is that of a user who weighs 1.
    pub fn weighted(&self, limit: Resources, weight: f32) -> Resources {
        if weight == 1.0 { limit } else { self.round_down(&scale(&limit, weight)) }
    }

    /// The size that an ask is granted.
    pub fn normalize(&self, asked: &Resources, largest: &Resources) -> Resources {
        // The minimum allocation may be nothing, and no node would ever fill with those.
        let size =
            Some(self.round_up(&asked.max_each(&self.minimum))).filter(|size| !size.is_zero());
        let size = size.as_ref().unwrap_or(&self.increment).min_each(largest);
        match self.calculator {
            Calculator::Memory => Resources::new(size.memory, 1),
            Calculator::Dominant => size,
        }
    }

    /// Words for the part of `amount` that counts.
    pub fn describe(&self, amount: &Resources) -> String {
        match self.calculator {
            Calculator::Memory => format!("{} MiB", amount.memory),
            Calculator::Dominant => self.types.describe(amount),
        }
    }
}

/// `amount × factor`, with the fractions cut off.
pub(crate) fn scale(amount: &Resources, factor: f32) -> Resources {
    amount.map(|amount| (amount as f64 * f64::from(factor)) as i64)
}

/// The number that was written, of which single precision has only the nearest: 0.7 and not 0.699….
pub(crate) fn decimal(number: f32) -> f64 {
    (f64::from(number) * 1e5).round() / 1e5
}
