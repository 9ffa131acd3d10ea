//! The example spiders and the practice site are built into the binary, so a change to them must rebuild it.

fn main() {
    println!("cargo::rerun-if-changed=spiders");
    println!("cargo::rerun-if-changed=fixtures");
}
