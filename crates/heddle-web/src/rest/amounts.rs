//! Amounts of resources, in replies and in requests.

use heddle_model::{PartitionUsage, ResourceTypes, Resources};
use heddle_wire::convert::Wire;
use heddle_wire::proto::{ResourceInformationProto, ResourceProto};

use crate::answer::Failure;
use crate::input::Field;
use crate::response_body::{ResponseBody, list, object};

pub fn resources(amounts: &Resources, types: &ResourceTypes) -> ResponseBody {
    let each = types.all().iter().enumerate().map(|(index, kind)| {
        object! {
            "attributes": object! {},
            "maximumAllocation": i64::MAX,
            "minimumAllocation": 0,
            "name": &kind.name,
            "resourceType": "COUNTABLE",
            "units": &kind.unit,
            "value": amounts.get(index),
        }
    });
    object! {
        "memory": amounts.memory,
        "vCores": amounts.vcores,
        "resourceInformations": object! { "resourceInformation": list(each) },
    }
}

/// A map's entries, one for each type.
pub fn by_name(amounts: &Resources, types: &ResourceTypes) -> impl Iterator<Item = ResponseBody> {
    let each = types.all().iter().enumerate();
    each.map(|(index, kind)| object! { "key": &kind.name, "value": amounts.get(index).to_string() })
}

/// `limit` gives the limit on AMs in a partition.
pub fn usages(
    partitions: &[PartitionUsage],
    limit: impl Fn(&PartitionUsage) -> Resources,
    types: &ResourceTypes,
) -> ResponseBody {
    let each = partitions.iter().map(|usage| {
        object! {
            "partitionName": &usage.label,
            "used": resources(&(&usage.allocated + &usage.reserved), types),
            "reserved": resources(&usage.reserved, types),
            "pending": resources(&usage.pending, types),
            "amUsed": resources(&usage.masters, types),
            "amLimit": resources(&limit(usage), types),
            "userAmLimit": resources(&Resources::default(), types),
        }
    });
    object! { "resourceUsagesByPartition": list(each) }
}

pub fn read(field: Field, types: &ResourceTypes) -> Result<Resources, Failure> {
    let custom = field.get("resourceInformations").get("resourceInformation").items().map(|item| {
        let (value, units) = (item.get("value").parse()?, item.get("units").text());
        Ok(ResourceInformationProto { key: item.get("name").required()?, value, units })
    });
    field.get("memory").required()?;
    let proto = ResourceProto {
        memory: field.get("memory").parse()?,
        virtual_cores: field.get("vCores").parse()?,
        resource_value_map: custom.collect::<Result<_, Failure>>()?,
    };
    Ok(Resources::from_proto(proto, types)?)
}
