//! Beans as Prometheus text.

use std::collections::BTreeMap;
use std::io::{self, Write};

use foldhash::HashMap;

use super::bean::Bean;
use super::naming::Naming;
use crate::response_body::ResponseBody;

/// Gives each number in `body` to `found`, under `name` with its own name added.
fn numbers(name: &mut String, body: &ResponseBody, found: &mut impl FnMut(&str, f64)) {
    let prefix = name.len();
    for (own, value) in body.fields() {
        name.truncate(prefix);
        name.extend(["_", own]);
        match value {
            ResponseBody::Whole(number) => found(name, *number as f64),
            ResponseBody::Single(number) => found(name, (*number).into()),
            ResponseBody::Double(number) => found(name, *number),
            ResponseBody::Object(_) => numbers(name, value, found),
            _ => {}
        }
    }
}

/// Returns labels such as `name="QueueMetrics",q0="root"`.
pub fn labels<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let label = |(name, value): (&str, &str)| {
        let value = value.replace('\\', r"\\").replace('\n', r"\n").replace('"', r#"\""#);
        format!("{name}=\"{value}\"")
    };
    Vec::from_iter(pairs.into_iter().map(label)).join(",")
}

pub const MEDIA_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

/// The format wants the series of one name together, so only their numbers are kept until the end.
pub fn write(
    beans: &mut dyn Iterator<Item = Bean>,
    naming: Naming,
    out: &mut impl Write,
) -> io::Result<()> {
    let mut labels_of_beans = Vec::new();
    let mut series: HashMap<String, Vec<(usize, f64)>> = HashMap::default();
    for bean in beans {
        let Some(mut family) = naming.family(&bean) else { continue };
        numbers(&mut family.prefix, &bean.attributes, &mut |name, number| {
            let sample = (labels_of_beans.len(), number);
            match series.get_mut(name) {
                Some(samples) => samples.push(sample),
                None => drop(series.insert(name.to_owned(), vec![sample])),
            }
        });
        let own = labels(family.labels.iter().map(|(name, value)| (&**name, &**value)));
        labels_of_beans.push(if own.is_empty() { own } else { format!("{{{own}}}") });
    }
    for (name, numbers) in BTreeMap::from_iter(series) {
        let (name, kind) = naming.series(&name);
        writeln!(out, "# HELP {name} The attribute of this name in /jmx.\n# TYPE {name} {kind}")?;
        for (bean, number) in numbers {
            out.write_all(name.as_bytes())?;
            out.write_all(labels_of_beans[bean].as_bytes())?;
            writeln!(out, " {number}")?;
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
