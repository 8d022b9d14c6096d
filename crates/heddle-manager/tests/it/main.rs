mod access;
mod attempts;
mod cluster;
mod containers;
mod nodes;
mod queues;
mod random;
