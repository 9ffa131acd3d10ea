//! The page's own title, without the site's name.

use super::{Sources, text_of};
use crate::article::headline::SEPARATORS;
use crate::document::collapse_whitespace;

pub fn find(page: &Sources<'_>) -> Option<String> {
    let (article, site) = (page.article, page.site_name());
    let shown = article.headline.map(|at| collapse_whitespace(article.text_of(&article.blocks[at])));
    let declared = || {
        let title = page.declared("headline").find_map(text_of).or_else(|| page.head.shared_title());
        Some(without_site(&title.or_else(|| page.head.title.clone())?, site.as_deref()).to_owned())
    };
    // A headline that is all of the `title` may have the site's name in it too.
    match shown.filter(|shown| Some(shown) != site.as_ref()) {
        Some(shown) if site.is_some() && page.head.title.as_ref() == Some(&shown) && shown.contains(" | ") => {
            declared()
        }
        shown => shown.or_else(declared),
    }
}

/// Takes off the first or last part if it is the site's name. With no name to go by, that is a short last part.
fn without_site<'t>(title: &'t str, site: Option<&str>) -> &'t str {
    let letters =
        |text: &str| text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect::<String>();
    let is_site = |part: &str| {
        site.is_some_and(|site| letters(part).starts_with(&letters(site)) || letters(site).starts_with(&letters(part)))
    };
    let own = SEPARATORS.iter().find_map(|separator| {
        let ((first, rest), (start, last)) = (title.split_once(separator)?, title.rsplit_once(separator)?);
        if is_site(last) {
            Some(start)
        } else if is_site(first) {
            Some(rest)
        } else {
            (*separator == " | " || (site.is_none() && last.len() < start.len())).then_some(start)
        }
    });
    own.unwrap_or(title)
}
