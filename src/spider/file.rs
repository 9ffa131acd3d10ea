//! Reading a spider file together with the files that it `extends`.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use include_dir::{Dir, include_dir};

use super::error::{LoadError, Result};
use super::node::{Entry, Kind, Node};
use crate::model::{Location, Source};

/// The example spiders.
pub static BUNDLED: Dir = include_dir!("$CARGO_MANIFEST_DIR/spiders");

/// A file on disk, or among the bundled examples.
#[derive(Clone, Debug, PartialEq)]
pub struct FilePath {
    pub path: PathBuf,
    pub is_bundled: bool,
}

impl FilePath {
    pub fn on_disk(path: PathBuf) -> Self {
        Self { path, is_bundled: false }
    }

    /// The file that `relative` names from this file's folder.
    pub fn sibling(&self, relative: &str) -> Self {
        Self { path: self.path.parent().unwrap_or(Path::new("")).join(relative), ..*self }
    }

    pub fn read(&self) -> io::Result<Vec<u8>> {
        if !self.is_bundled {
            return fs::read(&self.path);
        }
        let mut path = PathBuf::new();
        for component in self.path.components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir if path.pop() => {}
                other => path.push(other),
            }
        }
        Ok(BUNDLED.get_file(path).ok_or(io::ErrorKind::NotFound)?.contents().to_vec())
    }

    /// The whole of a UTF-8 file; the error names it.
    pub fn read_text(&self) -> std::result::Result<String, String> {
        let bytes = self.read().map_err(|why| format!("cannot read {}: {why}", self.shown()))?;
        String::from_utf8(bytes).map_err(|_| format!("{} is not UTF-8 text; save it as UTF-8", self.shown()))
    }

    /// The path as messages show it: from the working directory, if it lies there.
    pub fn shown(&self) -> String {
        if self.is_bundled {
            return format!("(built in) {}", self.path.display());
        }
        let inside = std::env::current_dir().ok().and_then(|here| self.path.strip_prefix(here).ok());
        inside.unwrap_or(&self.path).display().to_string()
    }

    pub fn parse(&self) -> Result<Node> {
        self.parse_text(self.read_text().map_err(LoadError::new)?)
    }

    fn parse_text(&self, text: String) -> Result<Node> {
        Node::parse(&Arc::new(Source { path: self.shown(), text: text.trim_start_matches('\u{feff}').to_owned() }))
    }

    /// The same for every path to one file.
    pub fn identity(&self) -> PathBuf {
        fs::canonicalize(&self.path).ok().filter(|_| !self.is_bundled).unwrap_or_else(|| self.path.clone())
    }
}

/// A spider file laid over its bases.
pub struct Merged {
    pub root: Node,
    files: Vec<(Arc<Source>, FilePath)>,
}

impl Merged {
    pub fn read(file: &FilePath) -> Result<Self> {
        let mut root = file.parse()?;
        let mut files = vec![(root.location.source.clone(), file.clone())];
        let mut heir = file.clone();
        while let Some(extends) = take(&mut root, "extends") {
            let path = heir.sibling(extends.text()?);
            if files.iter().any(|(_, known)| known.identity() == path.identity()) {
                return Err(extends.error(format!("{} extends itself, by way of this line", path.shown())));
            }
            let text =
                path.read_text().map_err(|why| extends.error(why).hint("the path starts from this file's folder"))?;
            let mut base = path.parse_text(text)?;
            files.push((base.location.source.clone(), path.clone()));
            // Two spiders cannot share a name, so it is the one key that is not inherited.
            take(&mut base, "name");
            waive_required_args(&mut base, &root);
            lay_over(&mut base, root, "");
            (root, heir) = (base, path);
        }
        Ok(Self { root, files })
    }

    /// The file that holds `location`.
    pub fn file_of(&self, location: &Location) -> &FilePath {
        let holder = self.files.iter().find(|(source, _)| Arc::ptr_eq(source, &location.source));
        &holder.unwrap_or(&self.files[0]).1
    }
}

fn take(table: &mut Node, key: &str) -> Option<Node> {
    let Kind::Table(entries) = &mut table.kind else { return None };
    Some(entries.remove(entries.iter().position(|entry| entry.key == key)?).value)
}

/// An argument that the base requires is no longer missing once `heir` gives it a default.
fn waive_required_args(base: &mut Node, heir: &Node) {
    let (Kind::Table(entries), Some(defaults)) = (&mut base.kind, heir.get("args")) else { return };
    let is_missing = |name: &Node| name.as_text().and_then(|name| defaults.get(name)).is_none();
    entries.retain_mut(|entry| match &mut entry.value.kind {
        _ if entry.key != "required_args" => true,
        Kind::List(names) => {
            names.retain(is_missing);
            true
        }
        _ => is_missing(&entry.value),
    });
}

/// The keys of an `each` or a request that cannot stand beside `key`.
fn rivals(key: &str) -> &'static [&'static str] {
    match key {
        "css" => &["xpath", "value", "url", "from_form", "click"],
        "xpath" => &["css", "value", "url", "from_form", "click"],
        "json" | "after" | "re" => &["url", "from_form", "click"],
        "value" => &["css", "xpath", "trim"],
        "url" => &["css", "xpath", "json", "after", "re"],
        "from_form" => &["css", "xpath", "json", "after", "re", "url", "body"],
        "formdata" => &["body"],
        "body" => &["formdata"],
        _ => &[],
    }
}

/// Merges the table `own` into `base`, both of which stand under `key`.
fn lay_over(base: &mut Node, own: Node, key: &str) {
    base.location = own.location;
    match (&mut base.kind, own.kind) {
        (Kind::Table(inherited), Kind::Table(entries)) => {
            if matches!(key, "each" | "follow" | "start") {
                inherited.retain(|known| !entries.iter().any(|entry| rivals(&entry.key).contains(&&*known.key)));
            }
            for entry in entries {
                match inherited.iter_mut().find(|known| known.key == entry.key) {
                    None => inherited.push(entry),
                    // Half of one definition and half of another would be neither.
                    Some(known) if matches!(key, "fields" | "let" | "page") => *known = entry,
                    Some(Entry { key_location, value, .. }) => {
                        *key_location = entry.key_location;
                        lay_over(value, entry.value, &entry.key);
                    }
                }
            }
        }
        (replaced, kind) => *replaced = kind,
    }
}
