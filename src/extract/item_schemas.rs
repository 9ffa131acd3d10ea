//! The fields that each kind of item can have, worked out from the callbacks and the requests between them.

use minijinja::Value;
use minijinja::value::ValueKind;

use super::literal::Literal;
use super::record::Record;
use super::request::Options;
use super::value::{Gather, Select, Steps, ValueSpec};
use super::{Extractor, data};
use crate::model::{Field, FieldType, ItemSchema, Name, NestedType};

/// The fields that requests bring to one callback.
#[derive(Clone, Default, PartialEq)]
struct Carried {
    fields: Vec<Field>,
    /// Whether a program may have added others.
    is_open: bool,
}

/// What reaches each callback, by position; `None` if no request does.
struct Flow<'p> {
    extractor: &'p Extractor,
    carried: Vec<Option<Carried>>,
}

impl Extractor {
    /// One schema for each kind of item.
    pub fn schemas(&self) -> Vec<ItemSchema> {
        let mut schemas: Vec<ItemSchema> = Vec::new();
        for (callback, carried) in self.callbacks.iter().zip(Flow::settled(self).carried) {
            let Some(Carried { mut fields, is_open }) = carried else { continue };
            let is_open = is_open || callback.exec.is_some();
            if callback.exec.is_none() && !callback.makes_items(is_open || !fields.is_empty()) {
                continue;
            }
            replace_fields(&mut fields, &callback.record);
            let is_collected =
                |field: &&mut Field| callback.group.iter().any(|group| group.collect.contains(&field.name));
            fields.iter_mut().filter(is_collected).for_each(|field| field.field_type = FieldType::Nested);
            // The callback's own fields come first, and then any that a request may have carried to it.
            let follows = self.callbacks.iter().flat_map(|callback| &callback.follow).map(|follow| &follow.record);
            let nested = std::iter::once(&callback.record).chain(follows).flat_map(nested_types);
            let nested = nested.filter(|(_, nested)| !matches!(nested, NestedType::Plain(_))).collect::<Vec<_>>();
            match schemas.iter_mut().find(|schema| schema.kind == callback.kind) {
                Some(schema) => {
                    merge_fields(&mut schema.fields, &fields);
                    schema.is_open |= is_open;
                    schema.nested.extend(nested);
                }
                None => schemas.push(ItemSchema { kind: callback.kind.clone(), fields, is_open, nested }),
            }
        }
        schemas
    }
}

impl<'p> Flow<'p> {
    fn settled(extractor: &'p Extractor) -> Self {
        let mut flow = Self { extractor, carried: vec![None; extractor.callbacks.len()] };
        let nothing = Carried::default();
        extractor.starts.iter().for_each(|start| flow.send(&start.options, &start.record, &nothing));
        if let Some(listed) = &extractor.listed {
            flow.reach(|name| listed.prepared.callback() == Some(name), &nothing);
        }
        extractor.rules.iter().for_each(|rule| flow.send(&rule.options, &rule.record, &nothing));
        for (_, details) in extractor.sitemaps.iter().flat_map(|sitemaps| &sitemaps.rules) {
            flow.reach(|name| details.callback.as_ref() == Some(name), &nothing);
        }
        // Fields are only added and types only widen, so this ends.
        loop {
            let before = flow.carried.clone();
            for (callback, carried) in extractor.callbacks.iter().zip(&before) {
                let Some(carried) = carried else { continue };
                callback.follow.iter().for_each(|follow| flow.send(&follow.options, &follow.record, carried));
                flow.reach(|name| callback.also.contains(name), carried);
                if callback.exec.is_some() {
                    flow.reach(|_| true, &Carried { is_open: true, ..carried.clone() });
                }
            }
            if flow.carried == before {
                return flow;
            }
        }
    }

    fn send(&mut self, options: &Options, record: &Record, inherited: &Carried) {
        let mut carried = inherited.clone();
        replace_fields(&mut carried.fields, record);
        let details = &options.fixed.details;
        let is_computed = options.computes("callback") || options.computes("errback");
        self.reach(
            |name| is_computed || [&details.callback, &details.errback].contains(&&Some(name.clone())),
            &carried,
        );
    }

