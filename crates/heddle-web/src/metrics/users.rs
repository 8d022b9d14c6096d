//! The beans of each user in each queue, once they have had an application there or below it.

use std::collections::BTreeMap;

use heddle_manager::UserCounts;
use heddle_model::{Label, QueueCounts, QueueDetail, QueuePath, Resources, UserLoad, UserName};

use super::bean::Bean;
use super::metric::attributes;
use super::queue_series::LOAD;
use super::queues::{self, path_keys};
use crate::response_body::object;

#[derive(Default)]
struct Figures {
    load: UserLoad,
    counts: QueueCounts,
    /// What the user's AMs have of the default partition. As in Hadoop, only a leaf counts it.
    masters: Resources,
}

fn sums<'a>(
    details: &'a BTreeMap<QueuePath, QueueDetail>,
    counts: &'a UserCounts,
) -> BTreeMap<(&'a str, &'a UserName), Figures> {
    let mut sums = BTreeMap::<_, Figures>::new();
    for ((leaf, user), counts) in counts {
        // A queue that was made on demand may have gone.
        for queue in leaf.upward().filter(|queue| details.contains_key(*queue)) {
            sums.entry((queue, user)).or_default().counts.add(counts);
        }
    }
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

/// Each bean is made when it is asked for.
pub fn beans<'a>(
    hostname: &str,
    details: &'a BTreeMap<QueuePath, QueueDetail>,
    counts: &'a UserCounts,
    ages: &[u32],
    is_fair: bool,
) -> impl Iterator<Item = Bean> {
    sums(details, counts).into_iter().flat_map(move |((queue, user), sum)| {
        let Figures { mut load, counts, masters } = sum;
        let keys = [path_keys(&queue.into()), vec![("user".to_owned(), user.to_string())]].concat();
        let tags = object! {
            "tag.Queue": queue,
            "tag.User": user,
            "tag.Context": "yarn",
            "tag.Hostname": hostname,
        };
        let main = attributes(LOAD, load.partitions.entry(Label::default()).or_default());
        let own = tags.clone().and(main).and(queues::counts(&counts, ages)).and(object! {
            "ActiveApplications": load.asking_apps,
            "UsedAMResourceMB": (!is_fair).then_some(masters.memory),
            "UsedAMResourceVCores": (!is_fair).then_some(masters.vcores),
        });
        let mut beans = vec![Bean::of_manager("QueueMetrics", keys.clone(), own)];
        for (label, partition) in &load.partitions {
            let keys = [vec![("partition".to_owned(), label.to_string())], keys.clone()].concat();
            let own = object! { "tag.Partition": label }
                .and(tags.clone())
                .and(attributes(LOAD, partition));
            beans.push(Bean::of_manager("PartitionQueueMetrics", keys, own));
        }
        beans
    })
}
