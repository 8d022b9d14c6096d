mod descriptors;
mod stock;