    fn reach(&mut self, is_target: impl Fn(&Name) -> bool, carried: &Carried) {
        for (callback, known) in self.extractor.callbacks.iter().zip(&mut self.carried) {
            if is_target(&callback.name) {
                let known = known.get_or_insert_default();
                merge_fields(&mut known.fields, &carried.fields);
                known.is_open |= carried.is_open;
            }
        }
    }
}

fn replace_fields(fields: &mut Vec<Field>, record: &Record) {
    for binding in record.fields() {
        let field = Field { name: binding.name.clone(), field_type: binding.spec.field_type() };
        match fields.iter_mut().find(|known| known.name == field.name) {
            Some(known) => *known = field,
            None => fields.push(field),
        }
    }
}

fn nested_types(record: &Record) -> Vec<(Name, NestedType)> {
    let nested_type = |spec: &ValueSpec| {
        let mut types = spec.choices.iter().map(Steps::nested_type);
        types.next().filter(|first| types.all(|other| other == *first)).unwrap_or(NestedType::Plain(spec.field_type()))
    };
    record.fields().map(|binding| (binding.name.clone(), nested_type(&binding.spec))).collect()
}

fn merge_fields(fields: &mut Vec<Field>, others: &[Field]) {
    for other in others {
        match fields.iter_mut().find(|known| known.name == other.name) {
            Some(known) => known.field_type = either(known.field_type, other.field_type),
            None => fields.push(other.clone()),
        }
    }
}

/// The type of a field that may be of either.
fn either(a: FieldType, b: FieldType) -> FieldType {
    use FieldType::{Decimal, Int, Number, Unknown};
    match (a, b) {
        _ if a == b => a,
        (Int, wider @ (Number | Decimal)) | (wider @ (Number | Decimal), Int) => wider,
        _ => Unknown,
    }
}

fn any_of(types: impl Iterator<Item = FieldType>) -> FieldType {
    types.reduce(either).unwrap_or(FieldType::Unknown)
}

fn type_of(value: &Value) -> FieldType {
    match data::plain(value.clone()).kind() {
        ValueKind::String => FieldType::Text,
        ValueKind::Bool => FieldType::Bool,
        ValueKind::Number if value.is_integer() => FieldType::Int,
        ValueKind::Number => FieldType::Number,
        ValueKind::Seq | ValueKind::Map => FieldType::Nested,
        _ => FieldType::Unknown,
    }
}

impl Literal {
    fn field_type(&self) -> FieldType {
        match self {
            Self::Fixed(value) => type_of(value),
            Self::Template(template) if template.gives_text() => FieldType::Text,
            Self::Template(_) => FieldType::Unknown,
            Self::List(_) | Self::Table(_) => FieldType::Nested,
        }
    }
}

impl ValueSpec {
    pub fn field_type(&self) -> FieldType {
        any_of(self.choices.iter().map(Steps::field_type))
    }
}

impl Steps {
    fn field_type(&self) -> FieldType {
        let own = self.type_before_default();
        match (own, self.default.as_ref().map(Literal::field_type)) {
            (FieldType::Decimal, Some(FieldType::Number)) | (_, None) => own,
            (_, Some(default)) => either(own, default),
        }
    }

    fn nested_type(&self) -> NestedType {
        let one = match (&self.nested, &self.conversion) {
            _ if self.field_type() != FieldType::Nested => return NestedType::Plain(self.field_type()),
            (Some(record), _) => NestedType::Object(nested_types(record)),
            (None, Some(conversion)) => NestedType::Plain(conversion.field_type()),
            (None, None) => NestedType::Plain(FieldType::Unknown),
        };
        if self.gather == Gather::All { NestedType::List(Box::new(one)) } else { one }
    }

    fn type_before_default(&self) -> FieldType {
        if self.then.is_some() {
            return FieldType::Unknown;
        }
        if self.gather == Gather::All || self.nested.is_some() {
            return FieldType::Nested;
        }
        if let Some(conversion) = &self.conversion {
            return conversion.field_type();
        }
        if let Some(map) = &self.map {
            return any_of(data::entries(map).unwrap_or_default().iter().map(|(_, value)| type_of(value)));
        }
        match &self.select {
            _ if self.re.is_some() || self.gather != Gather::First => FieldType::Text,
            _ if self.json.is_some() => FieldType::Unknown,
            Select::Query { gives_text: true, .. } => FieldType::Text,
            Select::Literal(literal) => literal.field_type(),
            _ => FieldType::Unknown,
        }
    }
}
