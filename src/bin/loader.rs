fn main() -> std::process::ExitCode {
    ogg_load::main(&ogg_manager::Controls)
}
