//! The prompt of `crawl shell`.

use std::path::Path;
use std::rc::Rc;

use anyhow::{Result, anyhow, bail};
use console::{style, truncate_str};
use indicatif::HumanBytes;
use serde_json::Value;

use super::as_text;
use super::command::Command;
use super::input::Input;
use super::outline::Outline;
use crate::cli::exit::{self, Exit};
use crate::cli::page::Pages;
use crate::cli::terminal::{counted, harmless, one_line, print, tell};
use crate::cli::view;
use crate::extract::Probe;
use crate::model::Response;
use crate::sink::feed::PipeClosed;

/// How many results a person sees before asking for `:all`.
const SHOWN: usize = 10;

/// Answers queries about the page at `place`, and about those fetched after it, until the input ends.
pub async fn run(pages: &Pages, place: &str) -> Result<Exit> {
    let mut next = Some(pages.get(place).await?);
    let mut input = Input::open()?;
    let mut has_failed = false;
    if input.is_typed() {
        tell(
            style("Type a CSS selector, an XPath or a {{ template }}. Tab completes; :help lists the commands.")
                .dim()
                .for_stderr(),
        );
    }
    while let Some(page) = next.take() {
        let mut session = PageState::new(&page, input.is_typed());
        input.complete_from(session.outline.clone());
        session.introduce();
        while next.is_none()
            && let Some(line) = input.read(&session.prompt())?
        {
            match session.obey(&line, pages).await {
                Ok(Next::Stay) => {}
                Ok(Next::Page(page)) => next = Some(*page),
                Ok(Next::Quit) => break,
                Err(error) if error.is::<PipeClosed>() => return Err(error),
                Err(error) => {
                    exit::report(&error);
                    has_failed = true;
                }
            }
        }
    }
    // Whoever typed a mistake has seen its message, but a script needs the exit code.
    Ok(Exit::success_if(input.is_typed() || !has_failed))
}

enum Next {
    Stay,
    Page(Box<Response>),
    Quit,
}

/// What the prompt knows while it is on one page.
pub struct PageState<'p> {
    pub page: &'p Response,
    probe: Probe<'p>,
    pub outline: Rc<Outline>,
    /// The query whose first result is the record.
    scope: Option<String>,
    last_results: Vec<Value>,
    is_typed: bool,
}

impl<'p> PageState<'p> {
    fn new(page: &'p Response, is_typed: bool) -> Self {
        let probe = Probe::new(page);
        Self {
            page,
            outline: Rc::new(Outline::of(page, &probe)),
            probe,
            scope: None,
            last_results: Vec::new(),
            is_typed,
        }
    }

    fn introduce(&self) {
        let Response { status, request, body, .. } = self.page;
        let kind = self.page.content_type().and_then(|kind| kind.split(';').next()).unwrap_or("no content type");
        tell(one_line(&format!(
            "{} {} ({kind}, {})",
            status.as_u16(),
            request.shown_url(),
            HumanBytes(body.len() as u64)
        )));
    }

    fn prompt(&self) -> String {
        format!("{}> ", truncate_str(&one_line(self.scope.as_deref().unwrap_or("page")), 30, "…"))
    }

    async fn obey(&mut self, line: &str, pages: &Pages) -> Result<Next> {
        match Command::parse(line).map_err(|problem| anyhow!(problem))? {
            Command::Query("") => {}
            Command::Query(query) => self.answer(query)?,
            Command::Each("") => self.scope = None,
            Command::Each(query) => self.enter(query)?,
            Command::All => self.last_results.iter().try_for_each(|result| print(harmless(&as_text(result))))?,
            Command::Fetch(place) => return Ok(Next::Page(pages.get(&self.locate(place)).await?.into())),
            Command::View => view::show(self.page)?,
            Command::Help => print(super::command::help())?,
            Command::Quit => return Ok(Next::Quit),
        }
        Ok(Next::Stay)
    }

    pub fn results(&self, query: &str, scope: Option<&str>) -> Result<Vec<Value>> {
        let scope = scope.map(|scope| self.outline.as_query(scope));
        self.probe.query(&self.outline.as_query(query), scope.as_deref()).map_err(|problem| anyhow!(problem))
    }

    fn answer(&mut self, query: &str) -> Result<()> {
        let results = self.results(query, self.scope.as_deref())?;
        let shown = if self.is_typed { results.len().min(SHOWN) } else { results.len() };
        let width = usize::from(console::Term::stdout().size().1).max(20);
        let mut is_cut = shown < results.len();
        for (result, number) in results[..shown].iter().zip(1..) {
            let text = one_line(&as_text(result));
            if self.is_typed && results.len() > 1 {
                let fitted = truncate_str(&text, width - 5, "…");
                is_cut |= fitted != text;
                print(format_args!("{}  {fitted}", style(format_args!("{number:2}")).dim()))?;
            } else if self.is_typed {
                let fitted = truncate_str(&text, width * SHOWN, "…");
                is_cut |= fitted != text;
                print(fitted)?;
            } else {
                print(text)?;
            }
        }
        let rest = if is_cut { "; :all shows everything" } else { "" };
        tell(style(counted(results.len() as u64, "result") + rest).dim().for_stderr());
        if results.iter().all(|result| result == "") {
            self.explain_miss(query, self.scope.as_deref(), results.len());
        }
        self.last_results = results;
        Ok(())
    }

    fn enter(&mut self, query: &str) -> Result<()> {
        let count = self.results(query, None)?.len();
        if count == 0 {
            self.explain_miss(query, None, 0);
            bail!("{query} matches nothing, so there is no record to look into");
        }
        let records = counted(count as u64, "record");
        tell(style(records + "; queries now see the first, until :each alone").dim().for_stderr());
        self.scope = Some(query.into());
        Ok(())
    }

    /// A link is relative to this page, unless it names a file.
    fn locate(&self, place: &str) -> String {
        let link = self.outline.links.link(place).ok().filter(|_| !Path::new(place).is_file());
        link.map_or_else(|| place.into(), String::from)
    }
}
