//! Beans as Prometheus text.

use std::collections::BTreeMap;
use std::io::{self, Write};

use super::bean::Bean;
use super::naming::Naming;
use crate::response_body::ResponseBody;

/// Each number in `body`, by its name after `prefix`.
fn numbers(prefix: &str, body: &ResponseBody, found: &mut Vec<(String, f64)>) {
    for (name, value) in body.fields() {
        let name = format!("{prefix}_{name}");
        match value {
            ResponseBody::Whole(number) => found.push((name, *number as f64)),
            ResponseBody::Single(number) => found.push((name, (*number).into())),
            ResponseBody::Double(number) => found.push((name, *number)),
            ResponseBody::Object(_) => numbers(&name, value, found),
            _ => {}
        }
    }
}

/// Returns labels such as `{name="QueueMetrics",q0="root"}`, or nothing if there are no keys.
fn labels(keys: &[(String, String)]) -> String {
    let label = |(name, value): &(String, String)| {
        let value = value.replace('\\', r"\\").replace('\n', r"\n").replace('"', r#"\""#);
        format!("{name}=\"{value}\"")
    };
    let all: Vec<String> = keys.iter().map(label).collect();
    if all.is_empty() { String::new() } else { format!("{{{}}}", all.join(",")) }
}

/// The format wants the series of one name together, so only their numbers are kept until the end.
pub fn write(
    beans: &mut dyn Iterator<Item = Bean>,
    naming: Naming,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut labels_of_beans = Vec::new();
    let mut series: BTreeMap<String, Vec<(usize, f64)>> = BTreeMap::new();
    for bean in beans {
        let Some(family) = naming.family(&bean) else { continue };
        let mut found = Vec::new();
        numbers(&family.prefix, &bean.attributes, &mut found);
        for (name, number) in found {
            series.entry(name).or_default().push((labels_of_beans.len(), number));
        }
        labels_of_beans.push(labels(&family.labels));
    }
    for (name, numbers) in series {
        let (name, kind) = naming.series(&name);
        writeln!(out, "# HELP {name} The attribute of this name in /jmx.\n# TYPE {name} {kind}")?;
        for (bean, number) in numbers {
            writeln!(out, "{name}{} {number}", labels_of_beans[bean])?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::response_body::object;

    #[test]
    fn a_queues_name_stays_a_label() {
        let keys = vec![("q1".to_owned(), "a\"} 1\nb".to_owned())];
        let bean =
            Bean::of_manager("QueueMetrics", keys, object! { "PendingMB": 5, "tag.Queue": "x" });
        let mut text = Vec::new();
        write(&mut [bean].into_iter(), Naming::Exporter, &mut text).unwrap();
        let text = String::from_utf8(text).unwrap();
        let series: Vec<&str> = text.lines().filter(|line| !line.starts_with('#')).collect();
        assert_eq!(
            series,
            [r#"Hadoop_ResourceManager_PendingMB{name="QueueMetrics",q1="a\"} 1\nb"} 5"#]
        );
    }
}
