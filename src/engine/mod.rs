//! The crawl loop: back-pressure, limits and shutdown.
