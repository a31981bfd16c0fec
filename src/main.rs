//! The `foldwise` command.

fn main() -> std::process::ExitCode {
    foldwise::cli::main(foldwise::learn::Registry::default())
}
