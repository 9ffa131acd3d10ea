//! Bytes to a tree, and CSS and XPath over it.
