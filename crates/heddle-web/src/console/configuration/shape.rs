//! How a setting's value is shown in a form, and how what was typed there is read back.

use heddle_config::edit::{Holder, Key};

/// What the two fields of a control hold. Most have only the first.
pub type Texts = [String; 2];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Shape {
    #[default]
    Line,
    Long,
    /// Items with commas between them, shown a line each.
    List,
    /// Users, and groups.
    Acl,
    /// Labels, and a box for none at all.
    Labels,
}

const NAMES: [(Shape, &str); 5] = [
    (Shape::Line, "line"),
    (Shape::Long, "long"),
    (Shape::List, "list"),
    (Shape::Acl, "acl"),
    (Shape::Labels, "labels"),
];

/// The items of a list that has commas or line ends between them.
fn comma_list(text: &str) -> String {
    let items = text.split([',', '\n']).map(str::trim);
    items.filter(|item| !item.is_empty()).collect::<Vec<_>>().join(",")
}

/// A root with no ACL is open to all, so there an ACL of no one must be spelt out.
fn is_root(key: &Key) -> bool {
    matches!(&key.holder, Holder::Queue(path) if path.parent().is_none())
}

impl Shape {
    pub fn name(self) -> &'static str {
        NAMES.iter().find(|(shape, _)| *shape == self).map_or("", |(_, name)| name)
    }

    pub fn named(name: &str) -> Shape {
        NAMES.iter().find(|(_, own)| *own == name).map(|(shape, _)| *shape).unwrap_or_default()
    }

    pub fn show(self, key: &Key, value: Option<&str>) -> Texts {
        let text = value.unwrap_or_default();
        let one_line =
            || text.lines().map(str::trim).collect::<Vec<_>>().join(" ").trim().to_owned();
        match self {
            Shape::Line if key.is_acl() && text.starts_with(' ') => {
                [format!(" {}", one_line()), String::new()]
            }
            Shape::Line => [one_line(), String::new()],
            Shape::Long => [text.trim().to_owned(), String::new()],
            Shape::List => [comma_list(text).replace(',', "\n"), String::new()],
            Shape::Acl => {
                let list = value.unwrap_or(if is_root(key) { "*" } else { "" });
                let (users, groups) = list.split_once(' ').unwrap_or((list, ""));
                [users, groups].map(comma_list)
            }
            Shape::Labels => {
                let is_none = value.is_some() && text.trim().is_empty();
                [one_line(), if is_none { "none" } else { "" }.to_owned()]
            }
        }
    }

    /// The value as it goes into the file. `None` removes the setting.
    pub fn read(self, key: &Key, [first, second]: [&str; 2]) -> Option<String> {
        let text = match self {
            Shape::Line if key.is_acl() && first.starts_with(' ') => format!(" {}", first.trim()),
            Shape::Line => in_hadoops_words(key, first.trim()),
            Shape::Long => first.trim().replace("\r\n", "\n"),
            Shape::List => comma_list(first),
            // A group's name may have a space, but one among the users would make groups of the rest.
            Shape::Acl => {
                match [comma_list(&first.replace(char::is_whitespace, ",")), comma_list(second)] {
                    [users, groups]
                        if groups.is_empty() && (!users.is_empty() || !is_root(key)) =>
                    {
                        users
                    }
                    [users, groups] => format!("{users} {groups}"),
                }
            }
            Shape::Labels if first.trim().is_empty() && !second.is_empty() => " ".to_owned(),
            Shape::Labels => first.trim().to_owned(),
        };
        Some(text).filter(|text| !text.is_empty())
    }
}

/// The MiB and the vcores of a size as the pages print it, such as `1.5 GiB, 2 vcores`.
fn printed_size(text: &str) -> Option<(u64, Option<u64>)> {
    let text = text.to_lowercase();
    let (amount, rest) = text.split_once("ib")?;
    let power = ['m', 'g', 't', 'p'].iter().position(|unit| amount.ends_with(*unit))?;
    let number: f64 = amount[..amount.len() - 1].trim().replace(',', "").parse().ok()?;
    let vcores = match rest.trim_start_matches([',', ' ']) {
        "" => None,
        rest => Some(
            rest.trim_end_matches('s')
                .strip_suffix("vcore")?
                .trim()
                .replace(',', "")
                .parse()
                .ok()?,
        ),
    };
    let mib = number * 1024_f64.powi(power as i32);
    (mib.is_finite() && mib >= 0.0).then(|| (mib.round() as u64, vcores))
}

/// Each setting that takes a size has its own way of writing one.
fn in_hadoops_words(key: &Key, text: &str) -> String {
    let name = key.name.rsplit('.').next().unwrap_or_default();
    let is_fair = name.ends_with("Resources")
        || ["maxContainerAllocation", "queueMaxResourcesDefault"].contains(&name);
    match (name, printed_size(text)) {
        (_, Some((mib, Some(vcores)))) if is_fair => format!("{mib} mb, {vcores} vcores"),
        (_, Some((mib, None))) if is_fair => format!("memory-mb={mib}"),
        ("maximum-allocation-mb", Some((mib, None))) => mib.to_string(),
        ("maximum-allocation", Some((mib, Some(vcores)))) => {
            format!("memory={mib}Mi,vcores={vcores}")
        }
        ("capacity" | "maximum-capacity", Some((mib, Some(vcores)))) => {
            format!("[memory={mib},vcores={vcores}]")
        }
        _ => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(shape: Shape, queue: &str, name: &str, texts: [&str; 2]) -> Option<String> {
        shape.read(&Holder::Queue(queue.into()).key(name), texts)
    }

    #[test]
    fn a_space_in_a_list_of_users_does_not_make_them_groups() {
        let acl = |queue, texts| read(Shape::Acl, queue, "acl", texts);
        assert_eq!(acl("root.a", ["ana, bo", ""]).unwrap(), "ana,bo");
        assert_eq!(acl("root.a", ["", "ops"]).unwrap(), " ops");
        assert_eq!(acl("root.a", ["a b", "All Staff"]).unwrap(), "a,b All Staff");
        let key = Holder::Schedule("night".to_owned()).key("set.root.a.aclSubmitApps");
        let [shown, _] = Shape::Line.show(&key, Some(" devs"));
        assert_eq!(Shape::Line.read(&key, [&(shown + ",ops "), ""]).unwrap(), " devs,ops");
        assert_eq!([acl("root.a", ["", ""]), acl("root", ["", ""])], [None, Some(" ".to_owned())]);
    }

    #[test]
    fn a_size_is_taken_as_the_pages_print_it() {
        for (name, typed, written) in [
            ("maxResources", "2048 MiB, 1 vcore", "2048 mb, 1 vcores"),
            ("maxContainerAllocation", "1.5 GiB, 1,024 vcores", "1536 mb, 1024 vcores"),
            ("minResources", "2tib", "memory-mb=2097152"),
            ("maximum-allocation-mb", "2 GiB", "2048"),
            ("accessible-node-labels.gpu.capacity", "2 GiB, 2 vcores", "[memory=2048,vcores=2]"),
            ("maxResources", "2048 mb, 1 vcores", "2048 mb, 1 vcores"),
            ("maxResources", "2 GiB, 1 gpu", "2 GiB, 1 gpu"),
            ("aclSubmitApps", "2 GiB", "2 GiB"),
        ] {
            assert_eq!(read(Shape::Line, "root.a", name, [typed, ""]).unwrap(), written);
        }
    }
}
