//! Bars and charts, in SVG. Their colours are the style sheet's.

use heddle_model::Timestamp;
use maud::{Markup, html};

use super::samples::{EVERY, SPAN};

/// Use, against a guarantee and a maximum. The whole width stands for `scale`.
#[derive(Default)]
pub struct Bar {
    pub used: i64,
    pub guarantee: Option<i64>,
    pub maximum: i64,
    pub scale: i64,
}

impl Bar {
    pub fn of_limit(used: i64, limit: i64) -> Bar {
        Bar { used, guarantee: None, maximum: limit, scale: limit.max(used) }
    }

    pub fn draw(&self, text: &str) -> Markup {
        let at = |amount: i64| {
            format!("{:.2}%", (amount as f64 * 100.0 / self.scale.max(1) as f64).clamp(0.0, 100.0))
        };
        html! {
            svg.bar role="img" aria-label=(text) {
                title { (text) }
                rect.rail y="9" width="100%" height="2" {}
                rect.track y="4" width=(at(self.maximum)) height="12" rx="3" {}
                rect.over y="4" width=(at(self.used)) height="12" rx="3" {}
                rect.used y="4" width=(at(self.used.min(self.guarantee.unwrap_or(self.maximum))))
                    height="12" rx="3" {}
                @if let Some(guarantee) = self.guarantee.filter(|amount| *amount > 0) {
                    line.mark x1=(at(guarantee)) x2=(at(guarantee)) y1="0" y2="20" {}
                }
            }
        }
    }
}

/// A value at a time, and the most that it could have been.
pub struct Point {
    pub time: Timestamp,
    pub value: i64,
    pub ceiling: Option<i64>,
}

/// `points` are oldest first, and the last is the present.
pub fn last_hour(
    title: &str,
    class: &str,
    points: &[Point],
    words: impl Fn(i64) -> String,
) -> Markup {
    let now = points.last().map(|last| last.time).unwrap_or_default();
    let top =
        points.iter().map(|point| point.value.max(point.ceiling.unwrap_or(0))).max().unwrap_or(0);
    let x = |time: Timestamp| {
        100.0 * (1.0 - now.since(time).as_secs_f64() / SPAN.as_secs_f64()).max(0.0)
    };
    let y = |value: i64| 100.0 * (1.0 - value as f64 / top.max(1) as f64);
    // Each sample stands for the time up to it, so that the very first has a width.
    let steps = |value: &dyn Fn(&Point) -> Option<i64>| -> String {
        let step = |point: &Point| Some(format!("V{:.1}H{:.2}", y(value(point)?), x(point.time)));
        points.iter().filter_map(step).collect()
    };
    let start = points
        .first()
        .map_or(0.0, |first| x(Timestamp(first.time.0.saturating_sub(EVERY.as_millis() as u64))));
    let first_ceiling = points.first().and_then(|first| first.ceiling).filter(|_| top > 0);
    let peak = points.iter().map(|point| point.value).max().unwrap_or(0);
    html! {
        figure.chart.(class) {
            figcaption { b { (title) } span.soft { "peak " (words(peak)) } }
            svg viewBox="0 0 100 100" preserveAspectRatio="none" role="img"
                aria-label={ (title) " in the last hour" } {
                path.grid d="M0 0H100M0 50H100M0 100H100M0 0V100M25 0V100M50 0V100M75 0V100M100 0V100" {}
                path.area d={ "M" (format!("{start:.2}")) " 100" (steps(&|point| Some(point.value))) "V100Z" } {}
                @if let Some(first) = first_ceiling {
                    path.ceiling d={ (format!("M{start:.2} {:.1}", y(first))) (steps(&|point| point.ceiling)) } {}
                }
            }
            @if top > 0 { span.peak aria-hidden="true" { (words(top)) } }
            div.axis aria-hidden="true" { span { "1 h ago" } span { "30 min" } span { "now" } }
        }
    }
}
