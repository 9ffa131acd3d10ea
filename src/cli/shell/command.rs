//! What a line at the prompt asks for.

use crate::model::nearest;

/// Each command's name, its argument and its help.
pub const COMMANDS: [(&str, &str, &str); 6] = [
    (":each", "[QUERY]", "Look into the first record that QUERY matches; alone, go back to the page"),
    (":all", "", "Show the last results in full"),
    (":fetch", "URL", "Go to another page, keeping the cookies; URL may be relative, or a file"),
    (":view", "", "Open the page in a browser, as a spider sees it"),
    (":help", "", "Show this"),
    (":quit", "", "Leave, as Ctrl-D does"),
];

const QUERIES: &str = "\
h3 a::attr(title)     CSS, with ::text, ::attr(NAME) and ::html
//h3/a/@title         XPath
books[0].title        JMESPath, on a JSON or CSV page
{{ jsonld('Book') }}  A template
";

#[derive(Debug, PartialEq)]
pub enum Command<'l> {
    Query(&'l str),
    Each(&'l str),
    All,
    Fetch(&'l str),
    View,
    Help,
    Quit,
}

impl<'l> Command<'l> {
    pub fn parse(line: &'l str) -> Result<Self, String> {
        let line = line.trim();
        let (word, argument) = line.split_once(' ').map_or((line, ""), |(word, rest)| (word, rest.trim()));
        Ok(match (word, argument) {
            (":each", query) => Self::Each(query),
            (":fetch", "") => return Err(":fetch needs a URL".into()),
            (":fetch", place) => Self::Fetch(place),
            (":all", "") => Self::All,
            (":view", "") => Self::View,
            (":help" | "help" | "?", "") => Self::Help,
            (":quit" | ":q" | "quit" | "exit", "") => Self::Quit,
            (":all" | ":view" | ":help" | ":quit", _) => return Err(format!("{word} takes nothing after it")),
            // A selector may start with a colon too, as `:root` and `::text` do.
            _ => match nearest(word, COMMANDS.map(|(name, ..)| name)).filter(|_| word.starts_with(':')) {
                Some(meant) => return Err(format!("there is no command {word}; did you mean {meant}?")),
                None => Self::Query(line),
            },
        })
    }
}

pub fn help() -> String {
    let commands = COMMANDS.map(|(name, argument, help)| format!("\n{:22}{help}", format!("{name} {argument}")));
    QUERIES.to_owned() + &commands.concat()
}

#[cfg(test)]
mod tests {
    use super::Command;

    #[test]
    fn selectors_that_start_with_a_colon_are_no_commands() {
        for query in [":root", "::text", ":has(a) b", ":empty", ":link"] {
            assert_eq!(Command::parse(query), Ok(Command::Query(query)));
        }
        assert_eq!(Command::parse(" :each  li a "), Ok(Command::Each("li a")));
        assert!(Command::parse(":fecth /a").unwrap_err().contains("did you mean :fetch?"));
    }
}
