//! Gathers the pages that a spider is learnt from: those that were given, and those that put the first plan to the test.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use url::Url;

use super::{Args, can_render};
use crate::cli::hints;
use crate::cli::page::{self, Pages, Place};
use crate::engine::Misuse;
use crate::genspider::{self, Evidence, Plan, Template, Unsuited};
use crate::model::{Request, RequestOptions, Response};

/// What a file stands for when nothing says where it came from.
const UNKNOWN_ADDRESS: &str = "http://localhost/";

pub struct Learnt {
    pub template: Template,
    /// `None` if there was nothing to learn from, and the plain template is to be written.
    pub plan: Option<Plan>,
    /// The start URLs; at least one.
    pub starts: Vec<Url>,
    pub evidence: Evidence,
    pub render: bool,
    /// How the API behind a rendered page is asked, if the spider is to read that.
    pub api: Option<Arc<RequestOptions>>,
}

pub async fn learn(args: &Args, places: &[Place], pages: &Pages) -> Result<Learnt> {
    let (mut evidence, mut starts) = (Evidence::default(), Vec::<Url>::new());
    for place in places {
        let (start, page) = match place {
            Place::Url(url) => (Some(url.clone()), fetch(url, pages).await),
            Place::File(path) => {
                let (address, page) = read(path, args.url.as_ref().filter(|_| starts.is_empty()), starts.first())?;
                (address.or_else(|| starts.is_empty().then(|| page.url().clone())), Ok(page))
            }
        };
        starts.extend(start.filter(|start| !starts.contains(start)));
        match page {
            Err(error) if args.examples.is_empty() && places.len() == 1 && !error.is::<Misuse>() => {
                log::warn!("{error:#}; writing the plain template");
            }
            page => evidence.pages.push(page?),
        }
    }
    let template = args.template.or(evidence.pages.first().map(Template::for_page)).unwrap_or(Template::Basic);
    let render = args.options.how.render && can_render(template);
    let mut learnt = Learnt { template, plan: None, starts, evidence, render, api: None };
    if learnt.evidence.pages.is_empty() {
        return Ok(learnt);
    }
    if args.template.is_none() && places.len() == 1 {
        learnt.prefer_api(args, pages).await;
    }
    // A file's links are never followed: it may have been saved from a site that cannot or must not be asked now.
    let may_look = matches!(places[0], Place::Url(_));
    match learnt.examine(args, may_look.then_some(pages)).await {
        Ok(plan) => learnt.plan = Some(plan),
        Err(why) => {
            let (first, name) = (&learnt.evidence.pages[0], &args.places[0]);
            let problem =
                format!("cannot learn from {}: {why}", if may_look { first.request.shown_url() } else { name.into() });
            if !args.examples.is_empty() {
                bail!("{problem}{}", hint(&why, &learnt).map(|hint| format!("\n{hint}")).unwrap_or_default());
            }
            log::warn!("{problem}; writing the plain template");
        }
    }
    Ok(learnt)
}

impl Learnt {
    /// Takes the API that a rendered page got the examples from in place of the page, if it answers a plain request too.
    async fn prefer_api(&mut self, args: &Args, pages: &Pages) {
        let page = &self.evidence.pages[0];
        let Some(request) = genspider::api_request(page, &args.examples) else { return };
        // The spider will not have the cookies that the page was given, unless it logs in for them.
        let session = &page.request.details;
        let cookiejar = if pages.logins().is_empty() { Some("no browser".into()) } else { session.cookiejar.clone() };
        let details = RequestOptions { cookiejar, proxy: session.proxy.clone(), ..(*request.details).clone() };
        let answer = pages.look_at(&request.url, &details).await;
        let has_examples = |answer: &Response| {
            genspider::records_with(&String::from_utf8_lossy(&answer.body), &args.examples).is_some()
        };
        let Some(answer) = answer.filter(|answer| has_examples(answer) && Template::for_page(answer) == Template::Api)
        else {
            return log::info!(
                "the examples come from {}, but only the browser can get them there",
                request.shown_url()
            );
        };
        log::info!(
            "the examples come from {}, so the spider reads that with no browser; -t basic reads the page",
            request.shown_url()
        );
        self.evidence.pages = vec![answer];
        (self.template, self.render, self.starts, self.api) =
            (Template::Api, false, vec![request.url], Some(request.details));
    }

