fn main() -> std::process::ExitCode {
    ogg_ggsci::main()
}
