mod custom;

use std::fmt;
use std::ops::{Add, AddAssign, Sub, SubAssign};

use custom::Custom;

/// An amount of every resource type. Amounts are signed, since free room can be negative.
///
/// Types are numbered as in [`ResourceTypes`](crate::ResourceTypes): memory is 0, vcores 1, and
/// the cluster's own follow. A type that is not stored is 0. Arithmetic saturates.
///
/// Up to four types are stored in place, so that most clusters never allocate here.
#[derive(Clone, Default)]
pub struct Resources {
    /// MiB.
    pub memory: i64,
    pub vcores: i64,
    custom: Custom,
}

impl Resources {
    /// The most of any one type that a node or a request may state. Sums over a cluster of such
    /// amounts stay far from overflow.
    pub const LARGEST_AMOUNT: i64 = 1 << 46;

    #[inline]
    pub fn new(memory: i64, vcores: i64) -> Resources {
        Resources { memory, vcores, custom: Custom::default() }
    }

    #[inline]
    pub fn from_fn(types: usize, mut amount: impl FnMut(usize) -> i64) -> Resources {
        let (memory, vcores) = (amount(0), amount(1));
        let custom = Custom::from_fn(types.saturating_sub(2), |index| amount(index + 2));
        Resources { memory, vcores, custom }
    }

    /// How many types are stored. All later ones are 0.
    #[inline]
    pub fn width(&self) -> usize {
        2 + self.custom.len()
    }

    #[inline]
    pub fn get(&self, index: usize) -> i64 {
        match index {
            0 => self.memory,
            1 => self.vcores,
            _ => self.custom.get(index - 2),
        }
    }

    pub fn with(&self, index: usize, amount: i64) -> Resources {
        let width = self.width().max(index + 1);
        Resources::from_fn(width, |i| if i == index { amount } else { self.get(i) })
    }

    /// The amount of each type that is stored.
    #[inline]
    pub fn amounts(&self) -> impl Iterator<Item = i64> + '_ {
        (0..self.width()).map(|index| self.get(index))
    }

    #[inline]
    pub fn map(&self, change: impl Fn(i64) -> i64) -> Resources {
        self.zip(self, |amount, _| change(amount))
    }

    /// Combines two values type by type.
    #[inline]
    pub fn zip(&self, other: &Resources, combine: impl Fn(i64, i64) -> i64) -> Resources {
        Resources {
            memory: combine(self.memory, other.memory),
            vcores: combine(self.vcores, other.vcores),
            custom: self.custom.zip(&other.custom, combine),
        }
    }

    /// As [`Resources::zip`], in place. `combine` must leave an amount as it is when given 0.
    #[inline]
    fn update(&mut self, other: &Resources, combine: impl Fn(i64, i64) -> i64) {
        self.memory = combine(self.memory, other.memory);
        self.vcores = combine(self.vcores, other.vcores);
        self.custom.update(&other.custom, combine);
    }

    /// `test` must pass two amounts of 0.
    #[inline]
    fn all(&self, other: &Resources, test: impl Fn(i64, i64) -> bool) -> bool {
        test(self.memory, other.memory)
            && test(self.vcores, other.vcores)
            && self.custom.all(&other.custom, test)
    }

    /// Whether no amount is above `room`'s.
    #[inline]
    pub fn fits_in(&self, room: &Resources) -> bool {
        self.all(room, |amount, room| amount <= room)
    }

    #[inline]
    pub fn is_zero(&self) -> bool {
        self.all(self, |amount, _| amount == 0)
    }

    #[inline]
    pub fn min_each(&self, other: &Resources) -> Resources {
        self.zip(other, i64::min)
    }

    #[inline]
    pub fn max_each(&self, other: &Resources) -> Resources {
        self.zip(other, i64::max)
    }

    #[inline]
    pub fn at_least_zero(&self) -> Resources {
        self.map(|amount| amount.max(0))
    }

    #[inline]
    pub fn times(&self, count: i64) -> Resources {
        self.map(|amount| amount.saturating_mul(count))
    }
}

impl PartialEq for Resources {
    #[inline]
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

impl std::iter::Sum for Resources {
    fn sum<I: Iterator<Item = Resources>>(parts: I) -> Resources {
        parts.fold(Resources::default(), |sum, part| &sum + &part)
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
    fn a_value_takes_32_bytes() {
        assert_eq!(size_of::<Resources>(), 32);
    }

    /// Values that are stored in place, and values that spill for their width or their size.
    fn samples() -> Vec<Vec<i64>> {
        let amounts = [0, 3, -2, i32::MAX.into(), i32::MIN.into(), i64::MAX];
        let of_width = |width| (0..6).map(move |at| (0..width).map(move |i| amounts[(at + i) % 6]));
        (2..=6).flat_map(of_width).map(Iterator::collect).chain([vec![0; 4], vec![0; 5]]).collect()
    }

    #[test]
    fn every_form_computes_as_a_plain_list_does() {
        let resources = |list: &[i64]| Resources::from_fn(list.len(), |index| list[index]);
        let list = |resources: Resources| resources.amounts().collect::<Vec<_>>();
        let samples = samples();
        for (a, b) in samples.iter().flat_map(|a| samples.iter().map(move |b| (a, b))) {
            let at = |list: &[i64], index: usize| list.get(index).copied().unwrap_or(0);
            let pairs = || (0..a.len().max(b.len())).map(|index| (at(a, index), at(b, index)));
            let (left, right) = (resources(a), resources(b));
            let sums: Vec<i64> = pairs().map(|(a, b)| a.saturating_add(b)).collect();
            let differences: Vec<i64> = pairs().map(|(a, b)| a.saturating_sub(b)).collect();
            let (mut sum, mut difference) = (left.clone(), left.clone());
            sum += &right;
            difference -= &right;
            assert_eq!([list(&left + &right), list(sum)], [&sums[..]; 2]);
            assert_eq!([list(&left - &right), list(difference)], [&differences[..]; 2]);
            assert_eq!(list(left.map(|_| 1)), vec![1; a.len()]);
            assert_eq!(left.fits_in(&right), pairs().all(|(a, b)| a <= b));
            assert_eq!(left == right, pairs().all(|(a, b)| a == b));
            assert_eq!(left.is_zero(), a.iter().all(|amount| *amount == 0));
        }
    }
}
