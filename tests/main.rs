//! End-to-end tests: the real binary against real sockets on loopback.

mod browser;
mod cache;
mod commands;
mod engine;
mod examples;
mod http;
mod identity;
mod jobs;
mod prompt;
mod proxies;
mod support;
