//! Transports, and the policies that every request and response passes.
