//! Bars and charts, in SVG. Their colours are the style sheet's.

use std::ops::Range;

use heddle_model::Timestamp;
use maud::{Markup, html};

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

/// The colours that tell one series from another come round after so many.
const SERIES: usize = 6;
/// A layer with more steps shows the highest of those that fall together.
const COLUMNS: u32 = 400;

pub fn series_class(index: usize) -> String {
    format!("series-{}", index % SERIES)
}

/// A value for each span of time. Where there is no span, nothing is known.
pub type Steps = Vec<(Range<Timestamp>, f64)>;

pub struct Layer {
    pub name: String,
    pub class: String,
    pub steps: Steps,
}

/// Layers on top of each other, all of which have the same spans.
pub struct Chart<'a> {
    pub title: &'a str,
    pub time: Range<Timestamp>,
    pub layers: Vec<Layer>,
    /// The most that the sum could have been.
    pub ceiling: Steps,
    /// What is written below the start and the end.
    pub ends: [Markup; 2],
}

/// How far `time` is through `whole`, in percent.
pub fn percent_of(time: Timestamp, whole: &Range<Timestamp>) -> f64 {
    (100.0 * time.since(whole.start).as_secs_f64()
        / whole.end.since(whole.start).as_secs_f64().max(0.001))
    .min(100.0)
}

impl Chart<'_> {
    /// Each column's span in percent, and the sum up to each layer in it.
    fn columns(&self) -> Vec<(Range<f64>, Vec<f64>)> {
        let mut all = Vec::<(Range<f64>, Vec<f64>)>::new();
        for (place, (time, _)) in
            self.layers.iter().take(1).flat_map(|first| &first.steps).enumerate()
        {
            let span = percent_of(time.start, &self.time)..percent_of(time.end, &self.time);
            let sums = Vec::from_iter(self.layers.iter().scan(0.0, |sum, layer| {
                *sum += layer.steps[place].1;
                Some(*sum)
            }));
            match all.last_mut() {
                Some((last, own)) if last.end == span.start && *own == sums => last.end = span.end,
                Some((last, own)) if span.end - last.start < 100.0 / f64::from(COLUMNS) => {
                    last.end = span.end;
                    own.iter_mut().zip(sums).for_each(|(own, new)| *own = own.max(new));
                }
                _ => all.push((span, sums)),
            }
        }
        all
    }

    pub fn draw(&self, words: impl Fn(f64) -> String) -> Markup {
        let columns = self.columns();
        let peak = columns.iter().filter_map(|(_, sums)| sums.last().copied()).fold(0.0, f64::max);
        let top = self.ceiling.iter().map(|(_, most)| *most).fold(peak, f64::max);
        let y = |value: f64| if top > 0.0 { 100.0 * (1.0 - value / top) } else { 100.0 };
        let area = |layer: usize| -> String {
            let part = |(x, sums): &(Range<f64>, Vec<f64>)| {
                let (low, high) =
                    (layer.checked_sub(1).map_or(0.0, |below| sums[below]), sums[layer]);
                // The first moments of a cluster must be seen too.
                let start = x.start.min(x.end - 100.0 / f64::from(COLUMNS));
                (high > low).then(|| {
                    format!("M{start:.2} {:.1}V{:.1}H{:.2}V{:.1}Z", y(low), y(high), x.end, y(low))
                })
            };
            columns.iter().filter_map(part).collect()
        };
        let runs = self.ceiling.chunk_by(|(a, same), (b, value)| a.end == b.start && same == value);
        let ceiling = String::from_iter(runs.filter(|_| top > 0.0).map(|run| {
            let [from, to] =
                [run[0].0.start, run[run.len() - 1].0.end].map(|own| percent_of(own, &self.time));
            format!("M{from:.2} {:.1}H{to:.2}", y(run[0].1))
        }));
        html! {
            figure.chart {
                figcaption { b { (self.title) } span.soft { "peak " (words(peak)) } }
                svg viewBox="0 0 100 100" preserveAspectRatio="none" role="img" aria-label=(self.title) {
                    path.grid d="M0 0H100M0 50H100M0 100H100M0 0V100M25 0V100M50 0V100M75 0V100M100 0V100" {}
                    @for (index, layer) in self.layers.iter().enumerate() {
                        path.area.(layer.class) d=(area(index)) { title { (layer.name) } }
                    }
                    path.ceiling d=(ceiling) {}
                }
                @if top > 0.0 { span.peak aria-hidden="true" { (words(top)) } }
                div.axis { @for end in &self.ends { span { (end) } } }
                @if self.layers.len() > 1 {
                    p.legend { @for layer in &self.layers { span.key.(layer.class) { (layer.name) } } }
                }
            }
        }
    }
}
