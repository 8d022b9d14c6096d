//! Scheduling requests, with their allocation tags and placement constraints.

use heddle_model::*;

use super::*;
use crate::proto::composite_placement_constraint_proto::CompositeType;
use crate::proto::placement_constraint_target_proto::TargetType;
use crate::proto::*;

/// The key under which a constraint asks for a partition, as if that were an attribute.
const PARTITION_KEY: &str = "yarn_node_partition/";

fn refuse<T>(message: impl Into<String>) -> Result<T, Refusal> {
    Err(RefusalKind::Other.because(message))
}

pub(crate) fn tag_list(tags: &AllocationTags) -> Vec<String> {
    tags.iter().map(Tag::to_string).collect()
}

pub(crate) fn allocation_tags(list: &[String]) -> Result<AllocationTags, Refusal> {
    AllocationTags::new(list.iter().map(String::as_str))
}

/// The condition that one target of a simple constraint makes, if any.
fn condition(
    simple: &SimplePlacementConstraintProto,
    target: &PlacementConstraintTargetProto,
) -> Result<Option<Constraint>, Refusal> {
    let (key, values) = (target.target_key(), &target.target_values);
    Ok(Some(match target.target_type() {
        // Hadoop takes no notice of this kind of target.
        TargetType::Self_ => return Ok(None),
        TargetType::AllocationTag => Constraint::Cardinality(Cardinality {
            scope: Scope::parse(&simple.scope)?,
            namespace: Namespace::parse(key)?,
            tags: allocation_tags(values)?,
            least: count(simple.min_cardinality()),
            most: match simple.max_cardinality() {
                i32::MAX => None,
                most => Some(in_range(most, "a constraint's maximum cardinality")?),
            },
        }),
        TargetType::NodeAttribute if key == PARTITION_KEY => match &values[..] {
            [] => Constraint::Partition(Label::default()),
            [label] => Constraint::Partition(label.trim().into()),
            _ => return refuse("a constraint may name only one partition"),
        },
        TargetType::NodeAttribute => {
            let key = AttributeKey::parse(key)?;
            if !(1..=Constraint::MOST_CONDITIONS).contains(&values.len()) {
                return refuse(format!(
                    "a constraint on {key} needs from 1 to {} values",
                    Constraint::MOST_CONDITIONS
                ));
            }
            let is_among = match simple.attribute_op_code() {
                NodeAttributeOpCodeProto::Eq => true,
                NodeAttributeOpCodeProto::Ne => false,
                NodeAttributeOpCodeProto::NoOp => simple.max_cardinality() > 0,
            };
            Constraint::attribute(key, values.iter().map(String::as_str), is_among)?
        }
    }))
}

/// prost bounds the depth of the message.
fn read(proto: &PlacementConstraintProto) -> Result<Constraint, Refusal> {
    let all =
        |parts: Vec<Constraint>| Constraint::all(parts).unwrap_or(Constraint::All(Vec::new()));
    if let Some(simple) = &proto.simple_constraint {
        let conditions = simple
            .target_expressions
            .iter()
            .filter_map(|target| condition(simple, target).transpose());
        return conditions.collect::<Result<_, _>>().map(all);
    }
    let Some(composite) = &proto.composite_constraint else { return Ok(all(Vec::new())) };
    let parts = composite.child_constraints.iter().map(read).collect::<Result<Vec<_>, _>>()?;
    match composite.composite_type() {
        CompositeType::And => Ok(all(parts)),
        CompositeType::Or if parts.is_empty() => {
            refuse("a constraint has an `or` of nothing, which no node can meet")
        }
        CompositeType::Or => Ok(Constraint::Any(parts)),
        CompositeType::DelayedOr => refuse(
            "no manager serves a constraint with `delayedOr`; use `or`, or ask again with the next choice",
        ),
    }
}

/// `None` if every node would meet it.
fn constraint(proto: Option<&PlacementConstraintProto>) -> Result<Option<Constraint>, Refusal> {
    let constraint = Constraint::all(proto.map(read).transpose()?);
    if constraint.as_ref().is_some_and(|all| all.conditions().len() > Constraint::MOST_CONDITIONS) {
        return refuse(format!("a constraint may have {} conditions", Constraint::MOST_CONDITIONS));
    }
    Ok(constraint)
}

