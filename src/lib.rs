//! A web crawler driven by declarative TOML spider files.

pub mod base;
pub mod cli;
pub mod document;
pub mod download;
pub mod engine;
pub mod extract;
pub mod feed;
pub mod frontier;
pub mod infer;
pub mod pipeline;
pub mod practice;
pub mod spider;
