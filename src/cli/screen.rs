//! The terminal as the progress display sees it.

use std::io;

use console::Term;
use indicatif::TermLike;

/// Standard error, with the cursor left at the start of the display's last row.
///
/// indicatif leaves it at the right edge. The `^C` that the terminal echoes would wrap from there onto a new row, and
/// clearing the display would then leave its first row behind.
#[derive(Debug)]
pub struct Screen(Term);

impl Screen {
    /// `None` unless standard error is a terminal that can be redrawn.
    pub fn of_stderr() -> Option<Self> {
        let (term, is_dumb) = (Term::buffered_stderr(), std::env::var_os("TERM").is_none_or(|name| name == "dumb"));
        (term.is_term() && !is_dumb).then_some(Self(term))
    }
}

macro_rules! forward {
    ($($method:ident($($argument:ident: $type:ty)?);)*) => {
        $(fn $method(&self, $($argument: $type)?) -> io::Result<()> {
            self.0.$method($($argument)?)
        })*
    };
}

impl TermLike for Screen {
    fn width(&self) -> u16 {
        self.0.width()
    }

    fn height(&self) -> u16 {
        self.0.height()
    }

    fn flush(&self) -> io::Result<()> {
        self.0.write_str("\r")?;
        self.0.flush()
    }

    forward! {
        move_cursor_up(rows: usize);
        move_cursor_down(rows: usize);
        move_cursor_right(columns: usize);
        move_cursor_left(columns: usize);
        write_line(text: &str);
        write_str(text: &str);
        clear_line();
    }
}
