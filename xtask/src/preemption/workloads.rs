//! A cluster that is full of small containers, and large requests in the queues that it starves.

use heddle_interop::FAIR_SCHEDULER;

/// The size of a victim, in MiB. Every node is full of these when the starved applications come.
pub const VICTIM_MEMORY: i64 = 1024;
pub const VICTIM_APP: &str = "hog";
/// When the starved applications come, in seconds.
pub const STARVED_AT: u64 = 30;
pub const END: u64 = 360;

const NODES: i64 = 10;
const NODE_MEMORY: i64 = 16384;

#[derive(Clone, Copy)]
pub enum Setup {
    Capacity,
    /// With the setting by which stock clears the nodes that a starved request has reserved.
    CapacityReserved,
    Fair,
}

pub const SETUPS: [Setup; 3] = [Setup::Capacity, Setup::CapacityReserved, Setup::Fair];

pub struct Workload {
    pub name: &'static str,
    /// Each starved application's queue, containers and their MiB. All are within its share.
    pub starved: &'static [(&'static str, usize, i64)],
}

pub const WORKLOADS: [Workload; 3] = [
    Workload { name: "one large", starved: &[("etl", 1, 8192)] },
    Workload { name: "many", starved: &[("etl", 12, 4096)] },
    Workload { name: "two queues", starved: &[("etl", 6, 6144), ("web", 10, 3072)] },
];

const ALLOCATIONS: &str = r#"allocations = '''
<allocations>
  <queue name="batch"/>
  <queue name="etl"/>
  <queue name="web"/>
  <defaultFairSharePreemptionTimeout>5</defaultFairSharePreemptionTimeout>
  <defaultFairSharePreemptionThreshold>1</defaultFairSharePreemptionThreshold>
</allocations>
'''
"#;

const CAPACITY: &str = r#"[properties]
"yarn.resourcemanager.scheduler.monitor.enable" = "true"
"yarn.scheduler.capacity.schedule-asynchronously.enable" = "false"
"yarn.scheduler.capacity.maximum-am-resource-percent" = "1"
"yarn.scheduler.capacity.user-limit-factor" = "10"
"yarn.scheduler.capacity.root.queues" = "batch,etl,web"
"yarn.scheduler.capacity.root.batch.capacity" = "34"
"yarn.scheduler.capacity.root.etl.capacity" = "33"
"yarn.scheduler.capacity.root.web.capacity" = "33"
"#;

const RESERVED: &str =
    "yarn.resourcemanager.monitor.capacity.preemption.select_based_on_reserved_containers";

impl Setup {
    pub fn name(self) -> &'static str {
        match self {
            Setup::Capacity => "Capacity",
            Setup::CapacityReserved => "Capacity reserved",
            Setup::Fair => "Fair",
        }
    }

    /// Preemption is on, at Hadoop's default pace.
    fn settings(self) -> String {
        match self {
            Setup::Capacity => CAPACITY.to_owned(),
            Setup::CapacityReserved => format!("{CAPACITY}\"{RESERVED}\" = \"true\"\n"),
            Setup::Fair => format!(
                "{ALLOCATIONS}\n[properties]\n{:?} = {:?}\n\
                 \"yarn.scheduler.fair.preemption\" = \"true\"\n",
                FAIR_SCHEDULER.0, FAIR_SCHEDULER.1
            ),
        }
    }
}

impl Workload {
    pub fn scenario(&self, setup: Setup) -> String {
        let app = |name: &str, queue: &str, at: u64, count: i64, memory: i64| {
            format!(
                "\n[[apps]]\nname = \"{name}\"\nuser = \"ana\"\nqueue = \"{queue}\"\n\
                 at = \"{at}s\"\ntasks = [{{ count = {count}, memory = {memory}, vcores = 1 }}]\n"
            )
        };
        let slots = NODES * NODE_MEMORY / VICTIM_MEMORY;
        let mut text = setup.settings();
        text += &format!("\n[[nodes]]\ncount = {NODES}\nmemory = {NODE_MEMORY}\nvcores = 16\n");
        text += &app(VICTIM_APP, "batch", 1, 2 * slots, VICTIM_MEMORY);
        for &(queue, count, memory) in self.starved {
            text += &app(queue, queue, STARVED_AT, count as i64, memory);
        }
        text += &format!("\n[[expect]]\nat = \"{}s\"\ncontainers = {slots}\n", STARVED_AT - 1);
        // The run lasts until its last expectation.
        text + &format!(
            "\n[[expect]]\nat = \"{END}s\"\napp = \"{VICTIM_APP}\"\nstate = \"RUNNING\"\n"
        )
    }
}
