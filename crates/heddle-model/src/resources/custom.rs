//! How [`Resources`](super::Resources) stores the types that follow memory and vcores.
//!
//! The scheduler spends much of its time here, so all that is stored in place is inlined, and all
//! that has spilled to the heap is not.

/// The amounts of the cluster's own types.
pub(super) enum Custom {
    Inline(Inline),
    /// The pointer is thin, because every account holds many `Resources`.
    Spilled(Box<Spilled>),
}

/// Up to two amounts, in 16 bytes. An amount that is not stored is 0.
#[derive(Clone, Copy, Default)]
pub(super) struct Inline {
    first: i64,
    /// An amount that does not fit here, unlike a count of devices, makes the value spill.
    second: i32,
    stored: Stored,
}

/// How many amounts an [`Inline`] stores. As an enum, it leaves room for the tag of [`Custom`].
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u32)]
enum Stored {
    #[default]
    Neither,
    First,
    Both,
}

pub(super) struct Spilled(Box<[i64]>);

impl Clone for Custom {
    #[inline(always)]
    fn clone(&self) -> Custom {
        match self {
            Custom::Inline(inline) => Custom::Inline(*inline),
            Custom::Spilled(spilled) => Custom::Spilled(spilled.boxed_copy()),
        }
    }
}

impl Default for Custom {
    #[inline]
    fn default() -> Custom {
        Custom::Inline(Inline::default())
    }
}

impl Custom {
    #[inline(always)]
    pub fn from_fn(count: usize, mut amount: impl FnMut(usize) -> i64) -> Custom {
        match count {
            0 => Custom::default(),
            1 => Custom::one(amount(0)),
            2 => Custom::two(amount(0), amount(1)),
            _ => Custom::Spilled(Spilled::collect(&mut (0..count).map(amount))),
        }
    }

    #[inline(always)]
    fn one(first: i64) -> Custom {
        Custom::Inline(Inline { first, second: 0, stored: Stored::First })
    }

    #[inline(always)]
    fn two(first: i64, second: i64) -> Custom {
        match second.try_into() {
            Ok(second) => Custom::Inline(Inline { first, second, stored: Stored::Both }),
            Err(_) => Custom::Spilled(Spilled::pair(first, second)),
        }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        match self {
            Custom::Inline(inline) => inline.stored as usize,
            Custom::Spilled(spilled) => spilled.0.len(),
        }
    }

    #[inline(always)]
    fn is_empty(&self) -> bool {
        matches!(self, Custom::Inline(Inline { stored: Stored::Neither, .. }))
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> i64 {
        match (self, index) {
            (Custom::Inline(inline), 0) => inline.first,
            (Custom::Inline(inline), 1) => inline.second.into(),
            (Custom::Inline(_), _) => 0,
            (Custom::Spilled(spilled), _) => spilled.0.get(index).copied().unwrap_or(0),
        }
    }

    #[inline(always)]
    pub fn zip(&self, other: &Custom, combine: impl Fn(i64, i64) -> i64) -> Custom {
        if self.is_empty() && other.is_empty() {
            return Custom::default();
        }
        let (Custom::Inline(a), Custom::Inline(b)) = (self, other) else {
            return Custom::Spilled(self.zip_spilled(other, &combine));
        };
        let first = combine(a.first, b.first);
        if a.stored.max(b.stored) == Stored::First {
            return Custom::one(first);
        }
        Custom::two(first, combine(a.second.into(), b.second.into()))
    }

    #[cold]
    #[inline(never)]
    fn zip_spilled(&self, other: &Custom, combine: &dyn Fn(i64, i64) -> i64) -> Box<Spilled> {
        let indexes = 0..self.len().max(other.len());
        Box::new(Spilled(indexes.map(|i| combine(self.get(i), other.get(i))).collect()))
    }

    /// As [`Custom::zip`], in place. `combine` must leave an amount as it is when given 0.
    #[inline(always)]
    pub fn update(&mut self, other: &Custom, combine: impl Fn(i64, i64) -> i64) {
        if other.is_empty() {
            return;
        }
        if let (Custom::Inline(a), Custom::Inline(b)) = (&mut *self, other)
            && let Ok(second) = combine(a.second.into(), b.second.into()).try_into()
        {
            *a =
                Inline { first: combine(a.first, b.first), second, stored: a.stored.max(b.stored) };
        } else {
            self.update_spilled(other, &combine);
        }
    }

    #[cold]
    #[inline(never)]
    fn update_spilled(&mut self, other: &Custom, combine: &dyn Fn(i64, i64) -> i64) {
        match self {
            Custom::Spilled(spilled) if spilled.0.len() >= other.len() => {
                for (index, amount) in spilled.0.iter_mut().enumerate() {
                    *amount = combine(*amount, other.get(index));
                }
            }
            _ => *self = Custom::Spilled(self.zip_spilled(other, combine)),
        }
    }

    /// `test` must pass two amounts of 0.
    #[inline(always)]
    pub fn all(&self, other: &Custom, test: impl Fn(i64, i64) -> bool) -> bool {
        let (Custom::Inline(a), Custom::Inline(b)) = (self, other) else {
            return self.all_spilled(other, &test);
        };
        test(a.first, b.first) && test(a.second.into(), b.second.into())
    }

    #[cold]
    #[inline(never)]
    fn all_spilled(&self, other: &Custom, test: &dyn Fn(i64, i64) -> bool) -> bool {
        (0..self.len().max(other.len())).all(|i| test(self.get(i), other.get(i)))
    }
}

impl Spilled {
    #[cold]
    #[inline(never)]
    fn boxed_copy(&self) -> Box<Spilled> {
        Box::new(Spilled(self.0.clone()))
    }

    #[cold]
    #[inline(never)]
    fn pair(first: i64, second: i64) -> Box<Spilled> {
        Box::new(Spilled([first, second].into()))
    }

    #[cold]
    #[inline(never)]
    fn collect(amounts: &mut dyn Iterator<Item = i64>) -> Box<Spilled> {
        Box::new(Spilled(amounts.collect()))
    }
}
