//! Reads attributes out of a start tag when they are asked for.

use std::borrow::Cow;

use foldhash::HashSet;

use super::tag::split_name;
use super::text::{References, unescape};
use super::words;

/// An attribute as the page wrote it.
#[derive(Clone, Copy)]
pub(super) struct Attribute<'a> {
    /// Where its name starts in the tag; never 0, since the tag's own name comes first.
    pub offset: usize,
    pub name: &'a str,
    pub raw_value: &'a str,
}

impl<'a> Attribute<'a> {
    #[inline]
    pub fn value(self, is_xml: bool) -> Cow<'a, str> {
        if !is_xml {
            unescape(self.raw_value, References::HtmlAttribute)
        } else if self.raw_value.contains(['\t', '\n', '\r']) {
            let spaced = self.raw_value.replace("\r\n", " ").replace(['\t', '\n', '\r'], " ");
            Cow::Owned(unescape(&spaced, References::Xml).into_owned())
        } else {
            unescape(self.raw_value, References::Xml)
        }
    }

    #[inline]
    pub fn is_html_named(self, name: &str) -> bool {
        let same = |(own, wanted): (u8, u8)| own == wanted || own.eq_ignore_ascii_case(&wanted);
        self.name.len() == name.len() && self.name.bytes().zip(name.bytes()).all(same)
    }

    /// The name, which in HTML is in lower case.
    pub fn normal_name(self, is_xml: bool) -> Cow<'a, str> {
        if !is_xml && self.name.bytes().any(|byte| byte.is_ascii_uppercase()) {
            Cow::Owned(self.name.to_ascii_lowercase())
        } else {
            Cow::Borrowed(self.name)
        }
    }

    /// The prefix that an `xmlns` attribute declares; empty for the default namespace.
    pub fn declared_prefix(self) -> Option<&'a str> {
        let rest = self.name.strip_prefix("xmlns")?;
        if rest.is_empty() { Some(rest) } else { rest.strip_prefix(':') }
    }
}

/// The attributes in what stands between a tag's `<` and `>`, repeats included, as the HTML standard splits them.
pub(super) struct Attributes<'a> {
    markup: &'a str,
    at: usize,
}

impl<'a> Attributes<'a> {
    #[inline]
    pub fn of(markup: &'a str) -> Self {
        Attributes { markup, at: split_name(markup).0.len() }
    }

    #[inline]
    pub fn starting_at(markup: &'a str, offset: usize) -> Self {
        Attributes { markup, at: offset }
    }

    /// The decoded value of an HTML attribute.
    #[inline]
    pub fn html_value(self, name: &str) -> Option<Cow<'a, str>> {
        self.named(name, false).map(|attribute| attribute.value(false))
    }

    /// In HTML letter case does not count. In XML a bare name also finds a prefixed attribute, failing an exact one.
    #[inline]
    pub fn named(mut self, name: &str, is_xml: bool) -> Option<Attribute<'a>> {
        if !is_xml {
            return self.find(|attribute| attribute.is_html_named(name));
        }
        let mut prefixed = None;
        for attribute in self {
            if attribute.name == name {
                return Some(attribute);
            }
            if local_name(attribute.name) == name && attribute.declared_prefix().is_none() {
                prefixed = prefixed.or(Some(attribute));
            }
        }
        prefixed
    }

    /// The first attribute of each name.
    pub fn distinct(self, is_xml: bool) -> impl Iterator<Item = Attribute<'a>> {
        let mut seen = HashSet::default();
        self.filter(move |attribute| seen.insert(attribute.normal_name(is_xml)))
    }

    #[inline]
    fn skip_while(&mut self, skipped: impl Fn(u8) -> bool) {
        let bytes = self.markup.as_bytes();
        while self.at < bytes.len() && skipped(bytes[self.at]) {
            self.at += 1;
        }
    }

    #[inline(always)]
    fn read_value(&mut self) -> &'a str {
        self.skip_while(|byte| byte.is_ascii_whitespace());
        let (bytes, start) = (self.markup.as_bytes(), self.at);
        if let Some(&quote @ (b'"' | b'\'')) = bytes.get(start) {
            let end = words::find(bytes, start + 1, |word| word.equal(quote));
            self.at = end + 1;
            return &self.markup[start + 1..end];
        }
        self.skip_while(|byte| !byte.is_ascii_whitespace());
        &self.markup[start..self.at]
    }
}

impl<'a> Iterator for Attributes<'a> {
    type Item = Attribute<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Attribute<'a>> {
        self.skip_while(|byte| byte.is_ascii_whitespace() || byte == b'/');
        let offset = self.at;
        if offset >= self.markup.len() {
            return None;
        }
        // Even `=` can be a name's first character.
        self.at += 1;
        self.skip_while(|byte| byte > b'=' || !(byte.is_ascii_whitespace() || byte == b'/' || byte == b'='));
        let name = &self.markup[offset..self.at];
        self.skip_while(|byte| byte.is_ascii_whitespace());
        let mut raw_value = "";
        if self.markup.as_bytes().get(self.at) == Some(&b'=') {
            self.at += 1;
            raw_value = self.read_value();
        }
        Some(Attribute { offset, name, raw_value })
    }
}

/// An XML name without its prefix.
pub(super) fn local_name(name: &str) -> &str {
    name.split_once(':').map_or(name, |(_, local)| local)
}
