use std::fmt;
use std::ops::{Add, AddAssign, Sub, SubAssign};

/// An amount of every resource type. Amounts are signed, since free room can be negative.
///
/// Types are numbered as in [`ResourceTypes`](crate::ResourceTypes): memory is 0, vcores 1, and
/// the cluster's own follow. A type that is not stored is 0, so a cluster with only the first two
/// never allocates here. Arithmetic saturates.
#[derive(Clone, Default)]
pub struct Resources {
    /// MiB.
    pub memory: i64,
    pub vcores: i64,
    /// A thin pointer, as every account has many of these.
    custom: Option<Box<Custom>>,
}

struct Custom(Box<[i64]>);

impl Clone for Custom {
    #[cold]
    fn clone(&self) -> Custom {
        Custom(self.0.clone())
    }
}

impl Resources {
    /// The most of any one type that a node or a request may state. Sums over a cluster of such
    /// amounts stay far from overflow.
    pub const LARGEST_AMOUNT: i64 = 1 << 46;

    #[inline]
    pub fn new(memory: i64, vcores: i64) -> Resources {
        Resources { memory, vcores, custom: None }
    }

    pub fn from_fn(types: usize, mut amount: impl FnMut(usize) -> i64) -> Resources {
        let (memory, vcores) = (amount(0), amount(1));
        let custom = (types > 2).then(|| Custom((2..types).map(amount).collect()).into());
        Resources { memory, vcores, custom }
    }

    #[inline]
    fn custom(&self) -> &[i64] {
        self.custom.as_ref().map_or(&[], |custom| &custom.0)
    }

    /// How many types are stored. All later ones are 0.
    #[inline]
    pub fn width(&self) -> usize {
        2 + self.custom().len()
    }

    #[inline]
    pub fn get(&self, index: usize) -> i64 {
        match index {
            0 => self.memory,
            1 => self.vcores,
            _ => self.custom().get(index - 2).copied().unwrap_or(0),
        }
    }

    pub fn with(&self, index: usize, amount: i64) -> Resources {
        let width = self.width().max(index + 1);
        Resources::from_fn(width, |i| if i == index { amount } else { self.get(i) })
    }

    pub fn amounts(&self) -> impl Iterator<Item = i64> + '_ {
        [self.memory, self.vcores].into_iter().chain(self.custom().iter().copied())
    }

    #[inline]
    pub fn map(&self, change: impl Fn(i64) -> i64) -> Resources {
        self.zip(self, |amount, _| change(amount))
    }

    /// Combines two values type by type.
    #[inline]
    pub fn zip(&self, other: &Resources, combine: impl Fn(i64, i64) -> i64) -> Resources {
        if self.custom.is_none() && other.custom.is_none() {
            let memory = combine(self.memory, other.memory);
            return Resources::new(memory, combine(self.vcores, other.vcores));
        }
        self.zip_all(other, &combine)
    }

    #[cold]
    #[inline(never)]
    fn zip_all(&self, other: &Resources, combine: &dyn Fn(i64, i64) -> i64) -> Resources {
        Resources::from_fn(self.width().max(other.width()), |i| combine(self.get(i), other.get(i)))
    }

    /// As [`Resources::zip`], in place. `combine` must leave an amount as it is when given 0.
    #[inline]
    fn update(&mut self, other: &Resources, combine: impl Fn(i64, i64) -> i64) {
        self.memory = combine(self.memory, other.memory);
        self.vcores = combine(self.vcores, other.vcores);
        if other.custom.is_some() {
            self.update_custom(other, &combine);
        }
    }

    #[cold]
    fn update_custom(&mut self, other: &Resources, combine: &dyn Fn(i64, i64) -> i64) {
        if self.width() < other.width() {
            *self = Resources::from_fn(other.width(), |i| self.get(i));
        }
        let amounts = self.custom.iter_mut().flat_map(|custom| &mut custom.0);
        amounts.zip(other.custom()).for_each(|(amount, &more)| *amount = combine(*amount, more));
    }

    #[inline]
    fn all(&self, other: &Resources, test: impl Fn(i64, i64) -> bool) -> bool {
        test(self.memory, other.memory)
            && test(self.vcores, other.vcores)
            && (2..self.width().max(other.width())).all(|i| test(self.get(i), other.get(i)))
    }

    /// Whether no amount is above `room`'s.
    #[inline]
    pub fn fits_in(&self, room: &Resources) -> bool {
        self.all(room, |amount, room| amount <= room)
    }

    #[inline]
    pub fn is_zero(&self) -> bool {
        self.memory == 0 && self.vcores == 0 && self.custom().iter().all(|amount| *amount == 0)
    }

    #[inline]
    pub fn min_each(&self, other: &Resources) -> Resources {
        self.zip(other, i64::min)
    }

    #[inline]
    pub fn max_each(&self, other: &Resources) -> Resources {
        self.zip(other, i64::max)
    }

    pub fn at_least_zero(&self) -> Resources {
        self.map(|amount| amount.max(0))
    }

    #[inline]
    pub fn times(&self, count: i64) -> Resources {
        self.map(|amount| amount.saturating_mul(count))
    }
}

impl PartialEq for Resources {
    fn eq(&self, other: &Resources) -> bool {
        self.all(other, |a, b| a == b)
    }
}

impl Eq for Resources {}

impl Add for &Resources {
    type Output = Resources;

    #[inline]
    fn add(self, other: &Resources) -> Resources {
        self.zip(other, i64::saturating_add)
    }
}

impl Sub for &Resources {
    type Output = Resources;

    #[inline]
    fn sub(self, other: &Resources) -> Resources {
        self.zip(other, i64::saturating_sub)
    }
}

impl AddAssign<&Resources> for Resources {
    #[inline]
    fn add_assign(&mut self, other: &Resources) {
        self.update(other, i64::saturating_add);
    }
}

impl SubAssign<&Resources> for Resources {
    #[inline]
    fn sub_assign(&mut self, other: &Resources) {
        self.update(other, i64::saturating_sub);
    }
}

impl<'a> std::iter::Sum<&'a Resources> for Resources {
    fn sum<I: Iterator<Item = &'a Resources>>(parts: I) -> Resources {
        parts.fold(Resources::default(), |sum, part| &sum + part)
    }
}

impl fmt::Debug for Resources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.amounts()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_that_is_not_stored_is_zero() {
        let plain = Resources::new(1024, 1);
        let with_gpu = plain.with(4, 2);
        assert_eq!(plain, plain.with(3, 0));
        assert!(plain.fits_in(&with_gpu) && !with_gpu.fits_in(&plain));
        assert_eq!((&plain - &with_gpu).amounts().collect::<Vec<_>>(), [0, 0, 0, 0, -2]);
    }

    #[test]
    fn adding_in_place_widens_as_adding_does() {
        let sizes = [2, 3, 5].map(|types| Resources::from_fn(types, |i| i as i64 + 1));
        for (a, b) in sizes.iter().flat_map(|a| sizes.iter().map(move |b| (a, b))) {
            let mut sum = a.clone();
            sum += b;
            assert!(sum.amounts().eq((a + b).amounts()));
        }
    }
}
