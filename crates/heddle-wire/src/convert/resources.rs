//! Amounts of resources, and the list of their types.

use heddle_model::{
    Refusal, RefusalKind, ResourceProfiles, ResourceType, ResourceTypes, Resources,
};

use super::Wire;
use crate::proto::*;

const LARGEST: i64 = Resources::LARGEST_AMOUNT;

impl Wire for Resources {
    type Proto = ResourceProto;

    fn to_proto(&self, types: &ResourceTypes) -> ResourceProto {
        let custom = types.all().iter().zip(self.amounts()).skip(2);
        let entry = |(kind, amount): (&ResourceType, i64)| ResourceInformationProto {
            key: kind.name.clone(),
            value: Some(amount),
            units: Some(kind.unit.clone()),
        };
        ResourceProto {
            memory: Some(self.memory),
            virtual_cores: Some(self.vcores.clamp(i32::MIN.into(), i32::MAX.into()) as i32),
            resource_value_map: custom.filter(|(_, amount)| *amount != 0).map(entry).collect(),
        }
    }

    fn from_proto(proto: ResourceProto, types: &ResourceTypes) -> Result<Resources, Refusal> {
        let refuse = |message| RefusalKind::InvalidResourceRequest.because(message);
        let bounded = |amount: &i64| (-LARGEST..=LARGEST).contains(amount);
        if !bounded(&proto.memory()) {
            return Err(refuse(format!("{} MiB of memory is out of range", proto.memory())));
        }
        let mut resources = Resources::new(proto.memory(), proto.virtual_cores().into());
        for entry in custom_entries(&proto) {
            let name = &entry.key;
            let index = types.index_of(name).ok_or_else(|| {
                refuse(format!(
                    "the cluster has no resource type {name:?}; declare it in resource-types.xml"
                ))
            })?;
            let amount = amount(entry, &types.all()[index]).filter(bounded).ok_or_else(|| {
                let (value, unit) = (entry.value(), entry.units());
                refuse(format!("{value}{unit} of {name} is out of range or in an unknown unit"))
            })?;
            resources = resources.with(index, amount);
        }
        Ok(resources)
    }
}

impl Wire for ResourceProfiles {
    type Proto = ResourceProfilesProto;

    fn to_proto(&self, types: &ResourceTypes) -> ResourceProfilesProto {
        let entry = |(name, size): (&String, &Resources)| ResourceProfileEntry {
            name: name.clone(),
            resources: size.to_proto(types),
        };
        ResourceProfilesProto { resource_profiles_map: self.iter().map(entry).collect() }
    }

    fn from_proto(proto: ResourceProfilesProto, types: &ResourceTypes) -> Result<Self, Refusal> {
        let entries = proto.resource_profiles_map.into_iter();
        Ok(entries.map(|entry| (entry.name, reported(Some(entry.resources), types))).collect())
    }
}

/// Amounts that the manager states, such as sums and limits. These have no bound, and a reader
/// that does not know a type still wants the others.
pub fn reported(proto: Option<ResourceProto>, types: &ResourceTypes) -> Resources {
    let proto = proto.unwrap_or_default();
    let plain = Resources::new(proto.memory(), proto.virtual_cores().into());
    let known = custom_entries(&proto).filter_map(|entry| {
        let index = types.index_of(&entry.key)?;
        Some((index, amount(entry, &types.all()[index])?))
    });
    known.fold(plain, |resources, (index, amount)| resources.with(index, amount))
}

/// Java repeats memory and vcores in the list, and reads them only from their own fields.
fn custom_entries(proto: &ResourceProto) -> impl Iterator<Item = &ResourceInformationProto> {
    proto.resource_value_map.iter().filter(|entry| {
        entry.value() != 0 && ![ResourceTypes::MEMORY, ResourceTypes::VCORES].contains(&&*entry.key)
    })
}

fn amount(entry: &ResourceInformationProto, kind: &ResourceType) -> Option<i64> {
    kind.convert(entry.value(), entry.units.as_deref().unwrap_or(&kind.unit))
}

impl From<&ResourceTypes> for GetAllResourceTypeInfoResponseProto {
    fn from(types: &ResourceTypes) -> Self {
        let info = |kind: &ResourceType| ResourceTypeInfoProto {
            name: kind.name.clone(),
            units: Some(kind.unit.clone()),
            r#type: Some(ResourceTypesProto::Countable.into()),
        };
        Self { resource_type_info: types.all().iter().map(info).collect() }
    }
}

impl From<GetAllResourceTypeInfoResponseProto> for ResourceTypes {
    fn from(response: GetAllResourceTypeInfoResponseProto) -> ResourceTypes {
        let built_in = ResourceTypes::default();
        let all = response.resource_type_info.into_iter();
        let custom = all.filter(|info| built_in.index_of(&info.name).is_none());
        ResourceTypes::new(
            custom
                .map(|info| ResourceType { unit: info.units.unwrap_or_default(), name: info.name }),
        )
    }
}