impl From<&Constraint> for PlacementConstraintProto {
    fn from(constraint: &Constraint) -> Self {
        let simple = |scope: Scope, kind: TargetType, key: String, target_values: Vec<String>| {
            SimplePlacementConstraintProto {
                scope: scope.as_str().to_owned(),
                target_expressions: vec![PlacementConstraintTargetProto {
                    target_type: kind.into(),
                    target_key: Some(key),
                    target_values,
                }],
                min_cardinality: Some(1),
                max_cardinality: Some(i32::MAX),
                attribute_op_code: Some(NodeAttributeOpCodeProto::NoOp.into()),
            }
        };
        let composite = |kind: CompositeType, parts: &[Constraint]| {
            let all = CompositePlacementConstraintProto {
                composite_type: kind.into(),
                child_constraints: parts.iter().map(Into::into).collect(),
            };
            Self { simple_constraint: None, composite_constraint: Some(all) }
        };
        let simple = match constraint {
            Constraint::All(parts) => return composite(CompositeType::And, parts),
            Constraint::Any(parts) => return composite(CompositeType::Or, parts),
            Constraint::Cardinality(wanted) => SimplePlacementConstraintProto {
                min_cardinality: int(wanted.least),
                max_cardinality: int(wanted.most.unwrap_or(u32::MAX)),
                ..simple(
                    wanted.scope,
                    TargetType::AllocationTag,
                    wanted.namespace.to_string(),
                    tag_list(&wanted.tags),
                )
            },
            Constraint::Attribute { key, values, is_among } => {
                let operation = if *is_among {
                    NodeAttributeOpCodeProto::Eq
                } else {
                    NodeAttributeOpCodeProto::Ne
                };
                SimplePlacementConstraintProto {
                    attribute_op_code: Some(operation.into()),
                    ..simple(
                        Scope::Node,
                        TargetType::NodeAttribute,
                        key.to_string(),
                        values.iter().cloned().collect(),
                    )
                }
            }
            Constraint::Partition(label) => simple(
                Scope::Node,
                TargetType::NodeAttribute,
                PARTITION_KEY.to_owned(),
                vec![label.to_string()],
            ),
        };
        Self { simple_constraint: Some(simple), composite_constraint: None }
    }
}

impl Wire for SchedulingRequest {
    type Proto = SchedulingRequestProto;

    fn to_proto(&self, types: &ResourceTypes) -> SchedulingRequestProto {
        let guaranteed = Some(ExecutionTypeProto::Guaranteed.into());
        SchedulingRequestProto {
            allocation_request_id: Some(self.key.id),
            priority: priority(self.key.priority),
            execution_type: Some(ExecutionTypeRequestProto {
                execution_type: guaranteed,
                enforce_execution_type: Some(false),
            }),
            allocation_tags: tag_list(&self.tags),
            resource_sizing: Some(ResourceSizingProto {
                num_allocations: int(self.count),
                resources: Some(self.size.to_proto(types)),
            }),
            placement_constraint: self.constraint.as_ref().map(Into::into),
        }
    }

    fn from_proto(proto: SchedulingRequestProto, types: &ResourceTypes) -> Result<Self, Refusal> {
        if proto.execution_type.unwrap_or_default().execution_type()
            != ExecutionTypeProto::Guaranteed
        {
            return refuse("a scheduling request can only be for guaranteed containers");
        }
        let key = RequestKey {
            priority: proto.priority.unwrap_or_default().priority(),
            id: proto.allocation_request_id(),
        };
        let sizing = present(proto.resource_sizing, "a scheduling request's sizing")?;
        Ok(SchedulingRequest {
            key,
            count: in_range(sizing.num_allocations(), "a request's number of containers")?,
            size: Resources::from_proto(present(sizing.resources, "a request's size")?, types)?,
            tags: allocation_tags(&proto.allocation_tags)?,
            constraint: constraint(proto.placement_constraint.as_ref())?,
        })
    }
}

impl Wire for RejectedRequest {
    type Proto = RejectedSchedulingRequestProto;

    fn to_proto(&self, types: &ResourceTypes) -> Self::Proto {
        let reason = if self.is_by_limit {
            RejectionReasonProto::RrpCouldNotScheduleOnNode
        } else {
            RejectionReasonProto::RrpCouldNotPlaceOnNode
        };
        RejectedSchedulingRequestProto {
            reason: reason.into(),
            request: self.request.to_proto(types),
        }
    }

    fn from_proto(proto: Self::Proto, types: &ResourceTypes) -> Result<Self, Refusal> {
        let is_by_limit = proto.reason() == RejectionReasonProto::RrpCouldNotScheduleOnNode;
        Ok(RejectedRequest { request: Wire::from_proto(proto.request, types)?, is_by_limit })
    }
}

impl RegisterApplicationMasterRequestProto {
    /// As in Hadoop, an entry that has no tags binds nothing.
    pub fn constraints(&self) -> Result<Vec<TagConstraint>, Refusal> {
        let mut all = Vec::new();
        for entry in
            self.placement_constraints.iter().filter(|entry| !entry.allocation_tags.is_empty())
        {
            let tags = allocation_tags(&entry.allocation_tags)?;
            all.extend(
                constraint(entry.placement_constraint.as_ref())?
                    .map(|constraint| TagConstraint { tags, constraint }),
            );
        }
        Ok(all)
    }
}
