//! End-to-end tests: the real binary against real sockets on loopback.

mod browser;
mod cache;
mod commands;
mod databases;
mod engine;
mod examples;
mod feeds;
mod files;
mod genspider;
mod http;
mod identity;
mod jobs;
mod large_json;
mod manual;
mod markdown;
mod pipelines;
mod prompt;
mod proxies;
mod requests;
mod rules;
mod sitemaps;
mod spider_files;
mod support;
mod templates;
mod values;
mod verdict;
