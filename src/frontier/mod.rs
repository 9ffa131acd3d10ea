//! What is seen, what waits, and which host may go next.
