//! Which controls a form owns, where the tree does not tell.
//!
//! A browser gives a form every control from its start tag to its end tag, even if misnested markup has closed the
//! element before that. The tree does not record where the end tag stood, so the source is read again.

use std::borrow::Cow;
use std::ops::ControlFlow;

use super::attributes::Attributes;
use super::html::tokens::{self, Token};
use super::node::Node;
use super::tag::split_name;

impl<'d> Node<'d> {
    /// The `name` of each control that is written between this form's tags and names no form of its own.
    pub fn written_controls(self) -> Vec<Cow<'d, str>> {
        let earlier = self.document.root().descendants().take_while(|node| *node != self);
        let mut forms_to_pass = earlier.filter(|node| node.name() == "form").count() + 1;
        let (source, mut is_open, mut names) = (&*self.document.source, false, Vec::new());
        tokens::tokenize(source.as_bytes(), |token, range| {
            let markup = source.get(range.start + 1..range.end - 1).unwrap_or_default();
            let is = |tag: &str| split_name(markup.trim_start_matches('/')).0.eq_ignore_ascii_case(tag);
            match token {
                // A form inside an open one is ignored.
                Token::Start { .. } if is("form") && !is_open => (is_open, forms_to_pass) = (true, forms_to_pass - 1),
                Token::End if is("form") && forms_to_pass == 0 => return ControlFlow::Break(()),
                Token::End if is("form") => is_open = false,
                Token::Start { .. }
                    if forms_to_pass == 0 && ["input", "button", "select", "textarea"].into_iter().any(is) =>
                {
                    let value = |name| Attributes::of(markup).html_value(name);
                    names.extend(value("form").is_none().then(|| value("name").unwrap_or_default()));
                }
                _ => {}
            }
            ControlFlow::Continue(())
        });
        names
    }
}
