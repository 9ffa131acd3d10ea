//! Projects, and the spider files in them.

use std::fs;
use std::path::{Path, PathBuf};

use include_dir::{Dir, DirEntry};

use super::error::{LoadError, Result};
use super::file::{BUNDLED, FilePath};
use super::node::Node;
use super::{LoadOptions, Spider, load, settings};
use crate::settings::Settings;
use crate::template::Diagnostic;

pub const PROJECT_FILE: &str = "crawl.toml";
const SPIDERS: &str = "spiders";
/// A bound for folders that are linked into themselves.
const MAX_FOLDER_DEPTH: usize = 16;

/// The nearest folder upward that holds `crawl.toml` or `spiders/`; without one, the bundled examples.
#[derive(Clone, Debug)]
pub struct Project {
    root: Option<PathBuf>,
}

/// A spider file that has not been checked yet.
#[derive(Clone, Debug)]
pub struct SpiderFile {
    /// Its `name`, or else the stem of its file name.
    pub name: String,
    pub(super) file: FilePath,
}

impl SpiderFile {
    fn new(file: FilePath) -> Self {
        let declared = file.parse().ok().and_then(|root| root.get("name").and_then(Node::as_text).map(str::to_owned));
        let name = declared.unwrap_or_else(|| file.path.file_stem().unwrap_or_default().to_string_lossy().into_owned());
        Self { name, file }
    }

    /// The spider behind `crawl URL` (`site`) or `crawl --urls` (`urls`).
    pub(crate) fn built_in(name: &str) -> Self {
        Self { name: name.to_owned(), file: FilePath { path: format!("_{name}.toml").into(), is_bundled: true } }
    }

    pub(crate) fn text(&self) -> Result<String> {
        Ok(self.file.read_text()?)
    }

    /// Where it is; `None` for a bundled example.
    pub fn path(&self) -> Option<&Path> {
        (!self.file.is_bundled).then_some(&self.file.path)
    }

    /// Its path as messages show it.
    pub fn shown_path(&self) -> String {
        self.file.shown()
    }
}

impl Project {
    /// The project of the working directory.
    pub fn discover() -> Self {
        Self::around(Path::new("."))
    }

    /// The project of `folder`.
    pub fn around(folder: &Path) -> Self {
        let folder = fs::canonicalize(folder).unwrap_or_else(|_| folder.to_owned());
        // A `crawl.toml` in `spiders/` is a spider of that name.
        let has_project_file = |folder: &Path| folder.join(PROJECT_FILE).is_file() && !folder.ends_with(SPIDERS);
        let is_root = |folder: &&Path| has_project_file(folder) || folder.join(SPIDERS).is_dir();
        Self { root: folder.ancestors().find(is_root).map(Path::to_owned) }
    }

    /// Its folder; `None` outside any project.
    pub fn root(&self) -> Option<&Path> {
        self.root.as_deref()
    }

    /// Its spiders, sorted by name.
    pub fn spider_files(&self) -> Vec<SpiderFile> {
        let mut paths = Vec::new();
        match &self.root {
            Some(root) => list_folder(&root.join(SPIDERS), 0, &mut paths),
            None => list_bundled(&BUNDLED, &mut paths),
        }
        let is_spider =
            |path: &PathBuf| is_toml(path) && !path.file_name().is_some_and(|name| starts_with(name, b"_."));
        let files = paths.into_iter().filter(is_spider).map(|path| FilePath { path, is_bundled: self.root.is_none() });
        let mut spiders: Vec<_> = files.map(SpiderFile::new).collect();
        spiders.sort_by(|a, b| (&a.name, &a.file.path).cmp(&(&b.name, &b.file.path)));
        spiders
    }

    /// The spider of that name, or at that path to a `.toml` file.
    pub fn find(&self, name_or_path: &str) -> Result<SpiderFile> {
        let path = Path::new(name_or_path);
        if is_toml(path) {
            let file = FilePath::on_disk(path.to_owned());
            file.read_text()?;
            return Ok(SpiderFile::new(file));
        }
        let spiders = self.spider_files();
        let mut named = spiders.iter().filter(|spider| spider.name == name_or_path);
        match (named.next(), named.next()) {
            (Some(spider), None) => Ok(spider.clone()),
            (Some(one), Some(other)) => {
                let (one, other) = (one.shown_path(), other.shown_path());
                let message = format!("two spiders are named `{name_or_path}`: {one} and {other}");
                Err(LoadError::new(message).hint("rename one, or give its path"))
            }
            (None, _) => {
                let unknown =
                    Diagnostic::unknown("spider", name_or_path, spiders.iter().map(|spider| spider.name.as_str()));
                Err(unknown.or_hint(self.where_spiders_are()).into())
            }
        }
    }

    fn where_spiders_are(&self) -> String {
        match &self.root {
            Some(root) => format!("`crawl list` shows the spiders in {}", root.join(SPIDERS).display()),
            None => "there is no project here (a folder with crawl.toml or spiders/); `crawl list` shows the examples"
                .into(),
        }
    }

    /// The project's settings, with `overrides` from the command line over them.
    pub fn settings(&self, overrides: &[(String, String)]) -> Result<Settings> {
        let options = LoadOptions { settings: overrides.to_vec(), ..LoadOptions::default() };
        settings::read(self.root(), None, &options)
    }

    /// Checks and compiles a spider. A file that lies in another project gets that project's settings.
    pub fn load(&self, spider: &SpiderFile, options: &LoadOptions) -> Result<Spider> {
        let here = Path::new(".");
        let folder = spider.path().and_then(Path::parent).filter(|folder| folder != &"").unwrap_or(here);
        let folder = fs::canonicalize(folder).unwrap_or_else(|_| folder.to_owned());
        let root = spider.path().and_then(|_| Self::around(&folder).root).or_else(|| self.root.clone());
        load::spider(spider, root.unwrap_or_else(|| folder.clone()), folder, options)
    }
}

fn is_toml(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
}

fn starts_with(name: &std::ffi::OsStr, any_of: &[u8]) -> bool {
    name.as_encoded_bytes().first().is_some_and(|first| any_of.contains(first))
}

fn list_folder(folder: &Path, depth: usize, paths: &mut Vec<PathBuf>) {
    let entries = match fs::read_dir(folder) {
        Ok(entries) => entries,
        Err(why) if why.kind() == std::io::ErrorKind::NotFound => return,
        Err(why) => return log::warn!("cannot list the spiders in {}: {why}", folder.display()),
    };
    for entry in entries.flatten().filter(|entry| !starts_with(&entry.file_name(), b".")) {
        match entry.path() {
            path if !path.is_dir() => paths.push(path),
            path if depth < MAX_FOLDER_DEPTH => list_folder(&path, depth + 1, paths),
            _ => {}
        }
    }
}

fn list_bundled(folder: &Dir, paths: &mut Vec<PathBuf>) {
    for entry in folder.entries() {
        match entry {
            DirEntry::Dir(inner) => list_bundled(inner, paths),
            DirEntry::File(file) => paths.push(file.path().to_owned()),
        }
    }
}
