//! Items to files and standard output.
