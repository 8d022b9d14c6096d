//! Dividing an amount by weights, between floors and ceilings.

use heddle_model::Resources;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Claimant {
    pub weight: f64,
    pub least: i64,
    pub most: i64,
}

impl Claimant {
    pub fn share(&self, ratio: f64) -> i64 {
        ((self.weight * ratio) as i64).max(self.least).min(self.most)
    }
}

/// Gives each `weight × ratio` within its bounds, at the lowest ratio that hands out all of `total`
/// or all that is wanted. Equal claims get equal whole amounts, so the sum may be a little more.
pub(crate) fn divide(total: i64, claimants: &[Claimant]) -> Vec<i64> {
    let ratio = lowest_ratio(total, claimants.iter().map(|&claimant| (claimant, 1)));
    claimants.iter().map(|claimant| claimant.share(ratio)).collect()
}

/// The ratio at which [`divide`] hands out `total`. Each claimant comes with a count of its like.
pub(crate) fn lowest_ratio(
    total: i64,
    claimants: impl Iterator<Item = (Claimant, i64)> + Clone,
) -> f64 {
    let sum = |ratio: f64| {
        let shares =
            claimants.clone().map(|(claimant, count)| claimant.share(ratio).saturating_mul(count));
        shares.fold(0, i64::saturating_add)
    };
    let target = total.min(sum(f64::MAX));
    let (mut low, mut high) = (0.0, if sum(0.0) >= target { 0.0 } else { 1.0 });
    while sum(high) < target {
        (low, high) = (high, (2.0 * high).min(f64::MAX));
    }
    for _ in 0..f64::MANTISSA_DIGITS {
        if sum(high) == target || high == 0.0 {
            break;
        }
        let middle = low.midpoint(high);
        (low, high) = if sum(middle) < target { (middle, high) } else { (low, middle) };
    }
    high
}

/// Each claimant's part of the first `types` resource types, which `column` divides one at a time.
pub(crate) fn by_column(types: usize, column: impl Fn(usize) -> Vec<i64>) -> Vec<Resources> {
    let columns = Vec::from_iter((0..types).map(column));
    let part =
        |place| Resources::from_fn(types, |i| columns.get(i).map_or(0, |column| column[place]));
    (0..columns[0].len()).map(part).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shares(total: i64, claimants: &[(f64, i64, i64)]) -> Vec<i64> {
        let claimant = |&(weight, least, most)| Claimant { weight, least, most };
        divide(total, &claimants.iter().map(claimant).collect::<Vec<_>>())
    }

    #[test]
    fn floors_and_ceilings_bend_the_weights() {
        assert_eq!(shares(30, &[(1.0, 16, 99), (4.0, 0, 4), (1.0, 0, 99)]), [16, 4, 10]);
        assert_eq!(shares(10240, &[(1.0, 0, i64::MAX); 3]), [3414; 3]);
        assert_eq!(shares(10, &[(1.0, 8, 99), (1.0, 8, 99)]), [8, 8]);
        assert_eq!(shares(10, &[(0.0, 2, 99), (1e-30, 0, 5)]), [2, 5]);
        assert_eq!(shares(10, &[]), []);
    }
}
