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
    /// Fails if the zip cannot be read. Members that cannot cost no other, and are returned as one gap.
    pub fn run(
        &self,
        callback: &Callback,
        zip: &Response,
        outer: &Context,
        output: &mut Output,
    ) -> Result<Option<Failure>, Failure> {
        let mut problems = Vec::new();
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
            let problem = page.failure().or(checked.err()).or_else(|| page.gap());
            problems.extend(problem.map(|problem| Failure { message: format!("in {name:?}, {problem}"), ..problem }));
        }
        let count = problems.len();
        Ok(problems.into_iter().next().map(|first| match count {
            1 => first,
            _ => Failure { message: format!("{count} members cannot be read; {first}"), ..first },
        }))
    }
}

fn failure(error: ArchiveError) -> Failure {
    let kind = if matches!(error, ArchiveError::TooLarge(_)) { FailureKind::TooLarge } else { FailureKind::Parse };
    Failure::new(kind, format!("the body cannot be unpacked: {error}"))
}
