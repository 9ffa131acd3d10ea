//! Finding spider files, and reading, checking and compiling them.
//!
//! `file` and `node` turn TOML into a tree that remembers where everything was written, and `keys` says what each
//! table may hold. `load` then builds a [`Spider`], with one file here for each part of the language.

mod args;
mod bindings;
mod callbacks;
mod checks;
mod compiler;
mod error;
mod extends;
mod file;
mod filters;
mod keys;
mod lints;
mod load;
mod middlewares;
mod node;
mod pipelines;
mod project;
mod render;
mod requests;
mod rules;
mod schema;
mod settings;
mod values;

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Map, Value};

pub use self::checks::{Expect, SpiderTest};
pub use self::error::LoadError;
pub use self::project::{Project, SpiderFile};
pub use self::schema::schema;
use crate::extract::Extractor;
use crate::model::{Middlewares, Name};
use crate::pipeline::StageSpec;
use crate::settings::Settings;
use crate::stats::Stats;

/// A spider that is ready to run.
#[non_exhaustive]
pub struct Spider {
    /// Its name.
    pub name: Name,
    /// What it is for.
    pub description: Option<String>,
    /// The folder of its file, where its `exec` programs run.
    pub folder: PathBuf,
    /// The folder of its project.
    pub root: PathBuf,
    /// Its arguments, given or default.
    pub args: Map<String, Value>,
    /// Its settings, with the project's under them and the command line's over them.
    pub settings: Arc<Settings>,
    /// The counters of its crawl, which its middlewares add to.
    pub stats: Arc<Stats>,
    /// Hosts in lower case, perhaps with a port. None is any host.
    pub allowed_domains: Vec<String>,
    /// Its starts, callbacks, rules and sitemaps.
    pub extractor: Arc<Extractor>,
    /// Its `[[middlewares]]`.
    pub middlewares: Middlewares,
    /// Its `[[pipelines]]`.
    pub pipelines: Vec<StageSpec>,
    /// Its `[expect]`.
    pub expect: Expect,
    /// Its `[[tests]]`.
    pub tests: Vec<SpiderTest>,
}

/// What the command line adds to a spider file.
#[derive(Clone, Debug, Default)]
pub struct LoadOptions {
    /// Each `-a NAME=VALUE`.
    pub args: Vec<(String, String)>,
    /// Each `-s NAME=VALUE`.
    pub settings: Vec<(String, String)>,
    /// Whether the spider may run programs.
    pub allow_exec: bool,
    /// Load pages in a browser, unless their request says `render = false`.
    pub render: bool,
    /// The list of `--urls`, which takes the place of the spider's starts.
    #[doc(hidden)]
    pub urls: Option<Arc<[crate::parse::ListedUrl]>>,
    /// Do without required arguments, environment variables and `allow_exec`, as the spider will only be checked.
    pub lenient: bool,
}
