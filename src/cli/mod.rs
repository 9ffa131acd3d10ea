//! The command line: a file per command, progress and the summary. The only code that prints.
