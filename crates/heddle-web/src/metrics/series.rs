//! [`Metric`]s as Prometheus text, by Prometheus's own conventions.

use std::borrow::Borrow;
use std::fmt::Display;
use std::io::{self, Write};
use std::time::Duration;

use heddle_model::{ResourceTypes, Resources, Timings};
use heddle_server::giving_way;

use super::exposition::labels;
use super::metric::{MIB, Metric, Shape};

/// The labels of a subject's series, as [`labels`] gives them, and the subject.
pub type Labelled<T> = (String, T);

pub struct SeriesWriter<W> {
    out: W,
    types: ResourceTypes,
}

impl<W: Write> SeriesWriter<W> {
    pub fn new(out: W, types: ResourceTypes) -> SeriesWriter<W> {
        SeriesWriter { out, types }
    }

    /// Writes the figures of something of which there is one, or none.
    pub fn write_one<T>(&mut self, metrics: &[Metric<T>], subject: Option<&T>) -> io::Result<()> {
        self.write(metrics, subject.map(|subject| (String::new(), subject)).as_slice())
    }

    pub fn write<T>(
        &mut self,
        metrics: &[Metric<T>],
        subjects: &[Labelled<impl Borrow<T>>],
    ) -> io::Result<()> {
        let subjects = Vec::from_iter(subjects.iter().map(|(own, it)| (&**own, it.borrow())));
        for metric in metrics.iter().filter(|_| !subjects.is_empty()) {
            self.write_metric(metric, &subjects)?;
        }
        Ok(())
    }

    fn write_metric<T>(&mut self, metric: &Metric<T>, subjects: &[(&str, &T)]) -> io::Result<()> {
        let Metric { name, help, .. } = *metric;
        let kind = if metric.is_counter() { "counter" } else { "gauge" };
        match metric.shape {
            Shape::Number(_, unit, read) => {
                self.head(name, help, kind)?;
                giving_way(subjects.iter()).try_for_each(|(own, subject)| {
                    self.line(name, [own, ""], in_base_units(read(subject), unit))
                })
            }
            Shape::By(label, parts) => {
                self.head(name, help, kind)?;
                for (value, _, read) in parts {
                    let part = labels([(label, *value)]);
                    for (own, subject) in giving_way(subjects.iter()) {
                        self.line(name, [own, &part], read(subject))?;
                    }
                }
                Ok(())
            }
            Shape::Amount(_, read) => {
                let amounts = subjects.iter().map(|(own, subject)| (*own, read(subject)));
                self.write_amounts(name, help, &Vec::from_iter(amounts))
            }
            Shape::Histogram(_, read) => {
                self.head(name, help, "histogram")?;
                subjects.iter().try_for_each(|(own, it)| self.write_timings(name, own, read(it)))
            }
        }
    }

    fn write_amounts(
        &mut self,
        name: &str,
        help: &str,
        amounts: &[(&str, &Resources)],
    ) -> io::Result<()> {
        let kinds = [("memory_bytes", "memory, in bytes", MIB), ("vcores", "vcores", 1.0)];
        for (index, (ending, words, unit)) in kinds.iter().enumerate() {
            let name = format!("{name}_{ending}");
            self.head(&name, &format!("{help} This has the {words}."), "gauge")?;
            for (own, amount) in giving_way(amounts.iter()) {
                self.line(&name, [own, ""], in_base_units(amount.get(index), *unit))?;
            }
        }
        let (name, types) = (format!("{name}_resources"), self.types.clone());
        for (index, kind) in types.all().iter().enumerate().skip(2) {
            if index == 2 {
                let help = format!("{help} This has the types other than memory and vcores.");
                self.head(&name, &help, "gauge")?;
            }
            let resource = labels([("resource", kind.name.as_str())]);
            for (own, amount) in giving_way(amounts.iter()) {
                self.line(&name, [own, &resource], amount.get(index))?;
            }
        }
        Ok(())
    }

