fn main() -> std::process::ExitCode {
    ogg_extract::main()
}
