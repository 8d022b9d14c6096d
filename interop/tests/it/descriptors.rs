//! Heddle's `.proto` files declare nothing that differs from Hadoop's own descriptors.

use std::collections::BTreeMap;
use std::fs;

use anyhow::Result;
use heddle_interop::{LogLevel, Tools, output_of};
use heddle_wire::Message;
use prost_types::field_descriptor_proto::{Label, Type};
use prost_types::{DescriptorProto, EnumDescriptorProto, FieldDescriptorProto, FileDescriptorSet};

/// What a full name stands for, less all that has no bearing on the wire.
#[derive(Debug, PartialEq)]
enum Item {
    Message,
    Field(Field),
    /// An absent field without a default of its own reads as the enum's first value.
    Enum {
        first: Option<i32>,
    },
    Value(i32),
    Service,
    Method {
        request: String,
        response: String,
    },
}

#[derive(Clone, Debug, PartialEq)]
struct Field {
    number: i32,
    label: Label,
    kind: Type,
    type_name: String,
    default: Option<String>,
    packed: bool,
}

impl Item {
    fn agrees_with(&self, theirs: &Item) -> bool {
        match (self, theirs) {
            // Messages and strings are framed as bytes are, so Heddle may leave them undecoded.
            (Item::Field(ours), Item::Field(theirs))
                if ours.kind == Type::Bytes
                    && matches!(theirs.kind, Type::Message | Type::String) =>
            {
                *ours == Field { kind: Type::Bytes, type_name: String::new(), ..theirs.clone() }
            }
            // An enum is a number on the wire.
            (Item::Field(ours), Item::Field(theirs))
                if (ours.kind, theirs.kind) == (Type::Int32, Type::Enum) =>
            {
                (ours.number, ours.label) == (theirs.number, theirs.label)
            }
            _ => self == theirs,
        }
    }
}

#[derive(Default)]
struct Items(BTreeMap<String, Item>);

impl Items {
    fn of(set: &FileDescriptorSet) -> Items {
        let mut items = Items::default();
        for file in &set.file {
            items.add_types(file.package(), &file.message_type, &file.enum_type);
            for service in &file.service {
                let scope = items.add(file.package(), service.name(), Item::Service);
                for method in &service.method {
                    let request = method.input_type().to_owned();
                    let response = method.output_type().to_owned();
                    items.add(&scope, method.name(), Item::Method { request, response });
                }
            }
        }
        items
    }

    fn add(&mut self, scope: &str, name: &str, item: Item) -> String {
        let full_name = format!("{scope}.{name}");
        self.0.insert(full_name.clone(), item);
        full_name
    }

    fn add_types(
        &mut self,
        scope: &str,
        messages: &[DescriptorProto],
        enums: &[EnumDescriptorProto],
    ) {
        for message in messages {
            let scope = self.add(scope, message.name(), Item::Message);
            for field in &message.field {
                let item = Item::Field(Field {
                    number: field.number(),
                    label: field.label(),
                    kind: field.r#type(),
                    type_name: field.type_name().to_owned(),
                    default: field.default_value.clone(),
                    packed: field.options.as_ref().is_some_and(|options| options.packed()),
                });
                self.add(&scope, field.name(), item);
            }
            self.add_types(&scope, &message.nested_type, &message.enum_type);
        }
        for enumeration in enums {
            let first = enumeration.value.first().map(|value| value.number());
            let scope = self.add(scope, enumeration.name(), Item::Enum { first });
            for value in &enumeration.value {
                self.add(&scope, value.name(), Item::Value(value.number()));
            }
        }
    }
}

/// Heddle's additions say so in their names, and its fields in Hadoop's messages keep far from
/// Hadoop's numbers.
fn is_heddles_own(name: &str, item: &Item) -> bool {
    let is_addition = name.rsplit('.').next().is_some_and(|last| last.starts_with("heddle"));
    name.starts_with("hadoop.yarn.Heddle")
        || (is_addition && !matches!(item, Item::Field(field) if field.number < 1000))
}

