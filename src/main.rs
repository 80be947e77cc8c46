//! The entry point of the `opgate` command. All of its code is in the library's `cli` module.

fn main() -> std::process::ExitCode {
    opgate::cli::main()
}
