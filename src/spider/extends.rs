//! Laying a spider file over the base that it `extends`.

use super::error::Result;
use super::keys::is_callback;
use super::node::{Entry, Kind, Node};
use crate::template::Diagnostic;

/// The keys whose value may be a list of tables, in which `{ base = true }` stands for the base's entries.
const LISTS: [&str; 7] = ["pipelines", "middlewares", "rules", "sitemap_rules", "start", "follow", "tests"];

/// Makes `base` the spider that `heir` describes.
pub fn inherit(base: &mut Node, mut heir: Node) -> Result<()> {
    // Two spiders cannot share a name, so it is the one key that is not inherited.
    base.take("name");
    waive_required_args(base, &heir);
    remove_fields(base, &mut heir)?;
    lay_over(base, heir, "");
    drop_idle_placeholders(base);
    base.entries_mut()
        .filter(|entry| is_callback(&entry.key))
        .for_each(|entry| drop_idle_placeholders(&mut entry.value));
    Ok(())
}

/// An argument that the base requires is no longer missing once `heir` gives it a default.
fn waive_required_args(base: &mut Node, heir: &Node) {
    let (Kind::Table(entries), Some(defaults)) = (&mut base.kind, heir.get("args")) else { return };
    let is_missing = |name: &Node| name.as_text().and_then(|name| defaults.get(name)).is_none();
    entries.retain_mut(|entry| match &mut entry.value.kind {
        _ if entry.key != "required_args" => true,
        Kind::List(names) => {
            names.retain(is_missing);
            true
        }
        _ => is_missing(&entry.value),
    });
}

/// Carries out the `remove` of each of the heir's callbacks.
fn remove_fields(base: &mut Node, heir: &mut Node) -> Result<()> {
    for callback in heir.entries_mut().filter(|entry| is_callback(&entry.key)) {
        let Some(names) = callback.value.take("remove") else { continue };
        let mut fields = base.get_mut(&callback.key).and_then(|callback| callback.get_mut("fields"));
        for node in names.list() {
            let name = node.text()?;
            if fields.as_mut().and_then(|fields| fields.take(name)).is_none() {
                let known = fields.iter().flat_map(|fields| fields.entries().unwrap_or_default());
                let known: Vec<_> = known.map(|entry| entry.key.as_str()).collect();
                return Err(node.error(Diagnostic::not_among("field of the base", name, &known)));
            }
        }
    }
    Ok(())
}

/// The keys of an `each` or a request that cannot stand beside `key`.
fn rivals(key: &str) -> &'static [&'static str] {
    match key {
        "css" => &["xpath", "value", "url", "from_form", "click"],
        "xpath" => &["css", "value", "url", "from_form", "click"],
        "json" | "after" | "re" => &["url", "from_form", "click"],
        "value" => &["css", "xpath", "trim"],
        "url" => &["css", "xpath", "json", "after", "re"],
        "from_form" => &["css", "xpath", "json", "after", "re", "url", "body"],
        "formdata" => &["body"],
        "body" => &["formdata"],
        _ => &[],
    }
}

fn is_placeholder(node: &Node) -> bool {
    node.entries().is_ok_and(|entries| entries.len() == 1)
        && node.get("base").is_some_and(|flag| flag.flag().is_ok_and(|on| on))
}

/// Merges `own` into `base`, both of which stand under `key`.
fn lay_over(base: &mut Node, own: Node, key: &str) {
    if LISTS.contains(&key) && own.list().iter().any(is_placeholder) {
        let spliced =
            own.list().iter().flat_map(|one| if is_placeholder(one) { base.list() } else { std::slice::from_ref(one) });
        base.kind = Kind::List(spliced.cloned().collect());
        base.location = own.location;
        return;
    }
    base.location = own.location;
    match (&mut base.kind, own.kind) {
        (Kind::Table(inherited), Kind::Table(entries)) => {
            if matches!(key, "each" | "follow" | "start") {
                inherited.retain(|known| !entries.iter().any(|entry| rivals(&entry.key).contains(&&*known.key)));
            }
            for entry in entries {
                match inherited.iter_mut().find(|known| known.key == entry.key) {
                    None => inherited.push(entry),
                    // Half of one definition and half of another would be neither.
                    Some(known) if matches!(key, "fields" | "let" | "page") => {
                        let replaced = std::mem::replace(known, entry).value;
                        known.value.replaces = Some(Box::new(replaced));
                    }
                    Some(Entry { key_location, value, .. }) => {
                        *key_location = entry.key_location;
                        lay_over(value, entry.value, &entry.key);
                    }
                }
            }
        }
        (replaced, kind) => *replaced = kind,
    }
}

/// Where the base has no such list, `{ base = true }` stands for nothing.
fn drop_idle_placeholders(table: &mut Node) {
    for Entry { value, .. } in table.entries_mut().filter(|entry| LISTS.contains(&&*entry.key)) {
        if value.list().iter().any(is_placeholder) {
            value.kind = Kind::List(value.list().iter().filter(|one| !is_placeholder(one)).cloned().collect());
        }
    }
}
