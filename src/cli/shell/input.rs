//! Where the prompt's lines come from: a person, with editing and history, or a pipe.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::rc::Rc;

use anyhow::{Context, Result};
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{Behavior, CompletionType, Config, Editor};

use super::completion::Completion;
use super::outline::Outline;

const HISTORY_LINES: usize = 1000;

pub struct Input {
    /// `None` if the lines are piped in.
    editor: Option<Editor<Completion, FileHistory>>,
    history: Option<PathBuf>,
}

impl Input {
    pub fn open() -> Result<Self> {
        if !io::stdin().is_terminal() {
            return Ok(Self { editor: None, history: None });
        }
        let config = Config::builder().completion_type(CompletionType::List).behavior(Behavior::PreferTerm);
        let mut editor = Editor::with_config(config.max_history_size(HISTORY_LINES)?.build())?;
        let history = history_file();
        // There is none the first time, and the prompt works without.
        history.as_ref().and_then(|file| editor.load_history(file).ok());
        Ok(Self { editor: Some(editor), history })
    }

    pub fn is_typed(&self) -> bool {
        self.editor.is_some()
    }

    pub fn complete_from(&mut self, outline: Rc<Outline>) {
        if let Some(editor) = &mut self.editor {
            editor.set_helper(Some(Completion(outline)));
        }
    }

    /// The next line, or `None` at the end. Ctrl-C gives an empty one.
    pub fn read(&mut self, prompt: &str) -> Result<Option<String>> {
        let Some(editor) = &mut self.editor else {
            return io::stdin().lines().next().transpose().context("cannot read standard input");
        };
        let line = match editor.readline(prompt) {
            Ok(line) => line,
            Err(ReadlineError::Interrupted) => return Ok(Some(String::new())),
            Err(ReadlineError::Eof) => return Ok(None),
            Err(error) => return Err(error).context("cannot read from the terminal"),
        };
        let may_hold_password = line.trim_start().starts_with(":fetch") && line.contains('@');
        if !may_hold_password && editor.add_history_entry(&line)? {
            self.history.as_ref().and_then(|file| editor.append_history(file).ok());
        }
        Ok(Some(line))
    }
}

fn history_file() -> Option<PathBuf> {
    let state = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    let folder = state.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?.join("crawl");
    std::fs::create_dir_all(&folder).ok()?;
    Some(folder.join("shell-history"))
}
