//! Pure readers: text, JSON and markup to values.
