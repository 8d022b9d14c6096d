//! The beans of each user in each queue, while they have applications there or below it.

use std::collections::BTreeMap;

use heddle_model::{Label, PartitionLoad, QueueDetail, QueuePath, Resources, UserLoad, UserName};

use super::bean::Bean;
use super::queues::{held_and_wanted, path_keys};
use crate::response_body::{ResponseBody, object};

#[derive(Default)]
struct Figures {
    load: UserLoad,
    /// What the user's AMs have of the default partition. As in Hadoop, only a leaf counts it.
    masters: Resources,
}

fn sums(details: &BTreeMap<QueuePath, QueueDetail>) -> BTreeMap<(&str, &UserName), Figures> {
    let mut sums = BTreeMap::<_, Figures>::new();
    for (leaf, detail) in details {
        for user in &detail.users {
            for queue in leaf.upward() {
                let sum = sums.entry((queue, &user.name)).or_default();
                sum.load.add(&user.load);
                if queue == leaf.as_str() {
                    sum.masters += &user.partitions[0].masters;
                }
            }
        }
    }
    sums
}

fn figures(load: &PartitionLoad) -> ResponseBody {
    held_and_wanted(&load.usage, load.pending_containers, &load.pending)
}

/// Each bean is made when it is asked for.
pub fn beans(
    hostname: &str,
    details: &BTreeMap<QueuePath, QueueDetail>,
    is_fair: bool,
) -> impl Iterator<Item = Bean> {
    sums(details).into_iter().flat_map(move |((queue, user), Figures { mut load, masters })| {
        let keys = [path_keys(&queue.into()), vec![("user".to_owned(), user.to_string())]].concat();
        let tags = object! {
            "tag.Queue": queue,
            "tag.User": user,
            "tag.Context": "yarn",
            "tag.Hostname": hostname,
        };
        let main = figures(load.partitions.entry(Label::default()).or_default());
        let own = tags.clone().and(main).and(object! {
            "ActiveApplications": load.asking_apps,
            "AppsPending": load.pending_apps,
            "AppsRunning": load.running_apps,
            "UsedAMResourceMB": (!is_fair).then_some(masters.memory),
            "UsedAMResourceVCores": (!is_fair).then_some(masters.vcores),
        });
        let mut beans = vec![Bean::of_manager("QueueMetrics", keys.clone(), own)];
        for (label, partition) in &load.partitions {
            let keys = [vec![("partition".to_owned(), label.to_string())], keys.clone()].concat();
            let own = object! { "tag.Partition": label }.and(tags.clone()).and(figures(partition));
            beans.push(Bean::of_manager("PartitionQueueMetrics", keys, own));
        }
        beans
    })
}