    /// With `pages`, it looks at the further pages that the plan calls for, and plans again.
    async fn examine(&mut self, args: &Args, pages: Option<&Pages>) -> Result<Plan, Unsuited> {
        let plan = |evidence: &Evidence| genspider::plan(self.template, evidence, &args.examples);
        let evidence = &mut self.evidence;
        let like_the_first = evidence.pages[0].request.details.clone();
        let first = match (plan(evidence), pages) {
            (Err(Unsuited::NotFound { example, record_links }), Some(pages)) if !record_links.is_empty() => {
                let Some(own) = pages.look_at(&record_links[0], &like_the_first).await else {
                    return Err(Unsuited::NotFound { example, record_links: Vec::new() });
                };
                evidence.record_pages = with_its_like(own, &record_links[1..], pages).await;
                let plan = plan(evidence)?;
                log::info!(
                    "`{}` is only on the record's own page, so the spider follows each record's link",
                    example.field
                );
                plan
            }
            (plan, _) => plan?,
        };
        let Some(pages) = pages.filter(|_| evidence.pages.len() == 1) else { return Ok(first) };
        match &first.worth_a_look[..] {
            [] => return Ok(first),
            [next] if first.is_for_a_list() => {
                evidence.pages.extend(pages.look_at(next, &like_the_first).await);
                evidence.lacks_next_page = evidence.pages.len() == 1;
            }
            like => evidence.pages = with_its_like(evidence.pages[0].clone(), like, pages).await,
        }
        plan(evidence)
    }
}

/// A page, and those at `urls` that prove to be of its kind.
async fn with_its_like(page: Response, urls: &[Url], pages: &Pages) -> Vec<Response> {
    let mut all = vec![page];
    for url in urls {
        let other = pages.look_at(url, &all[0].request.details).await;
        all.extend(other.filter(|other| other.body != all[0].body && genspider::are_of_one_kind(&all[0], other)));
    }
    all
}

async fn fetch(url: &Url, pages: &Pages) -> Result<Response> {
    let page = pages.fetch(Request::get(url.clone())).await?;
    if page.status.is_success() {
        Ok(page)
    } else {
        Err(anyhow!("{} answered {}", page.request.shown_url(), page.status))
    }
}

/// A saved page, and the address that it is known to have come from.
fn read(path: &std::path::Path, given: Option<&Url>, first_start: Option<&Url>) -> Result<(Option<Url>, Response)> {
    let mut page = page::read_file(path, Request::get(first_start.cloned().map_or(Url::parse(UNKNOWN_ADDRESS), Ok)?))?;
    let address = given.cloned().or_else(|| genspider::saved_from(&page));
    match &address {
        Some(address) => page.request.url = address.clone(),
        None if first_start.is_none() => {
            log::warn!(
                "{} does not say where it was saved from, so correct the spider's start URL, or give --url",
                path.display()
            );
        }
        None => {}
    }
    Ok((address, page))
}

fn hint(why: &Unsuited, learnt: &Learnt) -> Option<String> {
    let page = &learnt.evidence.pages[0];
    let is_in_source =
        |example: &genspider::Example| memchr::memmem::find(&page.body, example.text.as_bytes()).is_some();
    match why {
        Unsuited::NotFound { record_links, .. } if !record_links.is_empty() => {
            Some("if it is on the record's own page, give the list's URL in place of the file".to_owned())
        }
        Unsuited::NotFound { .. } if !learnt.evidence.record_pages.is_empty() => {
            Some(format!("nor is it on the record's own page, {}", learnt.evidence.record_pages[0].request.shown_url()))
        }
        Unsuited::NotFound { example, .. } if !learnt.render && is_in_source(example) => {
            Some("the page's source has it, perhaps in a script's code; try --render".to_owned())
        }
        _ => hints::for_application_shell(page),
    }
}
