//! Puts one load on Heddle and on stock Hadoop over real RPC, and measures each as a process.

pub mod access;
pub mod conf;
pub mod echo;
pub mod figures;
pub mod load;
pub mod measures;
pub mod mix;
pub mod plan;
pub mod shape;
pub mod subject;
