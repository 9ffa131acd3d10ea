//! The `crawl` command.

fn main() -> std::process::ExitCode {
    crawl::cli::main()
}
