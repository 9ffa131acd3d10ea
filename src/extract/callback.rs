//! A callback: one item for each record, then the requests.

use std::sync::Arc;

use minijinja::Value;

use super::data;
use super::group::Group;
use super::page::Page;
use super::record::{self, Record};
use super::request::RequestSpec;
use super::scope::Scope;
use super::steps;
use super::unpack::Unpack;
use super::value::ValueSpec;
use crate::document::Reach;
use crate::model::{Failure, FailureKind, Item, Name, Output, Response};
use crate::parse::{CsvOptions, Format};
use crate::stats::Counter;
use crate::template::Rendered;

pub struct Callback {
    pub name: Name,
    pub kind: Name,
    pub format: Option<Format>,
    pub csv: CsvOptions,
    pub unpack: Option<Unpack>,
    /// The program that does the work instead.
    pub exec: Option<Vec<String>>,
    /// The `page` table.
    pub page: Vec<(Name, ValueSpec)>,
    pub each: Option<ValueSpec>,
    pub record: Record,
    /// Whether there is a `fields` table, even an empty one.
    pub has_fields: bool,
    pub group: Option<Group>,
    pub follow: Vec<RequestSpec>,
    /// Whether `follow` reads the lists `records` or `items`, which cost a copy.
    pub follow_reads_lists: bool,
    pub also: Vec<Name>,
    pub reach: Arc<Reach>,
}

impl Callback {
    pub fn read<'r>(&'r self, response: &'r Response) -> Page<'r> {
        let mut page = Page::with_options(response, self.format, &self.csv);
        page.reach = Some(&self.reach);
        page
    }

    /// Whether it makes items, given whether its request carries fields.
    pub fn makes_items(&self, is_carrying: bool) -> bool {
        self.has_fields || (is_carrying && self.follow.is_empty())
    }

    /// Fails if `each` reads the whole body as JSON and it holds none, whatever type the server gave it.
    pub fn check_body(&self, scope: &Scope) -> Result<(), Failure> {
        if self.each.as_ref().is_some_and(|each| each.choices.iter().all(|steps| steps.queries_record())) {
            steps::as_json(&scope.this_as_data(), None, scope.context)
                .map_err(|why| Failure::new(FailureKind::Parse, format!("the body is not JSON: {why}")))?;
        }
        Ok(())
    }

    pub fn run(&self, outer: &Scope, output: &mut Output) {
        let carried = outer.context.carried().filter(|carried| !carried.is_empty());
        let makes_items = self.makes_items(carried.is_some());
        outer.context.stats.add(Counter::ItemPages, makes_items.into());
        let first_item = output.items.len();
        let mut emit = |scope: &Scope| {
            if makes_items {
                let mut fields = self.record.export(scope, carried);
                scope.mark_if_nothing_found(&mut fields);
                output.items.push(Item { kind: self.kind.clone(), fields });
            }
        };
        let page = self.page_scope(outer);
        let (mut scope, records) = match &self.each {
            Some(each) => {
                let records = record::records(each, &page);
                let among = page.among(&records);
                for (index, this) in data::stream(records.clone()).enumerate() {
                    if let (scope, true) = self.record.bind(&among, Some((this, index))) {
                        emit(&scope);
                    }
                }
                (page.enter(None, &[]), Some(records))
            }
            None => {
                let (scope, passes) = self.record.bind(&page, None);
                if passes {
                    emit(&scope);
                }
                (scope, None)
            }
        };
        if let Some(group) = &self.group {
            let merged = group.merge(output.items.split_off(first_item));
            output.items.extend(merged);
        }
        if self.follow_reads_lists {
            scope.give("items", data::from_items(&output.items[first_item..]));
            let records = records.unwrap_or_else(|| Value::from_iter([scope.this()]));
            scope.give("records", if data::is_list(&records) { records } else { data::stream(records).collect() });
        }
        for follow in &self.follow {
            follow.follow(&scope, &mut output.requests);
        }
    }

    fn page_scope<'a>(&self, outer: &'a Scope<'a>) -> Scope<'a> {
        let mut scope = outer.enter(None, &[]);
        let (mut values, mut partial, mut unknown) = (Vec::new(), Vec::new(), Vec::new());
        for (name, spec) in &self.page {
            let (Rendered { value, has_null }, is_doubtful) = outer.context.doubting(|| spec.render(&scope));
            partial.extend(has_null.then(|| Name::from(format!("page.{name}"))));
            unknown.extend((is_doubtful && value.is_none()).then(|| Name::from(format!("page.{name}"))));
            values.push((Value::from(name.clone()), value));
            scope = outer.with("page", data::Dict::value(values.iter().cloned()));
            scope.partial.clone_from(&partial);
            scope.unknown.clone_from(&unknown);
        }
        scope
    }
}
