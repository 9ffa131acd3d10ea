#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| crawl::fuzz::http1(bytes));
