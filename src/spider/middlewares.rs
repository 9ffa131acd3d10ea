//! Compiling `[[middlewares]]`.

use std::sync::Arc;

use super::compiler::Compiler;
use super::error::Result;
use super::keys::{ACTIONS, MIDDLEWARE, SEAMS};
use super::node::{Node, Table};
use crate::extract::middleware::Middleware;
use crate::extract::scope::Site;
use crate::model::{Action, Middlewares};
use crate::template::Phase;

const CHANGES: [&str; 3] = ["headers", "cookies", "proxy"];

impl Compiler<'_> {
    pub fn middlewares(&self, list: &[Node]) -> Result<Middlewares> {
        let mut all = Middlewares::default();
        for node in list {
            let table = node.table(&MIDDLEWARE)?;
            let seam = table.required("on")?.choice("place", SEAMS)?;
            let (middleware, reads) = self.watching(|| self.middleware(table, seam))?;
            let middleware =
                Arc::new(Middleware { reads_output: reads.has("items") || reads.has("requests"), ..middleware });
            match seam {
                "request" => all.request.push(middleware),
                "response" => all.response.push(middleware),
                _ => all.output.push(middleware),
            }
        }
        Ok(all)
    }

    fn middleware(&self, table: Table, seam: &str) -> Result<Middleware> {
        let vocabulary = match seam {
            "request" => self.vocabulary.at(Phase::Request),
            "response" => self.vocabulary.at(Phase::Response),
            _ => self.vocabulary.at(Phase::Response).giving(&["items", "requests"]),
        };
        if seam != "request" {
            table.refuse(&CHANGES, "needs on = \"request\"")?;
        }
        let action = table.read("action", |action| match action.choice("action", ACTIONS)? {
            "retry" if seam == "request" => {
                Err(action.error("a request that has not been sent cannot be retried".to_owned()))
            }
            "retry" => Ok(Action::Retry as fn(_) -> _),
            "drop" => Ok(Action::Drop),
            "fail" => Ok(Action::Alarm),
            _ => Ok(Action::Stop),
        })?;
        let computed = |key: &str, node: &Node| Ok((Site::new(key, &node.location), self.literal(node, &vocabulary)?));
        let counters = table.entries_of("stats")?.iter().map(|entry| {
            if !super::compiler::has_template(&entry.value) {
                entry.value.count()?;
            }
            computed("stats", &entry.value).map(|(site, amount)| (entry.key.clone(), site, amount))
        });
        let name = format!("the middleware at {}", table.node.location);
        Ok(Middleware {
            stats: self.stats.clone(),
            when: table.read("when", |when| self.condition("when", when, &vocabulary))?,
            log: table.read("log", |log| computed("log", log))?,
            counters: counters.collect::<Result<_>>()?,
            changes: CHANGES.iter().filter_map(|key| Some(computed(key, table.get(key)?))).collect::<Result<_>>()?,
            action,
            reason: table.read("reason", Node::text)?.unwrap_or(&name).to_owned(),
            reads_output: false,
            name,
        })
    }
}
