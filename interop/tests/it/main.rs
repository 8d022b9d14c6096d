mod descriptors;
mod install;
mod local;
mod spark;
mod spark_sharing;
mod stock;
