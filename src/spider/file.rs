//! Reading a spider file together with the files that it `extends`.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use include_dir::{Dir, include_dir};

use super::error::Result;
use super::extends;
use super::node::Node;
use crate::model::{Location, Source};
use crate::template::Diagnostic;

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
    pub fn read_text(&self) -> std::result::Result<String, Diagnostic> {
        let bytes = self.read().map_err(|why| format!("cannot read {}: {why}", self.shown()))?;
        String::from_utf8(bytes)
            .map_err(|_| Diagnostic::new(format!("{} is not UTF-8 text; save it as UTF-8", self.shown())))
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
        self.parse_text(self.read_text()?)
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
        Self::of_text(file, file.read_text()?)
    }

    /// The same, with `text` standing for the file's content.
    pub fn of_text(file: &FilePath, text: String) -> Result<Self> {
        let mut root = file.parse_text(text)?;
        let (mut files, mut heirs) = (vec![(root.location.source.clone(), file.clone())], Vec::new());
        while let Some(extends) = root.take("extends") {
            let path = files[files.len() - 1].1.sibling(extends.text()?);
            if files.iter().any(|(_, known)| known.identity() == path.identity()) {
                return Err(extends.error(format!("{} extends itself, by way of this line", path.shown())));
            }
            let text =
                path.read_text().map_err(|why| extends.error(why).hint("the path starts from this file's folder"))?;
            let base = path.parse_text(text)?;
            files.push((base.location.source.clone(), path));
            heirs.push(std::mem::replace(&mut root, base));
        }
        heirs.into_iter().rev().try_for_each(|heir| extends::inherit(&mut root, heir))?;
        Ok(Self { root, files })
    }

    /// The file that holds `location`.
    pub fn file_of(&self, location: &Location) -> &FilePath {
        let holder = self.files.iter().find(|(source, _)| Arc::ptr_eq(source, &location.source));
        &holder.unwrap_or(&self.files[0]).1
    }
}
