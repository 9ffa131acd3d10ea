//! Compiling values, and the records that are made of them.

use super::compiler::Compiler;
use super::error::Result;
use super::keys::VALUE;
use super::lints;
use super::node::{Kind, Node, Table};
use crate::document::{self, Query};
use crate::extract::literal::Literal;
use crate::extract::record::Record;
use crate::extract::scope::Site;
use crate::extract::value::{Gather, Select, Steps, ValueSpec};
use crate::extract::{ItemExpr, steps};
use crate::model::Name;
use crate::parse::{Conversion, ConversionOptions};
use crate::template::{Diagnostic, Phase, Vocabulary, is_template, is_text_template};

const CONVERSION_OPTIONS: [&str; 5] = ["decimal_mark", "locale", "date_format", "timezone", "year"];

impl Compiler<'_> {
    /// A field, a `let` or a `page` value called `name`.
    pub fn value(&self, name: &str, node: &Node, vocabulary: &Vocabulary) -> Result<ValueSpec> {
        // A field that is itself called `base` keeps its meaning.
        let inherited = node.replaces.as_deref().filter(|_| !vocabulary.binds("base"));
        let with_base = inherited.map(|_| vocabulary.giving(&["base"]));
        let compile = |choice| self.steps(name, choice, Gather::First, with_base.as_ref().unwrap_or(vocabulary));
        let (choices, reads) = self.watching(|| node.list().iter().map(compile).collect::<Result<Vec<_>>>())?;
        if choices.is_empty() {
            return Err(node
                .error("this list of fallbacks is empty".to_owned())
                .hint("for an empty list write { value = [] }"));
        }
        let base = inherited.filter(|_| reads.has("base")).map(|base| self.value(name, base, vocabulary).map(Box::new));
        let (site, is_array) = (Site::new(name, &node.location), matches!(node.kind, Kind::List(_)));
        Ok(ValueSpec { site, choices, is_array, base: base.transpose()? })
    }

    /// A value of which every result counts, and where an array is the results themselves.
    pub fn many(&self, name: &str, node: &Node, vocabulary: &Vocabulary) -> Result<ValueSpec> {
        if matches!(node.kind, Kind::List(_)) {
            if vocabulary.stage == Phase::Response {
                lints::warn_of_selector_list(node);
            }
            let records = Select::Literal(self.literal(node, vocabulary)?);
            return Ok(Steps::new(Site::new(name, &node.location), records, Gather::All).into());
        }
        Ok(self.steps(name, node, Gather::All, vocabulary)?.into())
    }

    fn steps(&self, name: &str, node: &Node, gather: Gather, vocabulary: &Vocabulary) -> Result<Steps> {
        let select = match &node.kind {
            Kind::Table(_) => return self.table_of_steps(name, node.table(&VALUE)?, gather, vocabulary),
            Kind::List(_) => return Err(node.expected("a selector, a template or a table of steps")),
            Kind::Text(text) if !is_template(text) => node.check(bare_selector(text, vocabulary))?,
            _ => Select::Literal(self.literal(node, vocabulary)?),
        };
        Ok(Steps::new(Site::new(name, &node.location), select, gather))
    }

    fn table_of_steps(&self, name: &str, table: Table, gather: Gather, vocabulary: &Vocabulary) -> Result<Steps> {
        table.one_of(&["css", "xpath", "value", "each"])?;
        table.one_of(&["join", "all"])?;
        let mut steps = self.selection(name, table, vocabulary)?;
        steps.gather = match (table.read("join", Node::text)?, table.read("all", Node::flag)?) {
            (Some(separator), _) => Gather::Join(separator.to_owned()),
            (_, Some(false)) => Gather::First,
            (_, None) if !table.has("each") => gather,
            _ => Gather::All,
        };
        if table.has("fields") {
            table.refuse(&["join", "map", "type"], "cannot go with `fields`; put it on one of the fields")?;
            let has_record = vocabulary.has_record || !matches!(steps.select, Select::This) || steps.split.is_some();
            steps.nested = Some(Box::new(self.record(table, &mut Vocabulary { has_record, ..vocabulary.clone() })?));
        } else {
            table
                .refuse(&["let", "when"], "needs `fields` here; to choose, write then = \"value if ... else none\"")?;
        }
        steps.map = table.read("map", |map| self.lookup_table(map))?.flatten();
        steps.conversion = self.conversion(table)?;
        steps.year = table.read("year", |year| {
            let literal = self.literal(year, vocabulary)?;
            if let Literal::Fixed(value) = &literal {
                year.check(steps::year(value))?;
            }
            Ok(literal)
        })?;
        steps.then = table.read("then", |then| match then.as_text().is_some_and(is_text_template) {
            true => self.template(then, &vocabulary.giving(&["value"])),
            false => self.expression(then, &vocabulary.giving(&["value"])),
        })?;
        steps.default = table.read("default", |default| self.literal(default, vocabulary))?;
        steps.required = table.flag("required", false)?;
        Ok(steps)
    }

    /// The steps that select, query and match. They gather all their results.
    pub fn selection(&self, name: &str, table: Table, vocabulary: &Vocabulary) -> Result<Steps> {
        let select = match table.one_of(&["css", "xpath"])? {
            Some(entry) => {
                let (text, trim) = (entry.value.text()?, table.flag("trim", true)?);
                let compile = if entry.key == "css" { steps::css } else { steps::xpath };
                let query = fixed_selector(text, compile)
                    .map_err(|diagnostic| lints::prefixed_name(text, diagnostic, vocabulary.reads_xml));
                query_select(entry.key == "css", text, entry.value.check(query)?, trim)
            }
            None => {
                table.refuse(&["trim"], "needs `css` or `xpath`")?;
                match (table.get("value"), table.get("each")) {
                    (Some(value), _) => Select::Literal(self.literal(value, vocabulary)?),
                    (_, Some(each)) if table.is(&VALUE) => Select::Each(Box::new(self.many(name, each, vocabulary)?)),
                    _ => Select::This,
                }
            }
        };
        if matches!(select, Select::This | Select::Query { .. }) && !vocabulary.has_this() && !table.has("fields") {
            return Err(table
                .node
                .error("there is no page or record to select from here".to_owned())
                .hint("use `value`"));
        }
        let mut steps = Steps::new(Site::new(name, &table.node.location), select, Gather::All);
        let pattern = |node: &Node| node.check(steps::pattern(node.text()?));
        steps.after = table.read("after", |after| Ok((after.text()?.to_owned(), pattern(after)?)))?;
        steps.json = match table.get("json") {
            Some(json) => Some(json.check(fixed_selector(json.text()?, steps::json_query))?),
            None => table.read("after", |after| after.check(steps::json_query("@")))?,
        };
        steps.re = table.read("re", pattern)?;
        let may_read_page = matches!(steps.select, Select::This) && !vocabulary.has_record;
        steps.re_reads_source = may_read_page && steps.re.as_ref().is_some_and(|re| re.is_for_source());
        steps.split = table.read("split", |split| split.check(fixed_selector(split.text()?, steps::selector)))?;
        Ok(steps)
    }

    fn lookup_table(&self, map: &Node) -> Result<Option<minijinja::Value>> {
        let table = self.value_now(map)?;
        if table.as_ref().is_some_and(|table| table.kind() != minijinja::value::ValueKind::Map) {
            return Err(map.expected("a table"));
        }
        Ok(table)
    }

    fn conversion(&self, table: Table) -> Result<Option<Conversion>> {
        let Some(type_name) = table.get("type") else {
            return table.refuse(&CONVERSION_OPTIONS, "needs a `type`").map(|()| None);
        };
        let text = |key| table.get(key).map_or(Ok(None), |node| self.text_now(node));
        let options = ConversionOptions {
            decimal_mark: text("decimal_mark")?,
            locale: text("locale")?,
            date_format: self.texts_now(table.list("date_format"), |_, format| Ok(format))?,
            timezone: text("timezone")?,
            has_year: table.has("year"),
        };
        type_name.check(steps::conversion(type_name.text()?, options)).map(Some)
    }

    /// The `let`, `when` and `fields` of `table`. Their names are added to `vocabulary`.
    pub fn record(&self, table: Table, vocabulary: &mut Vocabulary) -> Result<Record> {
        let mut record = self.bindings(table, vocabulary)?;
        if let Some(when) = table.get("when") {
            let (when, reads) = self.watching(|| self.condition("when", when, vocabulary))?;
            let last_read = record.bindings.iter().rposition(|binding| reads.has("item") || reads.has(&binding.name));
            record.when = Some((last_read.map_or(0, |at| at + 1), when));
        }
        Ok(record)
    }

    /// What a pipeline stage sees: `item`, which is also the record, and the `fields` by their bare names.
    fn item_vocabulary(&self, fields: &[Name]) -> Vocabulary {
        Vocabulary { has_record: true, bound: fields.to_vec(), ..self.vocabulary.clone() }
    }

    /// A pipeline stage's `when`.
    pub fn item_test(&self, node: &Node, fields: &[Name]) -> Result<ItemExpr> {
        Ok(ItemExpr::of_condition(self.condition("when", node, &self.item_vocabulary(fields))?))
    }

    /// A field called `name` that a pipeline stage computes.
    pub fn item_value(&self, name: &str, node: &Node, fields: &[Name]) -> Result<ItemExpr> {
        let (spec, reads) = self.watching(|| self.value(name, node, &self.item_vocabulary(fields)))?;
        let selects =
            spec.choices.iter().any(|steps| !matches!(steps.select, Select::Literal(_)) || steps.nested.is_some());
        Ok(ItemExpr::of_value(spec, selects || reads.has("this")))
    }
}

