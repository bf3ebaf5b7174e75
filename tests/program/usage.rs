//! Help, and exit statuses.

use crate::sandbox::Sandbox;

#[test]
fn help_and_completions_cover_every_command() {
    let sandbox = Sandbox::new();
    let scripts =
        ["bash", "zsh", "fish"].map(|shell| sandbox.expect(0, &format!("completions {shell}")).0);
    for command in ["run", "export", "check", "preview", "sweep", "pack"] {
        assert!(sandbox.expect(0, &format!("{command} --help")).0.contains("--batch-size"));
        assert!(scripts.iter().all(|script| script.contains(command)));
    }
}

#[test]
fn failures_have_their_status_and_a_message() {
    let sandbox = Sandbox::new();
    sandbox.write("empty/.keep", "");
    sandbox.write("junk.bin", "neither this nor that");
    for (status, line, words) in [
        (2, "", "Usage"),
        (2, "export --out out", "SOURCE"),
        (2, "run --batch-size 0", "batch"),
        (2, "run photos --size 0", "size of 0"),
        (2, "run --cache lots", "2GB"),
        (2, "run --rank 2 --world-size 2", "rank"),
        (2, "run --memory-limit 1MB", "limit"),
        (2, "run photos --drop-last", "drop"),
        (2, "run photos --labels y.npy", "--labels"),
        (2, "pack synthetic --out out", "folder of pictures"),
        (2, "pack photos --world-size 2 --out out", "one process"),
        (1, "run absent", "absent"),
        (1, "run empty", "found no"),
        (1, "run junk.bin", "--format"),
        (1, "run photos --resume junk.bin", "junk.bin"),
        (1, "run photos --checkpoint absent/place.json", "place.json"),
        (1, "export photos --out junk.bin", "junk.bin"),
    ] {
        let (printed, message) = sandbox.expect(status, line);
        assert!(printed.is_empty() && message.contains(words), "{line}: {printed}{message}");
    }
}
