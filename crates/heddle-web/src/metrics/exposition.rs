//! Beans as Prometheus text, under the names that jmx_exporter gives them when it has no rules.

use std::collections::BTreeMap;

use prometheus::TextEncoder;
use prometheus::proto::{Gauge, LabelPair, Metric, MetricFamily, MetricType};

use super::bean::Bean;
use crate::doc::Doc;

/// Each number in `doc`, by its name after `prefix`.
fn numbers(prefix: &str, doc: &Doc, found: &mut Vec<(String, f64)>) {
    for (name, value) in doc.fields() {
        let name = format!("{prefix}_{name}");
        match value {
            Doc::Whole(number) => found.push((name, *number as f64)),
            Doc::Single(number) => found.push((name, (*number).into())),
            Doc::Double(number) => found.push((name, *number)),
            Doc::Object(_) => numbers(&name, value, found),
            _ => {}
        }
    }
}

fn label((name, value): &(String, String)) -> LabelPair {
    let mut label = LabelPair::default();
    label.set_name(name.clone());
    label.set_value(value.clone());
    label
}

/// A series is named by domain, first key and attribute, and the other keys are its labels.
pub fn text(beans: Vec<Bean>) -> String {
    let mut series: BTreeMap<String, Vec<Metric>> = BTreeMap::new();
    for bean in beans {
        let Some(((_, first), keys)) = bean.keys.split_first() else { continue };
        let mut found = Vec::new();
        numbers(
            &format!("{}_{first}", bean.domain.replace('.', "_")),
            &bean.attributes,
            &mut found,
        );
        for (name, number) in found {
            let (mut metric, mut gauge) = (Metric::default(), Gauge::default());
            gauge.set_value(number);
            metric.set_gauge(gauge);
            metric.set_label(keys.iter().map(label).collect());
            series.entry(name).or_default().push(metric);
        }
    }
    let family = |(name, metrics): (String, Vec<Metric>)| {
        let mut family = MetricFamily::default();
        family.set_help("The attribute of this name in /jmx.".to_owned());
        family.set_name(name);
        family.set_field_type(MetricType::GAUGE);
        family.set_metric(metrics);
        family
    };
    let families: Vec<MetricFamily> = series.into_iter().map(family).collect();
    // It fails only for a family with no name or no series.
    TextEncoder::new().encode_to_string(&families).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::doc::object;

    #[test]
    fn a_queues_name_stays_a_label() {
        let keys = vec![("q1".to_owned(), "a\"} 1\nb".to_owned())];
        let text = text(vec![Bean::of_manager(
            "QueueMetrics",
            keys,
            object! { "PendingMB": 5, "tag.Queue": "x" },
        )]);
        let series: Vec<&str> = text.lines().filter(|line| !line.starts_with('#')).collect();
        assert_eq!(
            series,
            [r#"Hadoop_ResourceManager_PendingMB{name="QueueMetrics",q1="a\"} 1\nb"} 5"#]
        );
    }
}
