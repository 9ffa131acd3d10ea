//! What a pass over a whole page asks of each node, without allocating.

use std::borrow::Cow;

use super::node::Node;

impl<'d> Node<'d> {
    /// The decoded content of a text node.
    #[inline]
    pub fn as_text(self) -> Option<Cow<'d, str>> {
        self.is_text().then(|| self.own_text())
    }

    /// Each attribute's name and value as the page wrote them: not decoded, in any letter case, repeats included.
    #[inline]
    pub fn raw_attrs(self) -> impl Iterator<Item = (&'d str, &'d str)> {
        self.attributes().map(|attribute| (attribute.name, attribute.raw_value))
    }

    /// Whether the element's own `hidden` or `style` attribute hides it. Style sheets are not read.
    pub fn is_hidden(self) -> bool {
        self.raw_attrs().any(|(name, value)| attribute_hides(name, value))
    }
}

/// Whether this attribute hides its element.
#[inline]
pub fn attribute_hides(name: &str, value: &str) -> bool {
    if name.eq_ignore_ascii_case("hidden") {
        return !value.eq_ignore_ascii_case("until-found");
    }
    let hides = |(property, value): (&str, &str)| {
        let (property, value) = (property.trim_ascii(), value.split('!').next().unwrap_or_default().trim_ascii());
        [("display", "none"), ("visibility", "hidden")]
            .iter()
            .any(|hiding| property.eq_ignore_ascii_case(hiding.0) && value.eq_ignore_ascii_case(hiding.1))
    };
    name.eq_ignore_ascii_case("style") && value.split(';').filter_map(|rule| rule.split_once(':')).any(hides)
}