    fn write_timings(&mut self, name: &str, own: &str, timings: &Timings) -> io::Result<()> {
        let seconds = Timings::BOUNDS.map(|bound| Duration::from_micros(bound).as_secs_f64());
        let bounds = seconds.iter().map(f64::to_string).chain(["+Inf".to_owned()]);
        let mut count = 0;
        for (bound, more) in bounds.zip(timings.buckets) {
            count += more;
            self.line(&format!("{name}_bucket"), [own, &labels([("le", &*bound)])], count)?;
        }
        self.line(&format!("{name}_sum"), [own, ""], timings.total.as_secs_f64())?;
        self.line(&format!("{name}_count"), [own, ""], count)
    }

    fn head(&mut self, name: &str, help: &str, kind: &str) -> io::Result<()> {
        writeln!(self.out, "# HELP heddle_{name} {help}\n# TYPE heddle_{name} {kind}")
    }

    fn line(&mut self, name: &str, labels: [&str; 2], value: impl Display) -> io::Result<()> {
        match labels {
            ["", ""] => writeln!(self.out, "heddle_{name} {value}"),
            [only, ""] | ["", only] => writeln!(self.out, "heddle_{name}{{{only}}} {value}"),
            [first, second] => writeln!(self.out, "heddle_{name}{{{first},{second}}} {value}"),
        }
    }
}

/// A division keeps 1,300 ms from becoming 1.3000000000000003 s.
fn in_base_units(number: i64, unit: f64) -> f64 {
    if unit < 1.0 { number as f64 / unit.recip().round() } else { number as f64 * unit }
}

#[cfg(test)]
mod tests {
    use heddle_model::ResourceType;

    use super::*;
    use crate::metrics::metric::{NO_BEAN, attributes, metrics};
    use crate::response_body::object;

    const SAMPLE: &[Metric<(Resources, Timings)>] = metrics! {
        /// What is
        /// held.
        held: Amount(["HeldMB", NO_BEAN], |own| &own.0),
        /// Waits.
        wait_seconds: Histogram("WaitNumOps", |own| &own.1),
    };

    #[test]
    fn one_definition_gives_the_attributes_and_the_series_in_base_units() {
        let mut waits = Timings::default();
        [1, 2, 7_200_000].into_iter().for_each(|ms| waits.add(Duration::from_millis(ms)));
        let subject = (Resources::new(3, 2).with(2, 4), waits);
        assert_eq!(attributes(SAMPLE, &subject), object! { "HeldMB": 3, "WaitNumOps": 3 });

        let gpus = ResourceType { name: "yarn.io/gpu".into(), unit: String::new() };
        let mut text = Vec::new();
        let mut writer = SeriesWriter::new(&mut text, ResourceTypes::new([gpus]));
        writer.write(SAMPLE, &[(labels([("queue", "a\"b")]), subject)]).unwrap();
        let text = String::from_utf8(text).unwrap();
        for line in [
            "# HELP heddle_held_vcores What is held. This has the vcores.",
            r#"heddle_held_memory_bytes{queue="a\"b"} 3145728"#,
            r#"heddle_held_resources{queue="a\"b",resource="yarn.io/gpu"} 4"#,
            "# TYPE heddle_wait_seconds histogram",
            r#"heddle_wait_seconds_bucket{queue="a\"b",le="0.0005"} 0"#,
            r#"heddle_wait_seconds_bucket{queue="a\"b",le="0.001"} 1"#,
            r#"heddle_wait_seconds_bucket{queue="a\"b",le="3600"} 2"#,
            r#"heddle_wait_seconds_bucket{queue="a\"b",le="+Inf"} 3"#,
            r#"heddle_wait_seconds_sum{queue="a\"b"} 7200.003"#,
        ] {
            assert!(text.lines().any(|own| own == line), "{line} is not in\n{text}");
        }
    }
}
