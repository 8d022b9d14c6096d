mod descriptors;
mod install;
mod local;
mod spark;
mod stock;
