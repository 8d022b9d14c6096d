//! Whether the history is being written, on a manager that keeps one.

use super::bean::Bean;
use super::metric::{Metric, attributes, metrics};
use crate::Site;

pub const METRICS: &[Metric<bool>] = metrics! {
    /// 1 while the history is being written, and 0 while it cannot be.
    history_working: Number("Working", 1.0, |is_working| (*is_working).into()),
};

pub fn bean(site: &Site) -> Option<Bean> {
    let figures = attributes(METRICS, &site.server.is_history_working()?);
    Some(Bean::tagged("HeddleHistory", &site.hostname, figures))
}
