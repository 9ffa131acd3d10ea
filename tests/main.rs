//! End-to-end tests: the real binary against real sockets on loopback.

mod commands;
mod engine;
mod jobs;
mod support;
