//! The values that advice gives, as an operator would write them.

use heddle_model::{Resources, SettingChange};

use crate::cluster::Cluster;

pub(crate) fn change(cluster: &Cluster, key: &str, value: impl ToString) -> SettingChange {
    SettingChange::new(cluster.settings.origin(key), value)
}

/// `value` without the noise of binary fractions.
pub(crate) fn number(value: f64) -> f64 {
    (value * 1e4).round() / 1e4
}

/// Up to whole hundredths.
pub(crate) fn round_up(value: f64) -> f64 {
    (value * 100.0 - 1e-6).ceil() / 100.0
}

/// Down to whole hundredths, and not below 0.
pub(crate) fn round_down(value: f64) -> f64 {
    (value.max(0.0) * 100.0 + 1e-6).floor() / 100.0
}

/// The weight that gets `percent` beside `others`. It is a little over, as shares are rounded down.
pub(crate) fn weight_for(percent: u8, others: f64) -> f64 {
    let exact = others * f64::from(percent) / f64::from((100 - percent).max(1));
    if others > 0.0 { (exact * 10.0 + 0.01).ceil() / 10.0 } else { 1.0 }
}

/// An amount as `name=value` pairs, in which memory goes by the name `memory`. A type of which it
/// has `unstated` is left out.
pub(crate) fn spell(cluster: &Cluster, amount: &Resources, memory: &str, unstated: i64) -> String {
    let stated =
        cluster.measure.types.all().iter().enumerate().filter(|&(i, _)| amount.get(i) != unstated);
    let pairs = stated
        .map(|(i, kind)| format!("{}={}", if i == 0 { memory } else { &kind.name }, amount.get(i)));
    Vec::from_iter(pairs).join(",")
}
