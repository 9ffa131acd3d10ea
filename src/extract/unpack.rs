//! `unpack`: a callback that runs on the members of a zip, each as if it were the response.

use http::header::CONTENT_TYPE;

use super::callback::Callback;
use super::page::Page;
use super::scope::{Context, Scope};
use crate::model::{Failure, FailureKind, Output, Response};
use crate::parse::{ArchiveError, Format, Member, MemberPattern};

pub struct Unpack {
    pub members: MemberPattern,
    pub max_size: u64,
}

impl Unpack {
    /// Fails if the zip cannot be read. A member that cannot costs no other, and its failure is returned as a gap.
    pub fn run(
        &self,
        callback: &Callback,
        zip: &Response,
        outer: &Context,
        output: &mut Output,
    ) -> Result<Option<Failure>, Failure> {
        let mut gap = None;
        for Member { name, bytes } in self.members.unpack(&zip.body, self.max_size).map_err(failure)? {
            let mut response = Response { body: bytes.into(), ..zip.clone() };
            response.headers.remove(CONTENT_TYPE);
            let format = callback.format.unwrap_or_else(|| Format::of_file(&name, &response.body));
            let mut page = Page::with_options(&response, Some(format), &callback.csv);
            page.member = Some(&name);
            let context = outer.reading(&page);
            let scope = Scope::new(&context);
            let checked = callback.check_body(&scope).map(|()| callback.run(&scope, output));
            page.count_losses(outer.stats);
            let problem = page.failure().cloned().or(checked.err()).or_else(|| page.gap());
            gap = gap.or(problem.map(|problem| Failure { message: format!("in {name:?}, {problem}"), ..problem }));
        }
        Ok(gap)
    }
}

fn failure(error: ArchiveError) -> Failure {
    let kind = if matches!(error, ArchiveError::TooLarge(_)) { FailureKind::TooLarge } else { FailureKind::Parse };
    Failure::new(kind, format!("the body cannot be unpacked: {error}"))
}
