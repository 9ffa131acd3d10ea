//! One policy a file. `Downloader::new` puts them in order.

pub mod auth;
pub mod cookies;
pub mod gate;
pub mod headers;
pub mod http_error;
pub mod meta_refresh;
pub mod offsite;
pub mod origins;
pub mod proxies;
pub mod redirect;
pub mod referrer;
pub mod retry;
pub mod robots;
pub mod user_agent;
pub mod walls;
