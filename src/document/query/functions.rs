//! XPath's function library, with parsel's `has-class` and EXSLT's `re:test` and `re:replace`.

use std::borrow::Cow;
use std::iter;
use std::ops::RangeInclusive;

use fancy_regex::{Expander, Regex, RegexBuilder};
use foldhash::HashSet;

use super::QueryError;
use super::checks::{AttributeCheck, Matcher, is_in_language};
use super::eval::{Evaluator, Focus, Place, parse_number};
use super::expr::{Expr, Type};
use crate::document::attributes::local_name;

macro_rules! functions {
    ($($variant:ident $name:literal $arguments:expr => $result:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(super) enum Function { $($variant),* }

        const SIGNATURES: &[(&str, Function, RangeInclusive<usize>)] = &[$(($name, Function::$variant, $arguments)),*];

        impl Function {
            pub fn result_type(self) -> Type {
                match self { $(Function::$variant => Type::$result),* }
            }
        }
    };
}

functions! {
    Last "last" 0..=0 => Number,
    Position "position" 0..=0 => Number,
    Count "count" 1..=1 => Number,
    Id "id" 1..=1 => Nodes,
    LocalName "local-name" 0..=1 => Text,
    NamespaceUri "namespace-uri" 0..=1 => Text,
    Name "name" 0..=1 => Text,
    String "string" 0..=1 => Text,
    Concat "concat" 2..=usize::MAX => Text,
    StartsWith "starts-with" 2..=2 => Bool,
    Contains "contains" 2..=2 => Bool,
    SubstringBefore "substring-before" 2..=2 => Text,
    SubstringAfter "substring-after" 2..=2 => Text,
    Substring "substring" 2..=3 => Text,
    StringLength "string-length" 0..=1 => Number,
    NormalizeSpace "normalize-space" 0..=1 => Text,
    Translate "translate" 3..=3 => Text,
    Boolean "boolean" 1..=1 => Bool,
    Not "not" 1..=1 => Bool,
    True "true" 0..=0 => Bool,
    False "false" 0..=0 => Bool,
    Lang "lang" 1..=1 => Bool,
    Number "number" 0..=1 => Number,
    Sum "sum" 1..=1 => Number,
    Floor "floor" 1..=1 => Number,
    Ceiling "ceiling" 1..=1 => Number,
    Round "round" 1..=1 => Number,
    HasClass "has-class" 1..=usize::MAX => Bool,
    RegexTest "re:test" 2..=3 => Bool,
    RegexReplace "re:replace" 4..=4 => Text,
}

/// Checks a call and compiles it.
pub(super) fn call(name: &str, arguments: Vec<Expr>) -> Result<Expr, String> {
    let Some((_, function, counts)) = SIGNATURES.iter().find(|(known, ..)| *known == name) else {
        let nearest = SIGNATURES.iter().map(|(known, ..)| known).find(|known| strsim::osa_distance(known, name) <= 2);
        let hint =
            nearest.map_or("re:test() can match any pattern".to_owned(), |known| format!("did you mean {known}()?"));
        return Err(format!("XPath 1.0 has no function {name}(); {hint}"));
    };
    if !counts.contains(&arguments.len()) {
        let expected = match (*counts.start(), *counts.end()) {
            (1, 1) => "1 argument".to_owned(),
            (least, usize::MAX) => format!("{least} or more arguments"),
            (least, most) if least == most => format!("{least} arguments"),
            (least, most) => format!("{least} or {most} arguments"),
        };
        return Err(format!("{name}() takes {expected}, not {}", arguments.len()));
    }
    match (function, &arguments[..]) {
        (Function::Count | Function::Sum | Function::Name | Function::LocalName | Function::NamespaceUri, [first])
            if first.result_type() != Type::Nodes =>
        {
            Err(format!("{name}() takes nodes, such as .//a"))
        }
        (Function::HasClass, [Expr::Text(class)]) => Ok(AttributeCheck::expr("class", Matcher::Word, class, false)),
        (Function::RegexTest | Function::RegexReplace, [_, Expr::Text(pattern), rest @ ..]) => {
            let regex = match rest.first() {
                None => compile_regex(pattern, "")?,
                Some(Expr::Text(flags)) => compile_regex(pattern, flags)?,
                Some(_) => return Ok(Expr::Call(*function, arguments)),
            };
            Ok(Expr::RegexCall(*function, arguments, Box::new(regex)))
        }
        _ => Ok(Expr::Call(*function, arguments)),
    }
}

fn compile_regex(pattern: &str, flags: &str) -> Result<Regex, String> {
    let regex = RegexBuilder::new(pattern).case_insensitive(flags.contains('i')).build();
    regex.map_err(|error| format!("the regex {pattern:?} is not valid: {error}"))
}

fn parts(call: &Expr) -> (Function, &[Expr]) {
    match call {
        Expr::Call(function, arguments) | Expr::RegexCall(function, arguments, _) => (*function, arguments),
        _ => (Function::False, &[]),
    }
}

impl<'d> Evaluator<'d> {
    pub fn call_for_truth(&self, call: &Expr, focus: Focus) -> bool {
        let (function, arguments) = parts(call);
        let text = |index: usize| self.text(&arguments[index], focus);
        let node = self.document.at(focus.place.node);
        match function {
            Function::Contains => text(0).contains(&*text(1)),
            Function::StartsWith => text(0).starts_with(&*text(1)),
            Function::Not => !self.truth(&arguments[0], focus),
            Function::Boolean => self.truth(&arguments[0], focus),
            Function::Lang => is_in_language(node, &text(0)),
            Function::HasClass => node.attr("class").is_some_and(|classes| {
                (0..arguments.len())
                    .map(text)
                    .all(|wanted| classes.split_ascii_whitespace().any(|class| class == wanted))
            }),
            Function::RegexTest => self.with_regex(call, focus, |regex| regex.is_match(&*text(0))),
            _ => function == Function::True,
        }
    }

    pub fn call_for_number(&self, call: &Expr, focus: Focus) -> f64 {
        let (function, arguments) = parts(call);
        match (function, arguments) {
            (Function::Last, _) => focus.size as f64,
            (Function::Position, _) => focus.position as f64,
            (Function::Count, [nodes]) => self.count(nodes, focus) as f64,
            (Function::Sum, [nodes]) => self
                .collect(nodes, focus)
                .into_iter()
                .fold(0.0, |sum, place| sum + parse_number(&self.string_value(place))),
            (Function::StringLength, _) => self.text_or_context(arguments, focus).chars().count() as f64,
            (Function::Floor, [number]) => self.number(number, focus).floor(),
            (Function::Ceiling, [number]) => self.number(number, focus).ceil(),
            (Function::Round, [number]) => round(self.number(number, focus)),
            (_, [value]) => self.number(value, focus),
            _ => parse_number(&self.string_value(focus.place)),
        }
    }

    pub fn call_for_text<'a>(&self, call: &'a Expr, focus: Focus) -> Cow<'a, str>
    where
        'd: 'a,
    {
        let (function, arguments) = parts(call);
        let text = |index: usize| self.text(&arguments[index], focus);
        Cow::Owned(match function {
            Function::Name | Function::LocalName | Function::NamespaceUri => {
                let place = arguments.first().map_or(Some(focus.place), |nodes| self.first(nodes, focus));
                return place.map(|place| self.name_part(function, place)).unwrap_or_default();
            }
            Function::Concat => (0..arguments.len()).map(text).collect(),
            Function::SubstringBefore => text(0).split_once(&*text(1)).map_or("", |(before, _)| before).to_owned(),
            Function::SubstringAfter => text(0).split_once(&*text(1)).map_or("", |(_, after)| after).to_owned(),
            Function::Substring => {
                let start = round(self.number(&arguments[1], focus));
                let end = arguments.get(2).map_or(f64::INFINITY, |length| start + round(self.number(length, focus)));
                let is_kept = |position: u32| (start..end).contains(&f64::from(position));
                text(0).chars().zip(1..).filter(|(_, position)| is_kept(*position)).map(|(kept, _)| kept).collect()
            }
            Function::NormalizeSpace => {
                self.text_or_context(arguments, focus).split_ascii_whitespace().collect::<Vec<_>>().join(" ")
            }
            Function::Translate => {
                let (from, to) = (text(1), text(2));
                let translate =
                    |old| from.chars().position(|each| each == old).map_or(Some(old), |at| to.chars().nth(at));
                text(0).chars().filter_map(translate).collect()
            }
            Function::RegexReplace => self.with_regex(call, focus, |regex| {
                let (subject, template) = (text(0), text(3));
                let expand = |groups: &fancy_regex::Captures<'_, str>| Expander::python().expansion(&template, groups);
                regex.try_replacen(&subject, usize::from(!text(2).contains('g')), expand).map(Cow::into_owned)
            }),
            _ => return self.text_or_context(arguments, focus),
        })
    }

    /// The `id()` function.
    pub fn elements_with_ids(&self, argument: &Expr, focus: Focus) -> Vec<Place> {
        let lists = match argument.result_type() {
            Type::Nodes => self.collect(argument, focus).into_iter().map(|place| self.string_value(place)).collect(),
            _ => vec![self.text(argument, focus)],
        };
        let mut wanted: HashSet<&str> = lists.iter().flat_map(|list| list.split_ascii_whitespace()).collect();
        let elements = self.document.root().descendants();
        let found = elements.filter(|node| node.attr("id").is_some_and(|id| wanted.remove(&*id)));
        found.map(|node| Place::node(node.index)).collect()
    }

    fn text_or_context<'a>(&self, arguments: &'a [Expr], focus: Focus) -> Cow<'a, str>
    where
        'd: 'a,
    {
        arguments.first().map_or_else(|| self.string_value(focus.place), |argument| self.text(argument, focus))
    }

    fn name_part(&self, function: Function, place: Place) -> Cow<'d, str> {
        let (node, attribute) = (self.document.at(place.node), self.attribute_at(place));
        if !self.document.is_xml {
            let name = attribute.map_or(Cow::Borrowed(node.name()), |attribute| attribute.normal_name(false));
            return if function == Function::NamespaceUri { Cow::default() } else { name };
        }
        let name = attribute.map_or(node.name(), |attribute| attribute.declared_prefix().unwrap_or(attribute.name));
        let declaration = match (function, name.split_once(':')) {
            (Function::Name, _) => return Cow::Borrowed(name),
            (Function::LocalName, _) => return Cow::Borrowed(local_name(name)),
            (_, Some(("xml", _))) => return Cow::Borrowed("http://www.w3.org/XML/1998/namespace"),
            (_, Some((prefix, _))) => format!("xmlns:{prefix}"),
            (_, None) if attribute.is_none() && node.is_element() => "xmlns".to_owned(),
            (_, None) => return Cow::default(),
        };
        iter::once(node).chain(node.ancestors()).find_map(|element| element.attr(&declaration)).unwrap_or_default()
    }

    /// Runs a call's regex. A failure is kept, to fail the query, so that it is never taken for "no match".
    fn with_regex<T: Default>(&self, call: &Expr, focus: Focus, run: impl Fn(&Regex) -> fancy_regex::Result<T>) -> T {
        if self.failure.get().is_some() {
            return T::default();
        }
        let run = |regex: &Regex| run(regex).map_err(|error| format!("the regex {:?} failed: {error}", regex.as_str()));
        let result = match (call, parts(call).1) {
            (Expr::RegexCall(.., regex), _) => run(regex),
            (_, arguments) => {
                let flags = arguments.get(2).map(|flags| self.text(flags, focus)).unwrap_or_default();
                compile_regex(&self.text(&arguments[1], focus), &flags).and_then(|regex| run(&regex))
            }
        };
        result.unwrap_or_else(|message| {
            self.failure.get_or_init(|| QueryError::new(message, 0));
            T::default()
        })
    }
}

/// Halves go towards positive infinity.
fn round(number: f64) -> f64 {
    if number - number.floor() == 0.5 { number.ceil() } else { number.round() }
}
