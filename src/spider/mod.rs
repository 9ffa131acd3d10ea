//! Finding, reading, validating and compiling spider files.