fn bare_selector(text: &str, vocabulary: &Vocabulary) -> std::result::Result<Select, Diagnostic> {
    if vocabulary.stage < Phase::Response {
        return Err(lints::not_a_selector(text, Diagnostic::new("there is no page to select from here")));
    }
    let query = steps::selector(text).map_err(|diagnostic| {
        lints::prefixed_name(text, lints::not_a_selector(text, diagnostic), vocabulary.reads_xml)
    })?;
    match query.unknown_tag().filter(|_| !vocabulary.reads_xml) {
        Some(tag) => Err(lints::not_a_selector(
            text,
            Diagnostic::new(format!("this selector looks for <{tag}>, which is no HTML tag")),
        )),
        None => Ok(query_select(!document::is_xpath(text), text, query, true)),
    }
}

/// Compiles the text of a key that is never a template.
pub fn fixed_selector<T>(
    text: &str,
    compile: fn(&str) -> std::result::Result<T, Diagnostic>,
) -> std::result::Result<T, Diagnostic> {
    let hint = "a query here is not a template; build it inside one: value = \"{{ css('#row-' ~ id) }}\"";
    match compile(text) {
        Err(diagnostic) if is_template(text) => Err(diagnostic.hint(hint)),
        Ok(_) if text.contains("{{ ") && text.contains(" }}") => {
            Err(Diagnostic::new("this query holds a `{{ }}`").hint(hint))
        }
        compiled => compiled,
    }
}

fn query_select(is_css: bool, text: &str, query: Query, trim: bool) -> Select {
    // Any XPath but a plain path may give a number or a boolean.
    let gives_text =
        is_css || (text.starts_with(['/', '.', '@']) && !outside_predicates(text).any(|c| "=<>+ ".contains(c)));
    let reads_attribute = if is_css { text.contains("::attr(") } else { outside_predicates(text).any(|c| c == '@') };
    Select::Query { key: if is_css { "css" } else { "xpath" }, query, trim, gives_text, reads_attribute }
}

fn outside_predicates(path: &str) -> impl Iterator<Item = char> {
    let mut depth = 0;
    path.trim().chars().filter(move |c| {
        depth += i32::from(*c == '[') - i32::from(*c == ']');
        depth == 0
    })
}
