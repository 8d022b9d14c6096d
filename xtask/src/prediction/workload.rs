//! Three minutes of submissions that are more than the cluster can take as they come.

use heddle_interop::FAIR_SCHEDULER;

const APPS: u32 = 60;
const SUBMISSIONS_END: u32 = 180;
const QUEUES: [&str; 3] = ["batch", "etl", "web"];
const USERS: [&str; 4] = ["ana", "bo", "cy", "di"];

const CAPACITY: &str = r#"[properties]
"yarn.resourcemanager.scheduler.monitor.enable" = "true"
"yarn.scheduler.capacity.maximum-am-resource-percent" = "0.1"
"yarn.scheduler.capacity.user-limit-factor" = "2"
"yarn.scheduler.capacity.root.queues" = "batch,etl,web"
"yarn.scheduler.capacity.root.batch.capacity" = "50"
"yarn.scheduler.capacity.root.etl.capacity" = "30"
"yarn.scheduler.capacity.root.etl.maximum-capacity" = "50"
"yarn.scheduler.capacity.root.web.capacity" = "20"
"#;

const FAIR: &str = r#"allocations = '''
<allocations>
  <queue name="batch"><weight>5</weight><maxRunningApps>4</maxRunningApps></queue>
  <queue name="etl"><weight>3</weight><maxRunningApps>4</maxRunningApps><maxResources>50%</maxResources></queue>
  <queue name="web"><weight>2</weight><maxRunningApps>4</maxRunningApps></queue>
  <defaultFairSharePreemptionTimeout>10</defaultFairSharePreemptionTimeout>
</allocations>
'''

[properties]
"yarn.scheduler.fair.preemption" = "true"
"#;

/// What the second configuration has in place of the first's: other shares and limits, and no preemption.
const PROPOSAL: [(&str, &str); 8] = [
    ("monitor.enable\" = \"true", "monitor.enable\" = \"false"),
    ("percent\" = \"0.1", "percent\" = \"0.06"),
    ("batch.capacity\" = \"50", "batch.capacity\" = \"30"),
    ("web.capacity\" = \"20", "web.capacity\" = \"40"),
    ("preemption\" = \"true", "preemption\" = \"false"),
    ("<weight>5<", "<weight>1<"),
    ("<maxRunningApps>4<", "<maxRunningApps>2<"),
    ("<maxResources>50%", "<maxResources>35%"),
];
const NODES: &str = "\n[[nodes]]\ncount = 10\nmemory = 16384\nvcores = 16\n";

/// Long tasks on a cluster with room for all, so that any manager gives them the same.
pub fn steady() -> String {
    let app = |number: u32| {
        format!(
            "\n[[apps]]\nname = \"job{number}\"\nat = \"{number}s\"\nuser = \"{}\"\nqueue = \"batch\"\n\
             am = {{ memory = 1024 }}\ntasks = [{{ count = {number}, memory = 2048, duration = \"300s\" }}]\n",
            USERS[number as usize % USERS.len()]
        )
    };
    CAPACITY.to_owned() + NODES + &String::from_iter((1..=6).map(app))
}

pub fn scenario(is_fair: bool, is_proposal: bool, seed: u64) -> String {
    let mut text = if is_fair {
        format!("{FAIR}{:?} = {:?}\n", FAIR_SCHEDULER.0, FAIR_SCHEDULER.1)
    } else {
        CAPACITY.to_owned()
    };
    for (old, new) in PROPOSAL.iter().filter(|_| is_proposal) {
        text = text.replace(old, new);
    }
    text += NODES;
    let mut random = fastrand::Rng::with_seed(seed);
    for app in 1..=APPS {
        // Most are small, and a few take much of the cluster.
        let count = if random.u32(..5) == 0 { random.u32(25..=60) } else { random.u32(2..=12) };
        text += &format!(
            "\n[[apps]]\nname = \"job{app}\"\nat = \"{}s\"\nuser = \"{}\"\nqueue = \"{}\"\n\
             am = {{ memory = 1024 }}\n\
             tasks = [{{ count = {count}, memory = {}, duration = \"{}s\" }}]\n",
            random.u32(1..=SUBMISSIONS_END),
            USERS[random.usize(..USERS.len())],
            QUEUES[random.usize(..QUEUES.len())],
            1024 * random.u32(1..=3),
            random.u32(10..=40),
        );
    }
    text
}
