//! A task group's `tags` and `constraint`, and a node's `attributes`. A constraint is written as in
//! DistributedShell's `-placement_spec`.

use heddle_model::{
    AllocationTags, AttributeKey, Attributes, Cardinality, Constraint, Namespace, Refusal,
    RefusalKind, Scope,
};

use super::items::{Item, Table};

const FORMS: &str = "write notin,node,TAG or in,rack,TAG or cardinality,node,TAG,0,2 or NAME=VALUE or \
                     NAME!=VALUE, and join them as in and(A:B) or or(A:B)";
const DEEPEST: usize = 16;

/// What makes a task group's request a scheduling request.
#[derive(Clone, Debug)]
pub struct Terms {
    pub tags: AllocationTags,
    pub constraint: Option<Constraint>,
    /// Whether the manager adds each request to the last, as the placement processor does.
    pub adds_up: bool,
}

fn or_refuse<T>(item: Item, outcome: Result<T, Refusal>, help: &str) -> Option<T> {
    outcome.map_or_else(|refusal| item.refuse(format!("cannot be used: {refusal}"), help), Some)
}

pub fn terms(table: &Table) -> Option<Terms> {
    let given = table.get("tags").or(table.get("constraint"))?;
    if table.get("hosts").or(table.get("racks")).is_some() {
        given.refuse::<()>(
            "cannot be in one group with `hosts` or `racks`",
            "give those nodes an attribute, and ask for that",
        );
    }
    let tags = table.get("tags").and_then(|item| {
        let names = item.list("[\"hbase\"]")?.into_iter().filter_map(|tag| tag.name("._-"));
        or_refuse(item, AllocationTags::new(names), "list fewer")
    });
    let constraint = table
        .get("constraint")
        .and_then(|item| or_refuse(item, parse(item.text()?, DEEPEST), FORMS));
    Some(Terms { tags: tags.unwrap_or_default(), constraint, adds_up: false })
}

pub fn attributes(table: &Table) -> Attributes {
    let entries = table.get("attributes").map(Item::dotted_entries).unwrap_or_default();
    entries.into_iter().fold(Attributes::default(), |all, (name, item)| {
        let key = AttributeKey::new(AttributeKey::CENTRALIZED, &name);
        let new = key.and_then(|key| Attributes::new([(key, item.scalar().unwrap_or_default())]));
        all.with(&or_refuse(item, new, "write it as in os = \"linux\"").unwrap_or_default())
    })
}

fn parse(text: &str, depth: usize) -> Result<Constraint, Refusal> {
    let text = text.trim();
    let malformed =
        || RefusalKind::Other.because(format!("{:?} is no constraint", format!("{text:.100}")));
    if let Some((word, inner)) = text.strip_suffix(')').and_then(|text| text.split_once('(')) {
        let depth = depth.checked_sub(1).ok_or_else(malformed)?;
        let mut open = 0;
        let is_separator = |c: char| {
            open += i32::from(c == '(') - i32::from(c == ')');
            c == ':' && open == 0
        };
        let parts = inner
            .split(is_separator)
            .map(|part| parse(part, depth))
            .collect::<Result<Vec<_>, _>>()?;
        return match &*word.trim().to_ascii_lowercase() {
            "and" => Ok(Constraint::All(parts)),
            "or" => Ok(Constraint::Any(parts)),
            _ => Err(malformed()),
        };
    }
    if let Some((name, values)) = text.split_once('=') {
        let key = AttributeKey::parse(name.strip_suffix('!').unwrap_or(name))?;
        return Constraint::attribute(key, values.split(','), !name.ends_with('!'));
    }
    let words = Vec::from_iter(text.split(',').map(str::trim));
    let number = |word: &str| word.parse().map_err(|_| malformed());
    let (scope, targets, least, most) = match (&*words[0].to_ascii_lowercase(), &words[1..]) {
        ("in", [scope, targets @ ..]) => (scope, targets, 1, None),
        ("notin", [scope, targets @ ..]) => (scope, targets, 0, Some(0)),
        ("cardinality", [scope, targets @ .., least, most]) => {
            (scope, targets, number(least)?, Some(number(most)?))
        }
        _ => return Err(malformed()),
    };
    if most.is_some_and(|most| most < least) {
        return Err(
            RefusalKind::Other.because("a cardinality's least count must come before its highest")
        );
    }
    let condition = |target: &&str| {
        let (namespace, tag) = target.rsplit_once('/').unwrap_or(("", target));
        let tags = AllocationTags::new([Some(tag)
            .filter(|tag| !tag.is_empty())
            .ok_or_else(malformed)?])?;
        let (scope, namespace) = (Scope::parse(scope)?, Namespace::parse(namespace)?);
        Ok(Constraint::Cardinality(Cardinality { scope, namespace, tags, least, most }))
    };
    Constraint::all(targets.iter().map(condition).collect::<Result<Vec<_>, Refusal>>()?)
        .ok_or_else(malformed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn constraints_are_read_in_any_case_and_bad_ones_are_refused() {
        let words = |text| parse(text, DEEPEST).map(|constraint| constraint.to_string());
        assert_eq!(
            words("AND(NotIn, NODE, zk : or(os!=bsd,aix:cardinality,rack,all/hbase,1,3))").unwrap(),
            "the node has no container of its own with the tag zk and (rm.yarn.io/os is not \"aix\" \
             or \"bsd\" or the rack has 1 to 3 containers of any application with the tag hbase)"
        );
        for bad in [
            "",
            "in,node",
            "in,host,a",
            "in,node,mine/a",
            "cardinality,node,a,1",
            "xor(a=b)",
            "and(a=b:)",
            "=b",
            "os==linux",
            "cardinality,node,a,2,1",
        ] {
            assert!(words(bad).is_err(), "{bad}");
        }
    }
}
