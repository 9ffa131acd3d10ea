//! The start requests of `--urls`.

use std::sync::Arc;

use url::Url;

use super::request::Prepared;
use crate::model::Request;
use crate::parse::ListedUrl;

/// The lines of a list, which take the place of a spider's own starts.
pub struct ListedStarts {
    pub entries: Arc<[ListedUrl]>,
    /// The callback, headers and so on that each of them gets.
    pub prepared: Prepared,
}

impl ListedStarts {
    pub fn requests(&self) -> impl Iterator<Item = Request> + Send + use<> {
        let (entries, prepared) = (self.entries.clone(), self.prepared.clone());
        (0..entries.len()).map(move |at| {
            let ListedUrl { input, url } = &entries[at];
            let mut request = prepared.request(url.clone().unwrap_or_else(|| invalid(input)), None);
            let meta = Arc::make_mut(&mut request.details).meta.get_or_insert_default();
            Arc::make_mut(meta).insert("input".to_owned(), input.as_str().into());
            request
        })
    }
}

/// A line that is no URL still becomes a request, which fails, so that it reaches an errback exactly once in a job.
fn invalid(line: &str) -> Url {
    let mut url = Url::parse(&format!("{}:-", Request::INVALID_SCHEME)).expect("a scheme and a path are a URL");
    url.set_path(line);
    url
}
