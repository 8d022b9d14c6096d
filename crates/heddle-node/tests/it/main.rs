mod cluster;
mod launch;
mod lifecycle;
mod localize;
mod logs;
mod processes;
mod resize;
mod tokens;
