//! The production mix: which nodes and queues a cluster has, and which jobs come to it.

use std::ops::Range;

use fastrand::Rng;
use heddle_model::{Label, ResourceType, ResourceTypes, Resources};

use crate::shape::{FAN_OUT, Shape};

pub const GPU: &str = "yarn.io/gpu";
pub const GPUS_ON_A_NODE: i64 = 8;
/// The parent of the queues that are made on demand.
pub const ON_DEMAND: &str = "adhoc";
/// The parent of the queues that have the GPUs.
pub const GPU_TEAM: &str = "ml";

/// All numbers but the seed are percentages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mix {
    pub seed: u64,
    /// Of the nodes and of the jobs, for [`Partition::Batch`] and [`Partition::Gpu`].
    pub batch: usize,
    pub gpu: usize,
    /// Of the jobs outside the GPUs' partition. The rest are like MapReduce.
    pub spark: usize,
    /// Of the jobs in the default partition, those that go to a queue made on demand.
    pub on_demand: usize,
    /// Of the leaves, those that hold a user to the queue's guarantee.
    pub limited: usize,
    /// How long tasks run, against the production mix.
    pub task_length: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Partition {
    Default,
    /// It lends its idle room to requests that have no label.
    Batch,
    Gpu,
}

/// Tasks that are asked for together, once those of the stage before have all had a container.
pub struct Stage {
    pub priority: i32,
    pub size: Resources,
    /// For each task, the numbers of the nodes that have its data.
    pub tasks: Vec<Vec<usize>>,
    pub task_life: Range<u64>,
}

pub struct Job {
    pub is_spark: bool,
    /// Whether a workflow starts it at a fixed time, together with others.
    pub is_scheduled: bool,
    pub queue: String,
    pub partition: Partition,
    pub stages: Vec<Stage>,
}

pub fn gpu_leaf(number: usize) -> String {
    format!("g{number}")
}

pub fn gpu_task() -> Resources {
    Resources::new(8192, 4).with(2, 1)
}

impl Partition {
    pub fn label(self) -> Label {
        match self {
            Partition::Default => Label::default(),
            Partition::Batch => "batch".into(),
            Partition::Gpu => "gpu".into(),
        }
    }
}

impl Mix {
    pub const PRODUCTION: Mix = Mix {
        seed: 1,
        batch: 20,
        gpu: 10,
        spark: 40,
        on_demand: 10,
        limited: 20,
        task_length: 100,
    };
    /// Most jobs are like Spark, and more of them need GPUs.
    pub const SECOND: Mix =
        Mix { seed: 2, batch: 10, gpu: 20, spark: 70, on_demand: 25, limited: 10, task_length: 70 };
    /// Most jobs are like MapReduce, with longer tasks, and more users are at their limits.
    pub const THIRD: Mix =
        Mix { seed: 3, batch: 30, gpu: 5, spark: 15, on_demand: 5, limited: 40, task_length: 150 };

    pub fn types() -> ResourceTypes {
        ResourceTypes::new([ResourceType { name: GPU.to_owned(), unit: String::new() }])
    }

    /// The partition of the `number`th of `all` nodes, or of as many places for jobs.
    pub fn partition_of(&self, number: usize, all: usize) -> Partition {
        match (all - 1 - number) * 100 / all {
            percent if percent < self.gpu => Partition::Gpu,
            percent if percent < self.gpu + self.batch => Partition::Batch,
            _ => Partition::Default,
        }
    }

    pub fn is_limited(&self, leaf: usize) -> bool {
        leaf * self.limited % 100 < self.limited
    }

    /// The jobs that run one after another in the `place`th place. They are the same in every run.
    pub fn jobs(self, shape: Shape, place: usize) -> impl Iterator<Item = Job> {
        let mut random = Rng::with_seed(self.seed << 32 | place as u64);
        std::iter::repeat_with(move || self.draw(shape, place, &mut random))
    }

    fn draw(&self, shape: Shape, place: usize, random: &mut Rng) -> Job {
        let partition = self.partition_of(place, shape.apps);
        let is_spark = partition == Partition::Gpu || random.usize(..100) < self.spark;
        let is_training = place.is_multiple_of(2);
        let queue = if partition == Partition::Gpu {
            let leaf = random.usize(..FAN_OUT / 2) + if is_training { FAN_OUT / 2 } else { 0 };
            format!("root.{GPU_TEAM}.{}", gpu_leaf(leaf))
        } else if partition == Partition::Default && random.usize(..100) < self.on_demand {
            format!("root.{ON_DEMAND}.p{}", random.usize(..5 * shape.users))
        } else {
            shape.queue_of(random.usize(..shape.leaves()))
        };
        // A request with a label names no host, and the data is on the nodes that have none.
        let with_data = shape.nodes * (100 - self.gpu - self.batch) / 100;
        let copies = if partition == Partition::Default { 3 } else { 0 };
        let (executors, maps) = (random.usize(16..64), random.usize(200..900));
        let mut stage = |priority, size, count, copies, seconds: Range<u64>| {
            let hosts = |_| Vec::from_iter((0..copies).map(|_| random.usize(..with_data)));
            let [least, most] = [seconds.start, seconds.end].map(|s| s * 10 * self.task_length);
            Stage { priority, size, tasks: (0..count).map(hosts).collect(), task_life: least..most }
        };
        // Long training takes every GPU that it can get, so each wave of short jobs needs preemption.
        let stages = if partition == Partition::Gpu && is_training {
            vec![stage(1, gpu_task(), 2 * executors, 0, 300..900)]
        } else if partition == Partition::Gpu {
            vec![stage(1, gpu_task(), executors / 8, 0, 3..10)]
        } else if is_spark {
            vec![stage(1, Resources::new(8192, 4), executors, copies, 15..45)]
        } else {
            vec![
                stage(20, Resources::new(2048, 1), maps, copies, 3..15),
                stage(10, Resources::new(4096, 1), maps / 20, 0, 5..20),
            ]
        };
        let is_scheduled = partition == Partition::Gpu && !is_training;
        Job { is_spark, is_scheduled, queue, partition, stages }
    }
}