/// One line for each thing that we declare and they lack, or declare otherwise.
fn mismatches(ours: &FileDescriptorSet, theirs: &FileDescriptorSet) -> Vec<String> {
    let (Items(ours), Items(theirs)) = (Items::of(ours), Items::of(theirs));
    let compare = |(name, ours): (&String, &Item)| match theirs.get(name) {
        Some(theirs) if ours.agrees_with(theirs) => None,
        Some(theirs) => Some(format!("{name}: Heddle has {ours:?}, Hadoop has {theirs:?}")),
        None if is_heddles_own(name, ours) => None,
        None => Some(format!("{name}: Hadoop has no such name")),
    };
    ours.iter().filter_map(compare).collect()
}

fn heddles() -> FileDescriptorSet {
    FileDescriptorSet::decode(heddle_wire::DESCRIPTOR_SET).unwrap()
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn every_declaration_matches_hadoops_jars() -> Result<()> {
    let dump = tempfile::NamedTempFile::new()?;
    let program = concat!(env!("CARGO_MANIFEST_DIR"), "/java/DumpDescriptors.java");
    output_of(Tools::find()?.hadoop_java(None, LogLevel::Warn)?.arg(program).arg(dump.path()))?;
    let hadoops = FileDescriptorSet::decode(&fs::read(dump.path())?[..])?;
    let found = mismatches(&heddles(), &hadoops);
    assert!(found.is_empty(), "{} mismatches:\n{}", found.len(), found.join("\n"));
    Ok(())
}

fn field<'a>(
    set: &'a mut FileDescriptorSet,
    message: &str,
    name: &str,
) -> &'a mut FieldDescriptorProto {
    let mut messages = set.file.iter_mut().flat_map(|file| &mut file.message_type);
    let message = messages.find(|candidate| candidate.name() == message).unwrap();
    message.field.iter_mut().find(|field| field.name() == name).unwrap()
}

#[test]
fn the_comparison_reports_every_kind_of_difference_at_once() {
    let mut ours = heddles();
    assert_eq!(mismatches(&ours, &heddles()), [""; 0]);

    let report = "NodeReportProto";
    field(&mut ours, report, "httpAddress").number = Some(99);
    field(&mut ours, report, "numContainers").set_type(Type::Sint32);
    field(&mut ours, report, "rackName").set_label(Label::Required);
    field(&mut ours, report, "health_report").default_value = Some("fine".into());
    field(&mut ours, report, "used").type_name = Some(".hadoop.yarn.NodeIdProto".into());
    field(&mut ours, report, "node_labels").name = Some("labels".into());
    let states = field(&mut ours, "GetClusterNodesRequestProto", "nodeStates");
    states.options.get_or_insert_default().packed = Some(true);
    let tracker = ours.file.iter_mut().find(|file| file.name() == "tracker.proto").unwrap();
    tracker.enum_type[0].value[1].number = Some(99);
    tracker.service[0].method[0].output_type = Some(".hadoop.yarn.NodeIdProto".into());

    let found = mismatches(&ours, &heddles());
    let names: Vec<&str> = found.iter().map(|line| line.split_once(':').unwrap().0).collect();
    let expected = [
        "GetClusterNodesRequestProto.nodeStates",
        "NodeActionProto.RESYNC",
        "NodeReportProto.health_report",
        "NodeReportProto.httpAddress",
        "NodeReportProto.labels",
        "NodeReportProto.numContainers",
        "NodeReportProto.rackName",
        "NodeReportProto.used",
        "ResourceTrackerService.registerNodeManager",
    ];
    assert_eq!(names, expected.map(|name| format!("hadoop.yarn.{name}")));
}

#[test]
fn bytes_may_stand_only_for_their_message_or_string() {
    for (name, allowed) in [("used", true), ("rackName", true), ("numContainers", false)] {
        let mut raw = heddles();
        let changed = field(&mut raw, "NodeReportProto", name);
        changed.set_type(Type::Bytes);
        changed.type_name = None;
        assert_eq!(mismatches(&raw, &heddles()).is_empty(), allowed, "{name}");
        assert_eq!(mismatches(&heddles(), &raw).len(), 1, "{name}");
    }
}
