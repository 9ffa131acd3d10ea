//! The stages that items pass on their way to the feeds.
