//! One queue's memory over time, as SVG.

use heddle_sim::what_if::Series;
use maud::{Markup, html};

use super::words;

const WIDTH: f64 = 520.0;
const HEIGHT: f64 = 172.0;
const LEFT: f64 = 60.0;
const RIGHT: f64 = WIDTH - 18.0;
const TOP: f64 = 8.0;
const BOTTOM: f64 = HEIGHT - 30.0;
/// Round times to put on the axis, in seconds.
const TICKS: [u64; 16] =
    [1, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 14_400, 21_600, 43_200, 86_400, 604_800];
const MOST_TICKS: f64 = 7.0;

/// What the charts of one row share, so that they can be compared.
pub struct Scale {
    seconds: f64,
    mib: f64,
}

impl Scale {
    pub fn new<'s>(seconds: f64, all: impl Iterator<Item = &'s Series>) -> Scale {
        let most = all.flat_map(|series| series.used.iter().chain(&series.guarantee)).max();
        // Two round steps, with room above the highest line for what is waiting.
        let half = (most.copied().unwrap_or(0) as f64 * 1.08 / 2.0).max(1024.0);
        let unit = if half >= 1024.0 * 1024.0 { 1024.0 * 1024.0 } else { 1024.0 };
        let power = unit * 10_f64.powf((half / unit).log10().floor());
        Scale { seconds: seconds.max(1.0), mib: (half / power).ceil() * power * 2.0 }
    }

    fn x(&self, seconds: f64) -> f64 {
        LEFT + (RIGHT - LEFT) * seconds / self.seconds
    }

    fn y(&self, mib: f64) -> f64 {
        BOTTOM - (BOTTOM - TOP) * (mib / self.mib).min(1.0)
    }

    fn ticks(&self) -> impl Iterator<Item = f64> {
        let least = self.seconds / MOST_TICKS;
        let round = TICKS.into_iter().map(|tick| tick as f64).find(|tick| *tick >= least);
        let step = round.unwrap_or((least / 604_800.0).ceil() * 604_800.0);
        (0..=(self.seconds / step) as u32).map(move |index| f64::from(index) * step)
    }
}

/// `step` and `end` are in seconds.
pub fn draw(series: &Series, step: u64, end: f64, scale: &Scale, title: &str) -> Markup {
    let edge = |index: usize| scale.x(((index as u64 * step) as f64).min(end));
    let stairs = |values: &mut dyn Iterator<Item = i64>| {
        let (mut path, mut last) = (String::new(), None);
        for (index, value) in values.enumerate() {
            if last.replace(value) != Some(value) {
                path += &format!("H{:.1}V{:.1}", edge(index), scale.y(value as f64));
            }
        }
        format!("{path}H{:.1}", scale.x(end))
    };
    let area = |top: String| format!("M{LEFT} {BOTTOM}{top}V{BOTTOM}Z");
    let used = stairs(&mut series.used.iter().copied());
    let wanted =
        stairs(&mut series.used.iter().zip(&series.pending).map(|(a, b)| a.saturating_add(*b)));
    let guarantee = stairs(&mut series.guarantee.iter().copied());
    let first_guarantee = scale.y(series.guarantee.first().copied().unwrap_or(0) as f64);
    let below = series.below_guarantee_s.iter().enumerate().filter(|(_, seconds)| **seconds > 0);
    let below = below.map(|(index, seconds)| {
        let width = (edge(index + 1) - edge(index)) * *seconds as f64 / step as f64;
        format!("M{:.1} {}h{width:.2}", edge(index), BOTTOM + 6.0)
    });
    html! {
        svg viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } role="img" {
            title { (title) }
            @for mib in [0.0, scale.mib / 2.0, scale.mib] {
                path.grid d=(format!("M{LEFT} {:.1}H{RIGHT}", scale.y(mib))) {}
                text x=(LEFT - 6.0) y=(scale.y(mib) + 4.0) text-anchor="end" { (words::memory(mib)) }
            }
            @for tick in scale.ticks() {
                text x=(format!("{:.1}", scale.x(tick))) y=(HEIGHT - 6.0) text-anchor="middle" {
                    (words::time(tick).replace("00s", "").replace("00m", "").replace("00h", ""))
                }
            }
            path.waiting d=(area(wanted)) {}
            path.used d=(area(used)) {}
            path.guarantee d=(format!("M{LEFT} {first_guarantee:.1}{guarantee}")) {}
            path.below d=(below.collect::<String>()) {}
        }
    }
}
