//! The calls of clients, AMs and nodes. Each finds its owners, and takes them through their rules.

mod clients;
mod masters;
mod nodes;
