//! The practice site, served on loopback from inside the binary.
